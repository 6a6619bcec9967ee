// What the kernels take from the driver. The back end opens it, and hands these over.
#pragma once

#include <cuda.h>

namespace towline::kernels {

#define TOWLINE_LAUNCH_FUNCTIONS(each)      \
  each(cuFuncGetAttribute);                 \
  each(cuFuncSetAttribute);                 \
  each(cuKernelGetFunction);                \
  each(cuLaunchKernelEx);                   \
  each(cuLibraryGetKernel);                 \
  each(cuLibraryLoadData);                  \
  each(cuLibraryUnload);                    \
  each(cuOccupancyMaxPotentialClusterSize); \
  each(cuTensorMapEncodeTiled)

#define TOWLINE_DECLARE_FUNCTION(name) decltype(&::name) name = nullptr  // NOLINT: a declarator

struct LaunchApi {
  TOWLINE_LAUNCH_FUNCTIONS(TOWLINE_DECLARE_FUNCTION);
};

// Called once, before any launch.
void use_driver(const LaunchApi& functions);
const LaunchApi& driver();

}  // namespace towline::kernels
