// A stream that is confined to all multiprocessors but those that one cluster needs.
//
// cuBLAS's kernels hold every multiprocessor that they can reach until they end, and a leaf needs
// neighbouring ones all at once. A partition lasts for one call only: while it exists, the host
// program's cudaDeviceReset fails.
#pragma once

#include "core/backend/cuda/api.hpp"

namespace towline::cuda {

class Partition : Immovable {
 public:
  // It has no stream if the driver will not divide the GPU.
  Partition(CUdevice device, int spared);
  ~Partition();

  CUstream stream() const { return stream_; }
  int multiprocessors() const { return multiprocessors_; }

 private:
  CUgreenCtx context_ = nullptr;
  CUstream stream_ = nullptr;
  int multiprocessors_ = 0;
};

}  // namespace towline::cuda
