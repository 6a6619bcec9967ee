// Carries matrices both ways between the host and a GPU, while the calling thread queues work.
#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "core/runtime/upload.hpp"

namespace towline {

// Only the thread that made it may call it. On the CPU it has nothing to do.
class Ferry : Immovable {
 public:
  enum class Way { up, down };

  // Serves one shipment at a time.
  struct Berth {
    enum class Gate { closed, watched, open };

    Way way;
    Event& ready;
    Event& sent;
    Gate gate = Gate::open;
    int64_t serial = 0;
    size_t pieces_left = 0;
  };

  // About so many bytes will cross.
  Ferry(Job& job, int64_t bytes);
  ~Ferry();

  Job& job() const { return job_; }
  Berth& add_berth(Way way);

  // The shipment leaves once the work that is now on the job's queue is done.
  void start(Berth& berth, const Shipment& shipment);
  // A download is then complete, and so is an upload in the order of the job's queue.
  void await(Berth& berth);

 private:
  struct Piece {
    Berth* berth;
    Shipment part;
    bool direct;
  };
  using Line = std::deque<Piece>;

  static bool can_advance(const Line& line) {
    return !line.empty() && line.front().berth->gate != Berth::Gate::watched;
  }
  void call_workers();
  void serve();
  void advance(Line& line, std::unique_lock<std::mutex>& lock);
  void carry(const Piece& piece);
  void stop();

  Job& job_;
  Staging staging_;
  std::array<Queue*, 2> queues_{};
  std::deque<Berth> berths_;
  int64_t started_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<Line, 2> lines_;
  bool stopped_ = false;
  std::optional<platform::Team> team_;
};

}  // namespace towline
