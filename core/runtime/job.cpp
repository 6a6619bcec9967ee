#include "core/runtime/job.hpp"

namespace towline {

Job::Job(Task& task, DeviceState& state)
    : task_(task), state_(state), binding_(state.device()), borrowed_(state.borrow_queues()) {
  constexpr size_t usual_blocks = 16;
  held_.reserve(usual_blocks);
}

Job::~Job() {
  for (Queue* const queue : used_) {
    try {
      if (queue != nullptr) queue->finish();
    } catch (...) {  // NOLINT(bugprone-empty-catch): an earlier failure is already on its way up
    }
  }
  if (Queue* const bulk = used_[QueueSet::bulk]) bulk->unconfine();
  state_.give_back(borrowed_);
}

Queue& Job::queue(QueueSet::Role role) {
  std::unique_ptr<Queue>& queue = borrowed_.front().queues[role];
  finished_ = false;
  if (!queue)
    queue = device().make_queue(role == QueueSet::bulk ? Priority::bulk : Priority::urgent);
  if (used_[role] == nullptr)
    queue->lend({threads(), [this](double part) { task_.progress.report(0.9 * part); }});
  return *(used_[role] = queue.get());
}

Event& Job::event() {
  auto& events = borrowed_.front().events;
  if (events_used_ == events.size()) events.push_back(device().make_event());
  return *events[events_used_++];
}

Block Job::allocate(int64_t bytes) {
  return held_.emplace_back(state_.pool().allocate(task_.context->account(), bytes));
}

Workspace Job::spare(int64_t bytes) {
  if (bytes == 0) return {};
  if (room(bytes) >= bytes) return {allocate(bytes).get(), bytes};
  outcome().lean = true;
  return {};
}

std::byte* Job::transfer_buffer(int64_t bytes) {
  if (transfer_buffer_.bytes < bytes) transfer_buffer_ = {allocate(bytes).get(), bytes};
  return transfer_buffer_.data;
}

void Job::keep_pace(Queue& queue, double fraction) {
  if (!progress().wanted()) return;
  if (last_step_ != nullptr) last_step_->wait();
  if (last_step_ == nullptr) last_step_ = &event();
  queue.record(*last_step_);
  progress().report(fraction);
}

void Job::finish() {
  for (Queue* const queue : used_) {
    if (queue != nullptr) queue->finish();
  }
  finished_ = true;
}

void Job::collect() {
  finish();
  held_.clear();
  transfer_buffer_ = {};
}

int64_t Job::room(int64_t wanted) const {
  // The pool rounds each block up.
  const auto usable = [](int64_t bytes) {
    return std::max<int64_t>(bytes - std::min<int64_t>(bytes / 8, 64 << 20) - 2048, 0);
  };
  const Account& account = *task_.context->account();
  const Pool& pool = state().pool();
  const Pool::Usage own = pool.usage(&account);
  int64_t allowed = INT64_MAX;
  if (account.limit > 0) allowed = account.limit - (on_cpu() ? 0 : own.in_use);
  // Asking takes longer than a small call.
  constexpr int64_t always_on_host = 64 << 20;
  const int64_t certain = std::min(on_cpu() ? always_on_host : own.kept, allowed);
  if (wanted <= certain && wanted <= usable(allowed)) return wanted;
  const int64_t kept = pool.usage(nullptr).kept;
  return usable(std::min(device().free_bytes(), allowed - kept) + kept);
}

std::string Job::describe_room(int64_t room) const {
  const int64_t limit = task_.memory_limit();
  return text(device().traits().name, " has ", room, " bytes of memory left",
              limit > 0 ? text(" under a memory_limit of ", limit) : "");
}

StoredMatrix Job::matrix(Type type, int64_t rows, int64_t columns, int64_t spare) {
  // Columns start on a memory transaction. On the CPU, a multiple of 4 KiB between them would put a
  // whole row in one set of the cache.
  const int64_t line = (on_cpu() ? 64 : 128) / size_of(type);
  int64_t leading = round_up(std::max<int64_t>(rows, 1), line);
  if (on_cpu() && leading * size_of(type) % 4096 == 0) leading += line;
  int64_t bytes = 0;
  if (__builtin_mul_overflow(leading * size_of(type), columns + spare, &bytes)) {
    bytes = std::numeric_limits<int64_t>::max();
  }
  Block block = allocate(bytes);
  return {Matrix::column_major(block.get(), type, rows, columns, leading), std::move(block)};
}

}  // namespace towline
