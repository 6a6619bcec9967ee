#include "core/backend/cuda/posed_launch.hpp"

#include <cstdint>
#include <span>

#include "core/backend/cuda/pose.hpp"

namespace towline::cuda {
namespace {

constinit kernels::LaunchApi unposed;

bool allows(const Pose& card, const CUlaunchAttribute& attribute) {
  constexpr unsigned portable_cluster = 8;
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) return true;
  return card.capability >= 90 && (attribute.id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION ||
                                   attribute.value.clusterDim.x <= portable_cluster);
}

CUresult launch_in_pose(const CUlaunchConfig* config, CUfunction function, void** arguments,
                        void** extra) {
  const Pose& card = *pose();
  int fixed_bytes = 0;
  unposed.cuFuncGetAttribute(&fixed_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  bool allowed = int64_t{fixed_bytes} + config->sharedMemBytes <= card.shared_bytes;
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    allowed &= allows(card, attribute);
  }
  return allowed ? unposed.cuLaunchKernelEx(config, function, arguments, extra)
                 : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

kernels::LaunchApi posed(const kernels::LaunchApi& real) {
  kernels::LaunchApi functions = unposed = real;
  if (pose() != nullptr) functions.cuLaunchKernelEx = launch_in_pose;
  return functions;
}

}  // namespace towline::cuda
