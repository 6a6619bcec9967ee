// NVIDIA's driver, opened at run time, and what its statuses mean.
#pragma once

#include <cuda.h>

#include "core/base/error.hpp"
#include "core/base/fault.hpp"
#include "core/platform/library.hpp"
#include "core/platform/process.hpp"
#include "kernels/driver.hpp"

namespace towline::cuda {

#ifdef _WIN32
constexpr bool on_windows = true;
#else
constexpr bool on_windows = false;
#endif
constexpr const char* driver_file = on_windows ? "nvcuda.dll" : "libcuda.so.1";

// Driver 525 has all of these. cuda.h turns some of the names into those of their current versions.
#define TOWLINE_DRIVER_FUNCTIONS(each) \
  each(cuCtxGetDevice);                \
  each(cuCtxGetId);                    \
  each(cuCtxGetStreamPriorityRange);   \
  each(cuCtxPopCurrent);               \
  each(cuCtxPushCurrent);              \
  each(cuCtxSynchronize);              \
  each(cuDeviceGet);                   \
  each(cuDeviceGetAttribute);          \
  each(cuDeviceGetCount);              \
  each(cuDeviceGetName);               \
  each(cuDevicePrimaryCtxRetain);      \
  each(cuDeviceTotalMem);              \
  each(cuEventCreate);                 \
  each(cuEventDestroy);                \
  each(cuEventQuery);                  \
  each(cuEventRecord);                 \
  each(cuEventSynchronize);            \
  each(cuGetErrorString);              \
  each(cuLaunchKernel);                \
  each(cuMemAlloc);                    \
  each(cuMemFree);                     \
  each(cuMemGetInfo);                  \
  each(cuMemHostGetDevicePointer);     \
  each(cuMemHostRegister);             \
  each(cuMemHostUnregister);           \
  each(cuMemcpy2DAsync);               \
  each(cuMemcpyAsync);                 \
  each(cuMemsetD8Async);               \
  each(cuModuleLoadDataEx);            \
  each(cuModuleUnload);                \
  each(cuPointerGetAttributes);        \
  each(cuStreamCreateWithPriority);    \
  each(cuStreamDestroy);               \
  each(cuStreamQuery);                 \
  each(cuStreamSynchronize);           \
  each(cuStreamWaitEvent)

// From driver 555. They are all null if one is missing.
#define TOWLINE_PARTITION_FUNCTIONS(each) \
  each(cuDevResourceGenerateDesc);        \
  each(cuDevSmResourceSplitByCount);      \
  each(cuDeviceGetDevResource);           \
  each(cuGreenCtxCreate);                 \
  each(cuGreenCtxDestroy);                \
  each(cuGreenCtxStreamCreate)

#define TOWLINE_QUOTE(name) #name
// For a table of functions whose `missing` is to name one that `library` lacks.
#define TOWLINE_FIND_FUNCTION(name) \
  if (!library.find(TOWLINE_QUOTE(name), name)) missing = #name

struct Api : kernels::LaunchApi {
  TOWLINE_DRIVER_FUNCTIONS(TOWLINE_DECLARE_FUNCTION);
  TOWLINE_PARTITION_FUNCTIONS(TOWLINE_DECLARE_FUNCTION);
  TOWLINE_DECLARE_FUNCTION(cuKernelGetParamInfo);  // null before driver 550

  std::string path;
  int version = 0;
  int gpus = 0;
  int newest_release = 13;  // of CUDA, among those whose libraries the driver and the GPUs allow
};

// Starts the driver if need be. Fails with the cause and the cure if this process cannot use it.
const Api& start_driver();
// For code that runs only once the driver has started.
const Api& api();
// Null unless it has started, and works.
const Api* started_driver();

// Whether the driver was started by an ancestor of this process.
bool is_forked();

// Keeps the driver from being torn down by exit while a thread is using it.
void enter_driver();
bool try_enter_driver() noexcept;
void leave_driver() noexcept;
// Exit handlers run newest first, so this follows whatever may have added one of NVIDIA's.
void close_driver_first_at_exit();

// Notes a status after which CUDA refuses the process all further work, and says if it is one.
bool note_if_lost(int status) noexcept;
void check_not_lost();

void check(int status, const char* what);

// A test may fail these two: `call` before it has any effect, and `check_after` once it has.
template <class Function, class... Arguments>
void call(const char* what, Function function, Arguments... arguments) {
  check(fault_point() ? CUDA_ERROR_UNKNOWN : function(arguments...), what);
}
void check_after(int status, const char* what);

inline CUdeviceptr address_of(const void* data) { return reinterpret_cast<CUdeviceptr>(data); }

}  // namespace towline::cuda
