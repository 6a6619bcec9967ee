#include "core/runtime/job.hpp"

namespace towline {

Job::Job(Call& call, Station& station)
    : call_(call), station_(station), binding_(station.device()), lane_(station.borrow_lane()) {
  constexpr size_t usual_blocks = 16;
  held_.reserve(usual_blocks);
}

Job::~Job() {
  for (Queue* const queue : lane().queues()) {
    try {
      if (queue != nullptr) queue->finish();
    } catch (...) {  // NOLINT(bugprone-empty-catch): an earlier failure is already on its way up
    }
  }
  if (lane().bulk) lane().bulk->unconfine();
  station_.give_back(lane_);
}

Queue& Job::prepared(std::unique_ptr<Queue>& queue, Priority priority) {
  finished_ = false;
  if (!queue) queue = device().make_queue(priority);
  queue->lend({threads(), [this](double part) { call_.progress.report(0.9 * part); }});
  return *queue;
}

Event& Job::event() {
  auto& events = lane().events;
  if (events_used_ == events.size()) events.push_back(device().make_event());
  return *events[events_used_++];
}

Block Job::allocate(int64_t bytes) {
  return held_.emplace_back(station_.pool().allocate(call_.context->account(), bytes));
}

std::byte* Job::transfer_buffer(int64_t bytes) {
  if (transfer_buffer_.bytes < bytes) transfer_buffer_ = {allocate(bytes).get(), bytes};
  return transfer_buffer_.data;
}

void Job::finish() {
  for (Queue* const queue : lane().queues()) {
    if (queue != nullptr) queue->finish();
  }
  finished_ = true;
}

void Job::collect() {
  finish();
  held_.clear();
  transfer_buffer_ = {};
}

StoredMatrix StoredMatrix::allocate(Job& job, Type type, int64_t rows, int64_t columns,
                                    int64_t spare) {
  // Columns start on a memory transaction. On the CPU, a multiple of 4 KiB between them would put a
  // whole row in one set of the cache.
  const int64_t line = (job.gpu() == on_host ? 64 : 128) / size_of(type);
  int64_t leading = round_up(std::max<int64_t>(rows, 1), line);
  if (job.gpu() == on_host && leading * size_of(type) % 4096 == 0) leading += line;
  int64_t bytes = 0;
  if (__builtin_mul_overflow(leading * size_of(type), columns + spare, &bytes)) {
    bytes = std::numeric_limits<int64_t>::max();
  }
  Block block = job.allocate(bytes);
  return {Matrix::column_major(block.get(), type, rows, columns, leading), std::move(block)};
}

}  // namespace towline
