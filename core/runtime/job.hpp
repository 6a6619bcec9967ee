// One call's work on one device.
#pragma once

#include <list>
#include <vector>

#include "core/runtime/call.hpp"
#include "core/runtime/station.hpp"

namespace towline {

// Binds the thread to the device and lends it queues. Whichever way the work ends, the queues are
// drained before any memory goes back.
class Job : Immovable {
 public:
  Job(Call& call, Station& station);
  ~Job();

  Call& call() const { return call_; }
  Station& station() const { return station_; }
  Device& device() const { return station_.device(); }
  int gpu() const { return station_.gpu(); }
  int threads() const { return call_.threads(); }

  Queue& queue() { return prepared(lane().main, Priority::urgent); }
  // For a panel, and for the trailing update beside it.
  Queue& panel_queue() { return prepared(lane().panels, Priority::urgent); }
  Queue& bulk_queue() { return prepared(lane().bulk, Priority::bulk); }
  Queue& upload_queue() { return prepared(lane().uploads, Priority::urgent); }
  Queue& download_queue() { return prepared(lane().downloads, Priority::urgent); }
  // One that this job has not used yet.
  Event& event();

  // The job holds the block until `collect` or its own end; keep the result to hold it longer.
  Block allocate(int64_t bytes);
  template <class T>
  T* allocate(int64_t count) {
    return reinterpret_cast<T*>(allocate(count * int64_t{sizeof(T)}).get());
  }
  // Holds a block that queued work reads, as if it were the job's own.
  void hold(Block block) { held_.push_back(std::move(block)); }

  // For data in passing on the main queue: each request may get the memory of the one before.
  std::byte* transfer_buffer(int64_t bytes);

  void finish();
  // Whether no queue has been asked for since `finish`.
  bool finished() const { return finished_; }
  // Finishes, and lets go of the blocks.
  void collect();

 private:
  Lane& lane() { return lane_.front(); }
  Queue& prepared(std::unique_ptr<Queue>& queue, Priority priority);

  Call& call_;
  Station& station_;
  Binding binding_;
  std::list<Lane> lane_;
  size_t events_used_ = 0;
  bool finished_ = false;
  std::vector<Block> held_;
  Workspace transfer_buffer_;
};

// A column-major matrix in a job's memory.
struct StoredMatrix {
  // Room for `spare` more columns follows the matrix.
  static StoredMatrix allocate(Job& job, Type type, int64_t rows, int64_t columns,
                               int64_t spare = 0);

  Matrix view;
  Block block;  // empty where the memory is the caller's
};

}  // namespace towline
