#include "core/backend/cuda/api.hpp"

#include <algorithm>
#include <memory>
#include <mutex>

#include "core/backend/cuda/posed_launch.hpp"
#include "core/platform/exit.hpp"

namespace towline::cuda {
namespace {

// A compiler's machine code loads on every driver of its major release.
constexpr int oldest_release = CUDA_VERSION / 1000;
constexpr const char* install = oldest_release == 12
                                    ? "install NVIDIA's driver, version 525 or later"
                                    : "install NVIDIA's driver, version 580 or later";
constexpr const char* forked =
    "CUDA cannot be used after a fork of a process that had started it; start new processes "
    "afresh (in Python, with \"spawn\"), or fork before the first use of a GPU";

struct Startup : Api {
  std::string problem;

  void attempt() {
    const auto library = platform::Library::open(driver_file, problem);
    if (!library) {
      problem =
          text("the driver, ", driver_file, ", could not be loaded (", problem, "); ", install);
      return;
    }
    path = library.path();
    decltype(&cuDriverGetVersion) get_version = nullptr;
    decltype(&cuInit) init = nullptr;
    if (!library.find("cuDriverGetVersion", get_version) || !library.find("cuInit", init)) {
      problem = text(path, " is not a working driver; remove it from the path, or ", install);
      return;
    }
    get_version(&version);
    if (version > 0 && version < oldest_release * 1000) {
      problem =
          text("the driver ", path, " supports CUDA ", version / 1000, ".", version % 1000 / 10,
               ", but this build of Towline needs ", oldest_release, ".0; ", install,
               oldest_release == 12 ? "" : ", or a Towline that CUDA 12.9 built");
      return;
    }
    CUresult status = init(0);
    close_driver_first_at_exit();
    if (status == CUDA_SUCCESS) {
      const char* missing = nullptr;
      TOWLINE_DRIVER_FUNCTIONS(TOWLINE_FIND_FUNCTION);
      TOWLINE_LAUNCH_FUNCTIONS(TOWLINE_FIND_FUNCTION);
      if (missing != nullptr) {
        problem = text("the driver ", path, " lacks ", missing, "; ", install);
        return;
      }
      find_newer_functions(library);
      status = cuDeviceGetCount(&gpus);
    }
    if (status != CUDA_SUCCESS || gpus == 0) {
      problem = explain(status);
      return;
    }
    if (version < 13000 || has_volta()) newest_release = 12;
    kernels::use_driver(posed(*this));
  }

  void find_newer_functions(const platform::Library& library) {
    library.find("cuKernelGetParamInfo", cuKernelGetParamInfo);
    const char* missing = nullptr;
    TOWLINE_PARTITION_FUNCTIONS(TOWLINE_FIND_FUNCTION);
#define TOWLINE_FORGET(name) name = nullptr
    if (missing != nullptr) {
      TOWLINE_PARTITION_FUNCTIONS(TOWLINE_FORGET);
    }
  }

  // CUDA 13 has dropped it. A GPU that is older still is not used, and does not count.
  bool has_volta() const {
    for (int index = 0; index < gpus; ++index) {
      CUdevice device = 0;
      int major = 0;
      int minor = 0;
      cuDeviceGet(&device, index);
      cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
      cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
      if (major == 7 && minor < 5) return true;
    }
    return false;
  }

