#include "core/runtime/upload.hpp"

#include <algorithm>

#include "core/backend/tuning.hpp"

namespace towline {

std::vector<Shipment> Shipment::pieces(int64_t bytes) const {
  const int64_t elements = bytes / size_of(host.type);
  const int64_t height = std::min(host.rows, elements);
  const int64_t width = elements / height;
  std::vector<Shipment> parts;
  for (int64_t left = 0; left < host.columns; left += width) {
    for (int64_t top = 0; top < host.rows; top += height) {
      const int64_t rows = std::min(height, host.rows - top);
      const int64_t columns = std::min(width, host.columns - left);
      parts.push_back(
          {host.block(top, left, rows, columns), device.block(top, left, rows, columns)});
    }
  }
  return parts;
}

Staging::Staging(int64_t bytes, int most_threads) {
  // Measured on an H100 behind PCIe 5: more threads than this add 2% at most.
  constexpr int64_t enough_threads = 12;
  constexpr int64_t smallest_piece = 512 << 10;
  threads = static_cast<int>(std::clamp<int64_t>(bytes / smallest_piece / 2, 1,
                                                 std::min<int64_t>(most_threads, enough_threads)));
  piece_bytes = tuning.piece_bytes > 0
                    ? tuning.piece_bytes
                    : std::clamp(bytes / threads / 8, smallest_piece, Ring::slot_bytes);
}

Upload::Upload(Job& job, Queue& queue, const std::vector<Shipment>& shipments)
    : job_(job), queue_(queue) {
  int64_t bytes = 0;
  for (const Shipment& shipment : shipments) bytes += shipment.host.bytes();
  const Staging staging(bytes, job.threads());
  for (const Shipment& shipment : shipments) {
    State state{&job.event(), 0};
    if (shipment.is_direct(job.device())) {
      queue.transfer(shipment.host, shipment.device);
      queue.record(*state.sent);
    } else {
      for (const Shipment& part : shipment.pieces(staging.piece_bytes)) {
        pieces_.push_back({states_.size(), part});
        ++state.pieces_left;
      }
    }
    states_.push_back(state);
  }
  team_.emplace(pieces_.empty() ? 0 : staging.threads - 1, [this] {
    try {
      const Binding binding(job_.device());
      while (send_next(states_.size())) {
      }
    } catch (...) {
      stop();
      throw;
    }
  });
}

Upload::~Upload() { stop(); }

void Upload::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

bool Upload::send_next(size_t count) {
  std::unique_lock lock(mutex_);
  if (stopped_ || next_ == pieces_.size() || pieces_[next_].shipment >= count) return false;
  const Piece& piece = pieces_[next_++];
  lock.unlock();
  job_.station().ring().upload(queue_, piece.part.host, piece.part.device);
  lock.lock();
  State& state = states_[piece.shipment];
  if (state.pieces_left == 1) {
    queue_.record(*state.sent);
    changed_.notify_all();
  }
  --state.pieces_left;
  return true;
}

void Upload::await(size_t count) {
  while (send_next(count)) job_.call().progress.report(0);
  for (; awaited_ < count; ++awaited_) {
    const State& state = states_[awaited_];
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return state.pieces_left == 0 || stopped_; });
    const bool failed = stopped_;
    lock.unlock();
    if (failed && team_) team_->join();
    if (&queue_ != &job_.queue()) job_.queue().wait(*state.sent);
  }
  // Quick workers may have left no piece to the calling thread.
  job_.call().progress.report(0);
}

}  // namespace towline
