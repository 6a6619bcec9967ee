#include "core/backend/cuda/partition.hpp"

namespace towline::cuda {

Partition::Partition(CUdevice device, int spared) {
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

Partition::~Partition() {
  if (stream_ != nullptr) {
    api().cuStreamSynchronize(stream_);
    api().cuStreamDestroy(stream_);
  }
  if (context_ != nullptr) api().cuGreenCtxDestroy(context_);
}

}  // namespace towline::cuda