  std::string explain(CUresult status) const {
    switch (status) {
      case CUDA_SUCCESS:
      case CUDA_ERROR_NO_DEVICE:
        return "the driver finds no GPU; check CUDA_VISIBLE_DEVICES, and that the job or container "
               "was given one";
      case CUDA_ERROR_STUB_LIBRARY:
        return text(path, " is the toolkit's stub, not a driver; take its folder off the path");
      case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
      case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        return text(path, " does not match the kernel module; reboot if the driver was upgraded, ",
                    "or take a stale copy off the path");
      case CUDA_ERROR_NOT_INITIALIZED:
        return text("cuInit failed; the usual cause is that ", forked);
      default:
        return text("cuInit failed with status ", static_cast<int>(status), " in ", path,
                    "; see whether nvidia-smi works");
    }
  }
};

// Never destroyed, and initialised as constants: calls may come before and after main.
constinit std::atomic<const Startup*> startup{nullptr};
constinit std::atomic<int> generation_at_start{-1};
constinit std::atomic<int> fatal_status{0};
constinit platform::Turnstile until_exit;

struct Starting : std::mutex {};

[[noreturn]] void refuse_at_exit() {
  fail(TOW_ERROR_DEVICE, "cuda: the process is exiting, and the driver may be gone; use the CPU");
}

std::string describe(int status) {
  const char* words = nullptr;
  if (const Api* const started = started_driver()) {
    started->cuGetErrorString(static_cast<CUresult>(status), &words);
  }
  return text(words != nullptr ? words : "an unknown error", ", status ", status);
}

}  // namespace

const Api& start_driver() {
  if (platform::is_ending()) refuse_at_exit();
  if (startup == nullptr && !is_forked()) {
    generation_at_start = platform::fork_generation();
    const std::lock_guard<std::mutex> lock(lasting<Starting>());
    if (startup == nullptr) {
      auto fresh = std::make_unique<Startup>();
      fresh->attempt();
      startup = fresh.release();
    }
  }
  const Startup* const result = startup;
  if (result != nullptr && !result->problem.empty()) {
    fail(TOW_ERROR_DEVICE, "cuda: ", result->problem);
  }
  if (result == nullptr || is_forked()) fail(TOW_ERROR_DEVICE, "cuda: ", forked);
  if (until_exit.closed()) refuse_at_exit();
  return *result;
}

const Api& api() { return *startup; }

const Api* started_driver() {
  const Startup* const started = startup;
  return started != nullptr && started->problem.empty() ? started : nullptr;
}

bool is_forked() {
  const int generation = generation_at_start;
  return generation >= 0 && generation != platform::fork_generation();
}

bool try_enter_driver() noexcept {
  return !is_forked() && !platform::is_ending() && until_exit.enter() > 0;
}
void leave_driver() noexcept { until_exit.leave(); }

void enter_driver() {
  if (is_forked()) fail(TOW_ERROR_DEVICE, "cuda: ", forked);
  if (platform::is_ending() || until_exit.enter() == 0) refuse_at_exit();
}

void close_driver_first_at_exit() {
  const platform::ForkDelay delay;  // a child would find the lock of the exit handlers held
  platform::before_exit([] { until_exit.close(); });
}

bool note_if_lost(int status) noexcept {
  constexpr std::array fatal{CUDA_ERROR_ECC_UNCORRECTABLE,
                             CUDA_ERROR_NVLINK_UNCORRECTABLE,
                             CUDA_ERROR_CONTAINED,
                             CUDA_ERROR_ILLEGAL_ADDRESS,
                             CUDA_ERROR_LAUNCH_TIMEOUT,
                             CUDA_ERROR_ASSERT,
                             CUDA_ERROR_HARDWARE_STACK_ERROR,
                             CUDA_ERROR_ILLEGAL_INSTRUCTION,
                             CUDA_ERROR_MISALIGNED_ADDRESS,
                             CUDA_ERROR_INVALID_ADDRESS_SPACE,
                             CUDA_ERROR_INVALID_PC,
                             CUDA_ERROR_LAUNCH_FAILED,
                             CUDA_ERROR_TENSOR_MEMORY_LEAK,
                             CUDA_ERROR_EXTERNAL_DEVICE};
  if (std::ranges::count(fatal, status) == 0) return false;
  fatal_status = status;
  return true;
}

void check_not_lost() {
  if (fatal_status == 0) return;
  fail(TOW_ERROR_DEVICE_LOST, "cuda: the GPU was lost to this process when a kernel faulted (",
       describe(fatal_status), "); use the CPU, or start the program again");
}

void check(int status, const char* what) {
  if (status == CUDA_SUCCESS) return;
  note_if_lost(status);
  check_not_lost();
  switch (status) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      fail(TOW_ERROR_OUT_OF_MEMORY, "cuda: the GPU has no memory left for ", what,
           "; free some of it, or use another device");
    case CUDA_ERROR_DEINITIALIZED:
      refuse_at_exit();
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
      fail(TOW_ERROR_DEVICE, "cuda: this build of Towline has no code for this GPU; build it on ",
           "this machine, or with packaging/release; capability 7.0 needs CUDA 12.9's compiler");
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
      fail(TOW_ERROR_DEVICE, "cuda: the GPU was reset during the call; call again");
    default:
      fail(TOW_ERROR_DEVICE, "cuda: ", what, " failed (", describe(status), ")");
  }
}

void check_after(int status, const char* what) {
  check(status == CUDA_SUCCESS && fault_point() ? CUDA_ERROR_UNKNOWN : status, what);
}

}  // namespace towline::cuda
