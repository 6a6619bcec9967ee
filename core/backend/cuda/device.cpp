#include "core/backend/cuda/device.hpp"

#include <algorithm>
#include <atomic>

#include "core/backend/cuda/blocking.hpp"
#include "core/backend/cuda/emulation.hpp"
#include "core/backend/cuda/formulas.hpp"
#include "core/backend/cuda/pose.hpp"
#include "core/backend/cuda/stacks.hpp"
#include "core/backend/cuda/triangles.hpp"
#include "core/platform/memory.hpp"
#include "core/small/room.hpp"
#include "kernels/kernels.hpp"
#include "kernels/small.hpp"

namespace towline::cuda {
namespace {

CUdevice device_at(int index) {
  if (index < 0 || index >= api().gpus) {
    fail(TOW_ERROR_DEVICE, "cuda: there is no cuda:", index, "; this process sees ", api().gpus,
         api().gpus == 1 ? " GPU" : " GPUs", ", numbered from 0 (see CUDA_VISIBLE_DEVICES)");
  }
  CUdevice device = 0;
  check(api().cuDeviceGet(&device, index), "cuDeviceGet");
  return device;
}

int attribute(CUdevice device, CUdevice_attribute name) {
  int value = 0;
  check(api().cuDeviceGetAttribute(&value, name, device), "cuDeviceGetAttribute");
  return value;
}

int capability_of(const tow_device_info& info) {
  return info.capability_major * 10 + info.capability_minor;
}

// All but its clusters, which only its context can tell.
Hardware hardware_of(CUdevice device, const tow_device_info& info) {
  const Pose card =
      pose() != nullptr
          ? *pose()
          : Pose{"",
                 info.name,
                 capability_of(info),
                 info.multiprocessors,
                 attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                 attribute(device, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
                 info.memory};
  const std::string_view name = card.name;
  return {.device = device,
          .capability = card.capability,
          .multiprocessors = card.multiprocessors,
          .shared_bytes = card.shared_bytes,
          .single_to_double_speed = card.single_to_double_speed,
          // No attribute tells that GTX 16 cards lack them, and cuBLAS emulates them slowly.
          .has_tensor_cores = card.capability != 75 || name.find("RTX") != name.npos ||
                              name.ends_with("T4") || name.ends_with("T4G"),
          .has_time_limit = attribute(device, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT) != 0};
}

int64_t unused_bytes() {
  size_t free = 0;
  size_t total = 0;
  call("cuMemGetInfo", api().cuMemGetInfo, &free, &total);
  return static_cast<int64_t>(free);
}

// Zero unless the address is in pinned host memory.
unsigned long long pinned_buffer_at(const std::byte* address) {
  unsigned type = 0;
  unsigned long long buffer = 0;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_BUFFER_ID};
  std::array<void*, 2> values{&type, &buffer};
  const CUresult status =
      api().cuPointerGetAttributes(names.size(), names.data(), values.data(), address_of(address));
  return status == CUDA_SUCCESS && type == CU_MEMORYTYPE_HOST ? buffer + 1 : 0;
}

// One GPU's primary context, from its start until a reset.
class Gpu : public Device {
 public:
  Gpu(int index, const tow_device_info& info, const Hardware& hardware)
      : Device({.name = text("cuda:", index),
                .gpu = index,
                .most_kept_bytes = info.memory / 5 * 2,
                .single_to_double_speed = hardware.single_to_double_speed,
                .columns_in_pass = hardware.capability == 90 ? DeviceTraits{}.columns_in_pass : 2}),
        hardware_(hardware),
        true_capability_(capability_of(info)) {
    const CUdevice device = hardware.device;
    // Never released: the last release would free the memory of a host that relies on our start.
    check(api().cuDevicePrimaryCtxRetain(&context_, device), "its context");
    check(api().cuCtxGetId(context_, &context_id_), "its context");
    // Windows's driver, which WSL2 uses too, is the one without concurrent managed access.
    pages_ = attribute(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) == 0 &&
             attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) == 0;
    if (hardware.capability < 90) return;
    const Binding binding(*this);
    hardware_.cluster_blocks = kernels::prepare_clusters({nullptr, check});
    // Only this many are promised on every GPU that has clusters.
    if (pose() != nullptr) hardware_.cluster_blocks = std::min(hardware_.cluster_blocks, 8);
    // Code for an older GPU has neither clusters nor the wait that an overlapped launch needs.
    hardware_.overlaps_launches = hardware_.cluster_blocks > 0;
  }

  Blocking blocking(Type type, int64_t order, bool refined) const override {
    return blocking_for(hardware_, type, order, refined);
  }
  int64_t product_workspace(const ProductSize& size) const override {
    return emulation_workspace(hardware_, size);
  }
  int64_t triangle_workspace(Type type, int64_t order, int64_t columns, bool rough) const override {
    return cuda::triangle_workspace(hardware_, type, order, columns, rough);
  }
  int64_t stack_workspace(Type type, int64_t order, int64_t sides, int64_t count) const override {
    return cuda::stack_workspace(type, order, sides, count);
  }
  bool takes(const SmallTask& task) const override {
    if (task.work == SmallWork::judged_lu) return kernels::suits_registers(task);
    // So few of a larger one run at once that its sweeps leave the GPU idle.
    if (task.work == SmallWork::eigen && task.rows() > 96) return false;
    // With slow doubles, such a launch would outlast a display's time limit.
    if (small::lies_far(task) && hardware_.has_slow_doubles() && is_double(task.in[0].first.type))
      return false;
    return small::bytes_for(task) <= hardware_.shared_bytes;
  }

