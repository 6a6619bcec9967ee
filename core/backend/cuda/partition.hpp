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
  // It has no stream if the driver cannot or will not divide the GPU.
  Partition(CUdevice device, int spared) {
    if (api().cuGreenCtxCreate == nullptr) return;
    CUdevResource all{};
    CUdevResource cluster{};
    CUdevResource rest{};
    CUdevResourceDesc description = nullptr;
    CUstream stream = nullptr;
    unsigned groups = 1;
    const auto fine = [](CUresult status) { return status == CUDA_SUCCESS; };
    if (fine(api().cuDeviceGetDevResource(device, &all, CU_DEV_RESOURCE_TYPE_SM)) &&
        fine(api().cuDevSmResourceSplitByCount(&cluster, &groups, &all, &rest,
                                               CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE,
                                               spared)) &&
        fine(api().cuDevResourceGenerateDesc(&description, &rest, 1)) &&
        fine(api().cuGreenCtxCreate(&context_, description, device, CU_GREEN_CTX_DEFAULT_STREAM)) &&
        fine(api().cuGreenCtxStreamCreate(&stream, context_, CU_STREAM_NON_BLOCKING, 0))) {
      stream_ = stream;
      multiprocessors_ = static_cast<int>(rest.sm.smCount);
    }
  }

  ~Partition() {
    if (stream_ != nullptr) {
      api().cuStreamSynchronize(stream_);
      api().cuStreamDestroy(stream_);
    }
    if (context_ != nullptr) api().cuGreenCtxDestroy(context_);
  }

  CUstream stream() const { return stream_; }
  int multiprocessors() const { return multiprocessors_; }

 private:
  CUgreenCtx context_ = nullptr;
  CUstream stream_ = nullptr;
  int multiprocessors_ = 0;
};

}  // namespace towline::cuda
