#include "core/transfer/formula_run.hpp"

#include <utility>

#include "core/formula/rewrite.hpp"
#include "core/formula/schedule.hpp"
#include "core/transfer/copy.hpp"

namespace towline {

using formula::Bound;
using formula::Program;
using formula::Slot;

Array copy_to(Job& job, const Array& array, void* place, int gpu) {
  const Array distinct = array.distinct();
  Array copy = distinct.packed_at(place);
  copy.gpu = gpu;
  copy.read_only = false;
  transfer(job, distinct, copy);
  copy.shape = array.shape;
  for (int axis = 0; axis < array.rank; ++axis) {
    if (distinct.shape[axis] < array.shape[axis]) copy.strides[axis] = 0;
  }
  return copy;
}

void learn_contents(Job& job, Bound& bound, double work) {
  // A GPU does this much of a core's work in the time that it takes to fetch an array from it.
  constexpr double nanoseconds_to_start = 1e8;
  constexpr double nanoseconds_each = 1e4;
  constexpr double nanoseconds_each_on_host = 100;
  for (const Slot& slot : bound.program.slots) {
    if (slot.is_stored() || slot.role == Slot::Role::index || is_floating(slot.type)) continue;
    const Array array = bound.array(slot).distinct();
    const auto count = static_cast<double>(array.count());
    const double least_work = array.gpu == on_host
                                  ? nanoseconds_each_on_host * count
                                  : nanoseconds_to_start + nanoseconds_each * count;
    if (count == 0 || (count > 1 && work < least_work)) continue;
    const auto learn = [&]<class T>(T) {
      std::vector<T> values(array.count());
      copy_to(job, array, values.data(), on_host);
      const auto [least, most] = std::ranges::minmax(values);
      bound.contents[slot.source] = {least, most};
    };
    slot.type == Type::int32 ? learn(int32_t{}) : learn(int64_t{});
  }
}

Array FormulaRun::room_for_partials(const Array& model) {
  if (partials_used_ == partials_.size()) partials_.emplace_back();
  auto& [block, bytes] = partials_[partials_used_++];
  if (bytes < model.bytes()) {
    if (block) job_.hold(block);
    block = job_.allocate(model.bytes());
    bytes = model.bytes();
  }
  Array room = model.packed_at(block.get());
  room.gpu = job_.gpu();
  return room;
}

Array FormulaRun::copy_of(const Array& array) {
  const Block& block = blocks_.emplace_back(job_.allocate(array.distinct().bytes()));
  return copy_to(job_, array, block.get(), job_.gpu());
}

void FormulaRun::run_early_sums(Bound& bound, bool shares) {
  // These fix the order of the additions, so they do not depend on the threads or the GPU's model.
  constexpr int64_t elements_for_cpu = 1 << 15;
  constexpr int64_t elements_for_gpu = 1 << 20;
  constexpr int64_t most_bytes = int64_t{64} << 20;
  const formula::Sharing sharing{!shares         ? 0
                                 : job_.on_cpu() ? elements_for_cpu
                                                 : elements_for_gpu,
                                 job_.task().room(4 * most_bytes) / 4 / 16};
  const auto room_like = [&](const Array& model) { return room_for_partials(model); };
  while (std::optional<Bound> first = formula::split_off(bound, sharing, room_like)) {
    for (const Slot& slot : first->program.slots) {
      if (slot.role != Slot::Role::read || first->array(slot).gpu == job_.gpu()) continue;
      first->arrays[slot.source] = bound.arrays[slot.source] = copy_of(first->array(slot));
    }
    run(std::move(*first));
  }
}

void FormulaRun::schedule(Bound& bound) {
  if (!formula::needs_schedule(bound.program)) return;
  bound.program = formula::schedule(bound);
  for (Slot& slot : bound.program.slots) {
    if (slot.role != Slot::Role::findings) continue;
    if (findings_ == nullptr) {
      const int64_t bytes = model_.count_sites() * int64_t{sizeof(formula::Finding)};
      std::byte* const data = blocks_.emplace_back(job_.allocate(bytes)).get();
      job_.queue().fill(data, bytes, 0);
      findings_ = reinterpret_cast<formula::Finding*>(data);
    }
    slot.source = static_cast<int>(bound.arrays.size());
    bound.arrays.push_back({"", reinterpret_cast<std::byte*>(findings_), slot.type, 0, job_.gpu()});
  }
}

const Code* FormulaRun::prepare(const Program& program, const Sweep& sweep) {
  const PreparedFormula prepared = job_.device().prepare(program, sweep);
  if (!prepared.code) return nullptr;
  if (job_.outcome().reason.find(prepared.origin) == std::string::npos) {
    job_.outcome().explain(prepared.origin);
  }
  // The job lets go of it only once its queues are drained.
  const auto holds_it = [&](const Block& block) {
    return !block.owner_before(prepared.code) && !prepared.code.owner_before(block);
  };
  if (std::ranges::none_of(blocks_, holds_it))
    job_.hold(blocks_.emplace_back(prepared.code, nullptr));
  return prepared.code.get();
}

int64_t FormulaRun::piece_length(const Program& program) const {
  // On one core. An H100 does its share in some 10 ms. A card with slow doubles gets less, so as to
  // stay well within the two seconds after which a display's driver resets it.
  constexpr double nanoseconds_for_thread = 50e6;
  constexpr double nanoseconds_for_gpu = 2e10;
  constexpr int64_t elements_to_fill_gpu = 1 << 17;
  const double cost = program.cost() * (program.open_ended ? 16 : 1);
  if (job_.on_cpu()) {
    return std::max<int64_t>(static_cast<int64_t>(nanoseconds_for_thread / cost), 16) *
           job_.threads();
  }
  const int slowness = std::max(job_.device().traits().single_to_double_speed / 2, 1);
  return std::max(static_cast<int64_t>(nanoseconds_for_gpu / slowness / cost),
                  elements_to_fill_gpu / std::min(slowness, 8));
}

double FormulaRun::fraction_after(double nanoseconds) const {
  return std::min((done_ + nanoseconds) / total_, 1.0);
}

void FormulaRun::run(const Code* code, const Program& program, const Sweep& sweep) {
  constexpr int64_t pieces_between_checks = 16;
  const int64_t length = piece_length(program);
  const int64_t pieces = sweep.count_pieces(length);
  for (int64_t index = 0; index < pieces; ++index) {
    if (index % pieces_between_checks == pieces_between_checks - 1) check();
    Queue& queue = job_.queue();
    const Sweep part = pieces == 1 ? Sweep{} : sweep.piece(length, index);
    const Sweep& piece = pieces == 1 ? sweep : part;
    queue.evaluate(code, program, piece);
    if (total_ > 0 && pieces > 1) job_.keep_pace(queue, fraction_after(0));
    done_ += program.cost() * static_cast<double>(piece.count());
  }
}

void FormulaRun::run(Bound bound) {
  run_early_sums(bound);
  schedule(bound);
  const Sweep sweep = bound.sweep();
  run(prepare(bound.program, sweep), bound.program, sweep);
}

void FormulaRun::check() {
  if (findings_ != nullptr) refuse_findings(model_, fetch(job_, findings_, model_.count_sites()));
}

}  // namespace towline
