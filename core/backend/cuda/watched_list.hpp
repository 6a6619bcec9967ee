// A list of places that mostly stays empty, and then needs neither clearing nor a transfer. Those
// two would take a quarter of a call on a short stack.
#pragma once

#include <memory>

#include "core/backend/cuda/scratch.hpp"
#include "core/base/stack.hpp"

namespace towline::cuda {

class WatchedList : Immovable {
 public:
  // It follows the variable, which must outlive it.
  explicit WatchedList(const CUstream& stream) : stream_(stream), length_(stream) {}
  ~WatchedList();

  // As Queue::watch_places and Queue::has_places.
  PlaceList start(int32_t* places);
  bool has_places();

 private:
  bool pin();
  int32_t& signal() const { return *reinterpret_cast<int32_t*>(page_.get()); }

  const CUstream& stream_;
  Scratch length_;
  std::shared_ptr<std::byte> page_;  // null unless it is pinned
  int32_t* signal_for_kernels_ = nullptr;
  bool is_clear_ = true;
};

}  // namespace towline::cuda
