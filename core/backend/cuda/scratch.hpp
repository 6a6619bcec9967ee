// Device memory that a queue keeps for its own kernels.
#pragma once

#include "core/backend/cuda/api.hpp"

namespace towline::cuda {

class Scratch : Immovable {
 public:
  // It follows the variable, which must outlive it.
  explicit Scratch(const CUstream& stream) : stream_(stream) {}
  ~Scratch() { release(); }

  // What it held is lost if it must grow, and new memory holds zeros.
  template <class T>
  T* reserve(int64_t count) {
    const size_t bytes = count * sizeof(T);
    if (bytes > bytes_) {
      release();
      call("a queue's own memory", api().cuMemAlloc, &address_, bytes);
      call("cuMemsetD8Async", api().cuMemsetD8Async, address_, uint8_t{0}, bytes, stream_);
      bytes_ = bytes;
    }
    return reinterpret_cast<T*>(address_);  // NOLINT(performance-no-int-to-ptr): the driver's way
  }

  void release() noexcept {
    if (address_ == 0) return;
    api().cuStreamSynchronize(stream_);
    api().cuMemFree(address_);
    address_ = 0;
    bytes_ = 0;
  }

 private:
  const CUstream& stream_;
  CUdeviceptr address_ = 0;
  size_t bytes_ = 0;
};

}  // namespace towline::cuda
