#include "core/backend/cuda/kernel.hpp"

#include <algorithm>

#include "core/backend/cuda/pose.hpp"

namespace towline::cuda {
namespace {

// A library is compiled lazily and keeps no log, so the PTX is given to the driver once more.
std::string complaints_about(const std::string& ptx) {
  std::string log(1 << 16, '\0');
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's convention
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  if (api().cuModuleLoadDataEx(&module, ptx.c_str(), 2, options.data(), values.data()) ==
      CUDA_SUCCESS) {
    api().cuModuleUnload(module);
  }
  return log.substr(0, log.find('\0'));
}

void check_image(CUresult status, const std::string& image) {
  switch (status) {
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
      fail(TOW_ERROR_COMPILE, "the kernel was built for another kind of GPU; build it with ",
           "-arch=native on this machine, or as PTX for an older one");
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      fail(TOW_ERROR_COMPILE, "the PTX is newer than the driver; build a cubin, or upgrade it");
    case CUDA_ERROR_INVALID_PTX:
      fail(TOW_ERROR_COMPILE, "the driver refuses the PTX:\n", complaints_about(image));
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_SOURCE:
      fail(TOW_ERROR_COMPILE, "the driver refuses the kernel's image as damaged");
    case CUDA_ERROR_NOT_FOUND:
      fail(TOW_ERROR_COMPILE, "the name is not that of a __global__ function");
    default:
      check_after(status, "loading a kernel");
  }
}

}  // namespace

void LoadedKernel::Unload::operator()(CUlibrary library) const noexcept {
  if (!try_enter_driver()) return;
  api().cuLibraryUnload(library);
  leave_driver();
}

LoadedKernel::LoadedKernel(std::string image, const std::string& symbol)
    : image_(std::move(image)) {
  CUlibrary library = nullptr;
  const CUresult status =
      api().cuLibraryLoadData(&library, image_.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (status == CUDA_SUCCESS) library_.reset(library);
  check_image(status, image_);
  check_image(api().cuLibraryGetKernel(&kernel_, library, symbol.c_str()), image_);
  function();
}

CUfunction LoadedKernel::function() const {
  CUfunction function = nullptr;
  check_image(api().cuKernelGetFunction(&function, kernel_), image_);
  return function;
}

void LoadedKernel::check_parameters(std::span<const int64_t> bytes) const {
  if (api().cuKernelGetParamInfo == nullptr) return;
  std::vector<int64_t> actual;
  size_t offset = 0;
  size_t size = 0;
  while (api().cuKernelGetParamInfo(kernel_, actual.size(), &offset, &size) == CUDA_SUCCESS) {
    actual.push_back(static_cast<int64_t>(size));
  }
  if (std::ranges::equal(actual, bytes)) return;
  const auto listed = [](std::span<const int64_t> sizes) {
    std::string list;
    for (const int64_t each : sizes) list += text(list.empty() ? "" : ", ", each);
    return text("(", list, ")");
  };
  fail(TOW_ERROR_TYPE, "the kernel's parameters have the sizes ", listed(actual),
       " in bytes, but those declared have ", listed(bytes));
}

void LoadedKernel::launch(CUstream stream, const Launch& shape, void** arguments) const {
  const auto [grid, block, shared_bytes] = shape;
  call("a launch", api().cuLaunchKernel, function(), grid[0], grid[1], grid[2], block[0], block[1],
       block[2], shared_bytes, stream, arguments, nullptr);
}

void LoadedKernel::launch_checked(CUstream stream, const Launch& shape,
                                  std::span<const formula::Number> arguments) const {
  CUfunction handle = function();
  const auto attribute = [&](CUfunction_attribute name) {
    int value = 0;
    call("cuFuncGetAttribute", api().cuFuncGetAttribute, &value, name, handle);
    return value;
  };
  const int64_t threads = shape.block[0] * shape.block[1] * shape.block[2];
  if (const int most = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK); threads > most) {
    fail(TOW_ERROR_ARGUMENT, "the block has ", threads, " threads, but this kernel's registers ",
         "or launch bounds allow ", most);
  }
  if (shape.shared_bytes > attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)) {
    CUdevice device = 0;
    int most = 0;
    call("cuCtxGetDevice", api().cuCtxGetDevice, &device);
    call("cuDeviceGetAttribute", api().cuDeviceGetAttribute, &most,
         CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device);
    if (const Pose* const card = pose()) most = card->shared_bytes;
    most -= attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    if (shape.shared_bytes > most) {
      fail(TOW_ERROR_ARGUMENT, "the launch asks for ", shape.shared_bytes,
           " bytes of shared memory, but this GPU has ", most, " for it");
    }
    // The most, so that threads which ask for different amounts cannot undo one another.
    call("cuFuncSetAttribute", api().cuFuncSetAttribute, handle,
         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most);
  }
  std::vector<void*> places(arguments.size());
  std::ranges::transform(arguments, places.begin(), [](const formula::Number& argument) {
    return const_cast<std::byte*>(argument.bytes.data());
  });
  launch(stream, shape, places.data());
  // The driver writes the kernel's text to the C library's stream when the work has been awaited.
  const CUresult status = api().cuStreamSynchronize(stream);
  std::fflush(stdout);
  check_after(status, "the kernel");
}

std::byte* address_for_kernels(std::byte* pinned) {
  CUdeviceptr address = 0;
  const CUresult status = api().cuMemHostGetDevicePointer(&address, pinned, 0);
  return status == CUDA_SUCCESS ? Track::address(static_cast<int64_t>(address)) : nullptr;
}

}  // namespace towline::cuda
