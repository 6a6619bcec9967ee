// A GPU that is reset, lost or full, and a host that is out of memory.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <thread>
#include <utility>

#include "tests/process/scenario.hpp"
#include "tests/support/driver.hpp"

// From the host program's own copy of the CUDA runtime, where the build has one.
extern "C" int cudaFree(void* data);
extern "C" int cudaDeviceReset();

namespace test {
namespace {

void survive(const char* device, void (*reset)()) {
  const System system = large_system();
  // Large enough that the GPU is divided between a panel and an update.
  const SparseSystem divided(TOW_FLOAT32, 8200);
  const Context context(device);
  for (int round = 0; round < 2; ++round) {
    const Factorization lu(system.a, device, context);
    const Buffer on_gpu(TOW_MEMORY_DEVICE, system.b, TOW_ROW_MAJOR, context);
    const Buffer pinned(TOW_MEMORY_PINNED, system.a);
    EXPECT(tow_pin(context, &system.a, nullptr) == TOW_OK);
    EXPECT(system.solves_on(device, context));
    EXPECT(divided.solve(divided.a, nullptr, context) >= TOW_OK && divided.is_solved());

    reset();

    tow_array view{};
    EXPECT(lu.solve(system) == TOW_ERROR_HANDLE && error_says("reset"));
    EXPECT(tow_buffer_view(on_gpu, &view) == TOW_ERROR_HANDLE);
    EXPECT(distance(pinned.view, system.a) == 0);
    EXPECT(system.solves_on(device, context));
    assign(system.x, system.b);
    EXPECT(tow_solve(context, &pinned.view, &system.b, &system.x, nullptr) == TOW_OK);
    EXPECT(system.error() < kErrorBound);

    // New memory may have the old addresses, and releasing the old handles must leave it alone.
    const Factorization new_lu(system.a, device, context);
    EXPECT(lu.solve(system) == TOW_ERROR_HANDLE);
    EXPECT(tow_factorization_release(lu) == TOW_OK && tow_free(on_gpu) == TOW_OK);
    EXPECT(tow_free(pinned) == TOW_OK && tow_unpin(&system.a) == TOW_OK);
    EXPECT(tow_release_memory(context) == TOW_OK);
    EXPECT(new_lu.solves(system));
  }
  EXPECT(describe(context).memory_in_use == 0);
  EXPECT(system.solves_on(device));
  reset();  // as many programs do just before they exit
}

void driver_reset(const char* device) {
  survive(device, [] { cu::reset_primary(0); });
}

void runtime_reset([[maybe_unused]] const char* device) {
#ifdef WITH_CUDA_RUNTIME
  survive(device, [] { EXPECT(cudaFree(nullptr) == 0 && cudaDeviceReset() == 0); });
#else
  throw std::runtime_error("this build has no CUDA runtime");
#endif
}

void lose_gpu() {
  cu::use_primary_context();
  cu::launch_trap();
  EXPECT(cu::synchronize.status() != 0);
}

void expect_fallback(const System& system, tow_status error) {
  const Call call;
  assign(system.x, system.b);
  EXPECT(system.solve(&call) == TOW_OK && call.ran_on("cpu") && system.error() < kErrorBound);
  EXPECT(std::string(call.result.reason).find(error == TOW_ERROR_DEVICE_LOST ? "lost" : "memory") !=
         std::string::npos);
  const Call on_gpu("cuda");
  EXPECT(system.solve(&on_gpu) == error);
}

void lost_gpu(const char* device) {
  const System system = large_system();
  const Factorization lu(system.a, device);
  const Buffer on_gpu(TOW_MEMORY_DEVICE, system.b);
  const Buffer pinned(TOW_MEMORY_PINNED, system.b);
  lose_gpu();
  expect_fallback(system, TOW_ERROR_DEVICE_LOST);
  EXPECT(lu.solve(system) == TOW_ERROR_DEVICE_LOST);
  EXPECT(tow_copy(nullptr, &on_gpu.view, &system.x, nullptr) == TOW_ERROR_DEVICE_LOST);
  EXPECT(tow_copy(nullptr, &pinned.view, &system.x, nullptr) == TOW_OK);
  EXPECT(distance(Buffer(TOW_MEMORY_PINNED, system.x).view, system.b) == 0);
  EXPECT(tow_factorization_release(lu) == TOW_OK && tow_free(on_gpu) == TOW_OK);
  EXPECT(tow_free(pinned) == TOW_OK && tow_release_memory(nullptr) == TOW_OK);
  EXPECT(System().solves_on("cpu"));
}

void gpu_lost_before_first_call(const char* /*device*/) {
  lose_gpu();
  expect_fallback(large_system(), TOW_ERROR_DEVICE_LOST);
}

void gpu_lost_during_call(const char* device) {
  const System system(TOW_FLOAT64, 1500);
  EXPECT(system.solves_on(device));
  const Array x(TOW_FLOAT64, 1500, kVector);
  assign(x, system.b);
  bool lost = false;
  Call call;
  call.progress_data = &lost;
  call.progress = [](double fraction, void* flag) {
    // The pause makes a report fall due while the GPU is at work.
    if (fraction == 0) std::this_thread::sleep_for(std::chrono::milliseconds(40));
    if (fraction > 0 && fraction < 1 && !std::exchange(*static_cast<bool*>(flag), true)) lose_gpu();
    return 0;
  };
  EXPECT(tow_solve(nullptr, &system.a, &x, &x, &call) == TOW_OK);
  EXPECT(lost && call.ran_on("cpu"));
  EXPECT(backward_error(system.a, system.b, x) < kErrorBound);
}

// Takes all the memory that the GPU has left.
std::vector<void*> fill_gpu() {
  cu::use_primary_context();
  std::vector<void*> blocks;
  for (int64_t size = int64_t{1} << 36; size >= kMiB; size /= 2) {
    for (void* block = nullptr; cu::allocate.status(&block, size) == 0;) blocks.push_back(block);
  }
  return blocks;
}

void full_gpu(const char* device) {
  // First while Towline has nothing on the GPU, then with its queues and kernels in place.
  for (const int64_t n : {1000, 2000}) {
    const System system(TOW_FLOAT64, n);
    const std::vector<void*> blocks = fill_gpu();
    expect_fallback(system, TOW_ERROR_OUT_OF_MEMORY);
    for (void* block : blocks) cu::release(block);
    EXPECT(system.solves_on(device));
    EXPECT(tow_release_memory(nullptr) == TOW_OK);
  }
}

void kept_memory_gives_way(const char* device) {
  const Context keeper(device);
  const Context other(device);
  const auto allocate_and_free = [](tow_context context, int64_t mebibytes) {
    const Buffer buffer(TOW_MEMORY_DEVICE, TOW_FLOAT64, {mebibytes * kMiB / 8}, TOW_ROW_MAJOR,
                        context);
  };
  EXPECT(System().solves_on(device, other));
  allocate_and_free(keeper, 256);
  EXPECT(describe(keeper).memory_kept >= 256 * kMiB);
  fill_gpu();
  allocate_and_free(other, 200);
  EXPECT(describe(keeper).memory_kept == 0);
}

void host_out_of_memory(const char* /*device*/) {
  const System system(TOW_COMPLEX128, 1500);
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit original{};
  EXPECT(getrlimit(RLIMIT_AS, &original) == 0);
  // As under a batch system's `ulimit -v`, with ever more room until the call succeeds.
  const Call call("cpu");
  int failures = 0;
  for (int64_t room = 2 * kMiB; failures < 500; room += 7 * kMiB, ++failures) {
    const rlimit limit{static_cast<rlim_t>(pages * getpagesize() + room), original.rlim_max};
    EXPECT(setrlimit(RLIMIT_AS, &limit) == 0);
    const tow_status status = system.solve(&call);
    if (status == TOW_OK) break;
    EXPECT(status == TOW_ERROR_OUT_OF_MEMORY);
  }
  EXPECT(setrlimit(RLIMIT_AS, &original) == 0);
  EXPECT(failures > 0 && system.error() < kErrorBound);
}

}  // namespace

Scenarios fault_scenarios() {
  return {{"driver_reset", driver_reset},
          {"runtime_reset", runtime_reset},
          {"lost_gpu", lost_gpu},
          {"gpu_lost_before_first_call", gpu_lost_before_first_call},
          {"gpu_lost_during_call", gpu_lost_during_call},
          {"full_gpu", full_gpu},
          {"kept_memory_gives_way", kept_memory_gives_way},
          {"host_out_of_memory", host_out_of_memory}};
}

}  // namespace test