  bool alive() const noexcept override {
    if (!try_enter_driver()) return false;
    unsigned long long id = 0;
    const CUresult status = api().cuCtxGetId(context_, &id);
    leave_driver();
    // A lost GPU's handles should say that it is lost, and not that they are stale.
    return status == CUDA_SUCCESS ? id == context_id_ : note_if_lost(status);
  }

  void enter() override {
    check_not_lost();
    enter_driver();
    const CUresult status = api().cuCtxPushCurrent(context_);
    if (status != CUDA_SUCCESS) leave_driver();
    check(status, "cuCtxPushCurrent");
  }

  void leave() noexcept override {
    CUcontext popped = nullptr;
    api().cuCtxPopCurrent(&popped);
    leave_driver();
  }

  std::byte* allocate(int64_t bytes) override {
    if ((pages_ || pose() != nullptr) && bytes > bytes_left()) return nullptr;
    CUdeviceptr address = 0;
    const CUresult status =
        fault_point() ? CUDA_ERROR_OUT_OF_MEMORY : api().cuMemAlloc(&address, bytes);
    if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(status, "cuMemAlloc");
    allocated_ += bytes;
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  void free(std::byte* data, int64_t bytes) noexcept override {
    allocated_ -= bytes;
    api().cuMemFree(address_of(data));
  }

  int64_t free_bytes() override {
    constexpr int64_t for_libraries = 384 << 20;  // cuBLAS's handles, workspaces and kernels
    return std::max<int64_t>(bytes_left() - for_libraries, 0);
  }

  bool pin(Extent extent) override {
    if (fault_point()) return false;
    constexpr unsigned usual = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    CUresult status = api().cuMemHostRegister(extent.begin, extent.bytes(), usual);
    // Pages that are pinned for reading alone could no longer take an output.
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED &&
        !platform::is_writable(extent.begin)) {
      status = api().cuMemHostRegister(extent.begin, extent.bytes(),
                                       usual | CU_MEMHOSTREGISTER_READ_ONLY);
    }
    if (note_if_lost(status)) check_not_lost();
    return status == CUDA_SUCCESS;
  }

  void unpin(Extent extent) noexcept override { api().cuMemHostUnregister(extent.begin); }

  bool is_pinned(Extent extent) override {
    const unsigned long long buffer = pinned_buffer_at(extent.begin);
    return buffer != 0 && pinned_buffer_at(extent.end - 1) == buffer;
  }

  std::byte* mapped(Extent extent) override {
    return is_pinned(extent) ? address_for_kernels(extent.begin) : nullptr;
  }

  PreparedFormula prepare(const formula::Program& program, const Sweep& sweep) override {
    return prepare_formula(program, sweep, true_capability_);
  }

  std::shared_ptr<const Code> load(const std::string& image, const std::string& symbol,
                                   std::span<const int64_t> parameter_bytes) override {
    auto kernel = std::make_shared<const LoadedKernel>(image, symbol);
    kernel->check_parameters(parameter_bytes);
    return kernel;
  }

  void wait_for(void* stream) override {
    check_after(stream != nullptr ? api().cuStreamSynchronize(static_cast<CUstream>(stream))
                                  : api().cuCtxSynchronize(),
                "waiting for the caller's work");
  }

  std::unique_ptr<Queue> make_queue(Priority priority) override {
    int lowest = 0;
    int highest = 0;
    call("a stream", api().cuCtxGetStreamPriorityRange, &lowest, &highest);
    CUstream stream = nullptr;
    call("a stream", api().cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING,
         priority == Priority::bulk ? lowest : highest);
    return queue_on(OwnedStream(stream, api().cuStreamDestroy), hardware_);
  }

  std::unique_ptr<Event> make_event() override { return cuda::make_event(); }

 private:
  int64_t bytes_left() const {
    const int64_t unused = unused_bytes();
    return pose() != nullptr ? std::min(unused, pose()->memory - allocated_) : unused;
  }

  CUcontext context_ = nullptr;
  unsigned long long context_id_ = 0;
  Hardware hardware_;
  int true_capability_;  // whatever it poses as
  std::atomic<int64_t> allocated_ = 0;
  // Whether an allocation beyond the free memory succeeds, and then lies in the host's memory.
  bool pages_ = false;
};

}  // namespace

tow_device_info describe_gpu(int index) {
  const CUdevice device = device_at(index);
  tow_device_info info = TOW_DEVICE_INFO_INIT;
  info.multiprocessors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  info.capability_major = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  info.capability_minor = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  size_t bytes = 0;
  check(api().cuDeviceTotalMem(&bytes, device), "cuDeviceTotalMem");
  info.memory = static_cast<int64_t>(bytes);
  check(api().cuDeviceGetName(info.name, sizeof info.name, device), "cuDeviceGetName");
  // Code is compiled for the true capability.
  if (const Pose* const card = pose()) {
    info.multiprocessors = card->multiprocessors;
    info.memory = card->memory;
  }
  return info;
}

std::unique_ptr<Device> start_gpu(int index) {
  const tow_device_info info = describe_gpu(index);
  if (capability_of(info) < 70) {
    fail(TOW_ERROR_DEVICE, "cuda: cuda:", index, " (", info.name, ") has compute capability ",
         info.capability_major, ".", info.capability_minor, ", but Towline needs 7.0; use the CPU");
  }
  auto gpu = std::make_unique<Gpu>(index, info, hardware_of(device_at(index), info));
  close_driver_first_at_exit();
  return gpu;
}

}  // namespace towline::cuda
