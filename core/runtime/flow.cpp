#include "core/runtime/flow.hpp"

#include <algorithm>

namespace towline {

int64_t room_for(const Job& job, int64_t wanted) {
  // The pool rounds each block up.
  const auto usable = [](int64_t bytes) {
    return std::max<int64_t>(bytes - std::min<int64_t>(bytes / 8, 64 << 20) - 2048, 0);
  };
  const Account& account = *job.call().context->account();
  const Pool& pool = job.station().pool();
  const Pool::Usage own = pool.usage(&account);
  int64_t allowed = INT64_MAX;
  if (account.limit > 0) allowed = account.limit - (job.gpu() == on_host ? 0 : own.in_use);
  // Asking takes longer than a small call.
  constexpr int64_t always_on_host = 64 << 20;
  const int64_t certain = std::min(job.gpu() == on_host ? always_on_host : own.kept, allowed);
  if (wanted <= certain && wanted <= usable(allowed)) return wanted;
  const int64_t kept = pool.usage(nullptr).kept;
  return usable(std::min(job.device().free_bytes(), allowed - kept) + kept);
}

std::string describe_room(const Job& job, int64_t room) {
  const int64_t limit = job.call().context->account()->limit;
  return text(job.device().traits().name, " has ", room, " bytes of memory left",
              limit > 0 ? text(" under a memory_limit of ", limit) : "");
}

Matrix packed_at(std::byte* data, const Matrix& model) {
  const Matrix upright = model.runs_down_columns() ? model : model.transposed();
  const Matrix packed = Matrix::column_major(data, model.type, upright.rows, upright.columns);
  return model.runs_down_columns() ? packed : packed.transposed();
}

Slots::Slots(Ferry& ferry, Ferry::Way way, int64_t count, int64_t tile_bytes)
    : ferry_(ferry), way_(way), slots_(count) {
  if (count == 0) return;
  std::byte* const data = ferry.job().allocate(bytes(count, tile_bytes)).get();
  for (int64_t index = 0; index < count; ++index) at(index).data = data + bytes(index, tile_bytes);
}

Matrix Slots::shape(int64_t index, const Matrix& home) {
  Slot& slot = at(index);
  slot.tile = packed_at(slot.data, home);
  return slot.tile;
}

void Slots::move(int64_t index, const Placed& home) {
  Job& job = ferry_.job();
  Slot& slot = at(index);
  if (job.gpu() == on_host || home.gpu != on_host) {
    const Placed here{slot.tile, job.gpu()};
    way_ == Ferry::Way::up ? transfer(job, home, here) : transfer(job, here, home);
    return;
  }
  if (slot.berth == nullptr) slot.berth = &ferry_.add_berth(way_);
  ferry_.start(*slot.berth, home.view.runs_down_columns()
                                ? Shipment{home.view, slot.tile}
                                : Shipment{home.view.transposed(), slot.tile.transposed()});
  slot.under_way = true;
}

Matrix Slots::await(int64_t index) {
  Slot& slot = at(index);
  if (slot.under_way) ferry_.await(*slot.berth);
  slot.under_way = false;
  return slot.tile;
}

void Inflow::begin(int64_t count, std::function<Placed(int64_t)> home) {
  count_ = count;
  home_ = std::move(home);
  started_ = taken_ = 0;
  start_before(1);
}

void Inflow::start_before(int64_t end) {
  for (; started_ < std::min(end, count_); ++started_) {
    const Placed home = home_(started_);
    slots_.shape(started_, home.view);
    slots_.move(started_, home);
  }
}

Matrix Inflow::next() {
  // Where every tile has a slot, it still waits for its turn beside those of other series.
  constexpr int64_t far_enough = 2;
  start_before(++taken_ + (slots_.count() < count_ ? slots_.count() - kept_ : far_enough));
  return slots_.await(taken_ - 1);
}

Matrix Outflow::reserve(const Placed& home) {
  await(sent_ + 1 - slots_.count());
  home_ = home;
  return slots_.shape(sent_, home.view);
}

void Outflow::await(int64_t count) {
  for (; arrived_ < count; ++arrived_) slots_.await(arrived_);
}

}  // namespace towline
