#include "core/runtime/ferry.hpp"

#include <algorithm>

namespace towline {
namespace {

size_t index_of(Ferry::Way way) { return static_cast<size_t>(way); }

}  // namespace

Ferry::Ferry(Job& job, int64_t bytes) : job_(job), staging_(bytes, job.threads()) {}

// The workers are then the ferry's until it ends.
void Ferry::call_workers() {
  queues_ = {&job_.upload_queue(), &job_.download_queue()};
  // A download also waits for the bus and faults pages in, so long runs use more than an upload.
  constexpr int most_threads = 16;
  const bool is_long = staging_.piece_bytes == Ring::slot_bytes;
  const int threads = is_long ? std::min(job_.threads(), most_threads) : staging_.threads;
  team_.emplace(threads - 1, [this] {
    try {
      const Binding binding(job_.device());
      serve();
    } catch (...) {
      stop();
      throw;
    }
  });
}

Ferry::~Ferry() { stop(); }

void Ferry::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

Ferry::Berth& Ferry::add_berth(Way way) {
  return berths_.emplace_back(Berth{way, job_.event(), job_.event()});
}

void Ferry::start(Berth& berth, const Shipment& shipment) {
  if (!team_) call_workers();
  // Even a small shipment should keep most of the threads busy.
  const int64_t piece_bytes =
      std::min(staging_.piece_bytes, std::max<int64_t>(shipment.host.bytes() / 8, 1 << 20));
  const bool direct = shipment.is_direct(job_.device());
  const std::vector<Shipment> parts = direct ? std::vector{shipment} : shipment.pieces(piece_bytes);
  job_.queue().record(berth.ready);
  const std::lock_guard lock(mutex_);
  berth.gate = Berth::Gate::closed;
  berth.serial = ++started_;
  berth.pieces_left = parts.size();
  for (const Shipment& part : parts) lines_[index_of(berth.way)].push_back({&berth, part, direct});
  changed_.notify_one();
}

void Ferry::await(Berth& berth) {
  Line& line = lines_[index_of(berth.way)];
  std::unique_lock lock(mutex_);
  // The workers may never come.
  while (berth.pieces_left > 0 && !stopped_) {
    if (can_advance(line) && line.front().berth->serial <= berth.serial) {
      advance(line, lock);
    } else {
      changed_.wait(lock);
    }
  }
  const bool failed = stopped_;
  lock.unlock();
  if (failed && team_) team_->join();
  if (berth.way == Way::up) job_.queue().wait(berth.sent);
}

void Ferry::serve() {
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    Line* oldest = nullptr;
    for (Line& line : lines_) {
      if (!can_advance(line)) continue;
      if (oldest == nullptr || line.front().berth->serial < oldest->front().berth->serial) {
        oldest = &line;
      }
    }
    if (oldest != nullptr) {
      advance(*oldest, lock);
    } else {
      changed_.wait(lock);
    }
  }
}

// One thread waits for the GPU, and the others sleep. None holds a slot of the ring meanwhile.
void Ferry::advance(Line& line, std::unique_lock<std::mutex>& lock) {
  const Piece piece = line.front();
  Berth& berth = *piece.berth;
  if (berth.gate == Berth::Gate::closed) {
    berth.gate = Berth::Gate::watched;
    lock.unlock();
    berth.ready.wait();
    lock.lock();
    berth.gate = Berth::Gate::open;
    return changed_.notify_all();
  }
  line.pop_front();
  lock.unlock();
  carry(piece);
  lock.lock();
  if (berth.pieces_left == 1) {
    if (berth.way == Way::up) queues_[index_of(Way::up)]->record(berth.sent);
    changed_.notify_all();
  }
  --berth.pieces_left;
}

void Ferry::carry(const Piece& piece) {
  const auto& [host, device] = piece.part;
  Queue& queue = *queues_[index_of(piece.berth->way)];
  Ring& ring = job_.station().ring();
  if (piece.berth->way == Way::up) {
    return piece.direct ? queue.transfer(host, device) : ring.upload(queue, host, device);
  }
  if (!piece.direct) return ring.download(queue, device, host);
  queue.transfer(device, host);
  queue.record(piece.berth->sent);
  piece.berth->sent.wait();
}

}  // namespace towline
