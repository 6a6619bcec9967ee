// Host matrices on their way to a GPU, while the calling thread does other things.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "core/platform/workers.hpp"
#include "core/runtime/job.hpp"

namespace towline {

// Two matrices of one shape. The host's has any strides; the device's is column-major.
struct Shipment {
  Matrix host;
  Matrix device;

  // Cuts it into parts of at most `bytes`.
  std::vector<Shipment> pieces(int64_t bytes) const;
  // Whether the GPU can reach the host's matrix as it lies.
  bool is_direct(Device& gpu) const {
    return host.is_column_major() && gpu.is_pinned(host.extent());
  }
};

// How to share out the staging of so many bytes.
struct Staging {
  Staging(int64_t bytes, int most_threads);
  int threads;
  int64_t piece_bytes;
};

class Upload : Immovable {
 public:
  // Starts the shipments, in order, on `queue`.
  Upload(Job& job, Queue& queue, const std::vector<Shipment>& shipments);
  ~Upload();

  // Makes the job's queue wait for the first `count` shipments.
  void await(size_t count);

 private:
  struct Piece {
    size_t shipment;
    Shipment part;
  };
  struct State {
    Event* sent;
    size_t pieces_left;
  };

  // Sends the next piece if it belongs to one of the first `count` shipments.
  bool send_next(size_t count);
  void stop();

  Job& job_;
  Queue& queue_;
  std::vector<Piece> pieces_;
  std::vector<State> states_;
  size_t awaited_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t next_ = 0;
  bool stopped_ = false;
  std::optional<platform::Team> team_;
};

}  // namespace towline
