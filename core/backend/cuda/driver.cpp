// Finds and starts the GPUs, and says what is missing.
#include <nvtx3/nvToolsExt.h>

#include <map>
#include <mutex>

#include "core/backend/cuda/blas.hpp"
#include "core/backend/cuda/compiler.hpp"
#include "core/backend/cuda/cusolver.hpp"
#include "core/backend/cuda/device.hpp"

namespace towline::cuda {
namespace {

struct InsideDriver : Immovable {
  InsideDriver() {
    start_driver();
    enter_driver();
  }
  ~InsideDriver() { leave_driver(); }
};

std::string describe_library(const char* name, const Found& found) {
  return text(name, ": ", found.path,
              found.passed_over.empty() ? "" : "\n  passed over: ", found.passed_over);
}

std::string describe_gpus() {
  const InsideDriver inside;
  std::string lines = text("driver: ", api().path, ", for CUDA ", api().version / 1000, ".",
                           api().version % 1000 / 10);
  for (int index = 0; index < api().gpus; ++index) {
    const tow_device_info gpu = describe_gpu(index);
    lines += text("\ncuda:", index, ": ", gpu.name, ", ", gpu.memory >> 20, " MiB, capability ",
                  gpu.capability_major, ".", gpu.capability_minor);
  }
  return lines;
}

class CudaDriver : public Driver {
 public:
  int count() override { return start_driver().gpus; }

  tow_device_info describe(int index) override {
    const InsideDriver inside;
    return describe_gpu(index);
  }

  Device& open(int index) override {
    const InsideDriver inside;
    cuda::check_not_lost();
    const std::lock_guard lock(opening_);
    Device*& gpu = gpus_[index];
    if (gpu == nullptr || !gpu->alive()) gpu = start_gpu(index).release();
    return *gpu;
  }

  void check_not_lost() override { cuda::check_not_lost(); }

  // A process that has not loaded the driver has no device memory, and one that has not started it
  // gets an error here, which starts nothing.
  Location locate(const void* address) override {
    Query query = query_;
    if (query == nullptr) {
      const auto library = platform::Library::loaded(driver_file);
      if (!library || !library.find("cuPointerGetAttributes", query)) return {};
      query_ = query;
    }
    unsigned type = 0;
    unsigned managed = 0;
    int gpu = 0;
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    std::array<void*, 3> values{&type, &managed, &gpu};
    if (!try_enter_driver()) return {};
    const CUresult status = query(names.size(), names.data(), values.data(), address_of(address));
    leave_driver();
    note_if_lost(status);
    if (status != CUDA_SUCCESS) return {};
    if (type == CU_MEMORYTYPE_DEVICE || managed != 0) return {TOW_MEMORY_DEVICE, std::max(gpu, 0)};
    return {type == CU_MEMORYTYPE_HOST ? TOW_MEMORY_PINNED : TOW_MEMORY_HOST, on_host};
  }

  Compiled compile(const Compilation& compilation) override { return cuda::compile(compilation); }

  std::string diagnose() override {
    // In this order, since cuSOLVER brings a cuBLAS along.
    std::string lines = text_or_error(describe_gpus) + "\n";
    lines += text_or_error([] { return describe_library("cuBLAS", find_cublas()); }) + "\n";
    lines += text_or_error([] { return describe_library("cuSOLVER", cusolver().found); }) + "\n";
    return lines + text_or_error([] { return describe_library("NVRTC", find_nvrtc()); });
  }

  void begin_range(const char* name) noexcept override { nvtxRangePushA(name); }
  void end_range() noexcept override { nvtxRangePop(); }

 private:
  using Query = decltype(&cuPointerGetAttributes);

  std::atomic<Query> query_{nullptr};
  std::mutex opening_;
  std::map<int, Device*> gpus_;  // one that a reset has ended is left to its state
};

}  // namespace
}  // namespace towline::cuda

towline::Driver& towline::cuda_driver() { return lasting<cuda::CudaDriver>(); }
