// What a first call, which loads libraries and starts threads, must leave as it was.
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <filesystem>

#include "tests/process/scenario.hpp"
#include "tests/support/driver.hpp"

// The caller's own BLAS and LAPACK, under their usual names and under those of SciPy's copy.
#define FORBID(name) \
  extern "C" void name() { EXPECT(!"no call of " #name); }
#define FORBID_BOTH(name) FORBID(name) FORBID(scipy_##name)
FORBID_BOTH(zgetrf_)
FORBID_BOTH(zgetrs_)
FORBID_BOTH(zgemm_)
FORBID_BOTH(ztrsm_)
FORBID_BOTH(zlaswp_)
FORBID_BOTH(xerbla_)

namespace test {
namespace {

void own_blas(const char* device) {
  EXPECT(dlsym(RTLD_DEFAULT, "zgetrf_") != nullptr);
  EXPECT(System(TOW_COMPLEX128).solves_on(device));
  EXPECT(System(TOW_COMPLEX128, 600, 9).solves_on(device));
  EXPECT(dlsym(RTLD_DEFAULT, "dgetrf_") == nullptr);
  EXPECT(dlsym(RTLD_DEFAULT, "scipy_dgetrf_") == nullptr);
}

void traps(const char* device) {
  const System large = large_system();
  const System singular;
  fill(singular.a, {1, 2, 2, 4});
  const System not_finite;
  set(not_finite.a, 0, 0, std::numeric_limits<double>::signaling_NaN());
  const System beyond_single;
  fill(beyond_single.a, {2e200, 1e200, 0, 4e200});

  constexpr int trapped = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(trapped);
  Call call(device);
  for (const tow_precision precision : {TOW_PRECISION_FULL, TOW_PRECISION_MIXED}) {
    call.precision = precision;
    EXPECT(large.solve(&call) == TOW_OK && large.error() < kErrorBound);
    EXPECT(beyond_single.solve(&call) == TOW_OK && beyond_single.error() < kErrorBound);
    EXPECT(singular.solve(&call) == TOW_ERROR_SINGULAR);
    EXPECT(not_finite.solve(&call) == TOW_ERROR_NOT_FINITE);
  }
  EXPECT(Factorization(large.a, device).solves(large));
  EXPECT(fegetexcept() == trapped);
}

void small_stack(const char* device) {
  run_on_stack_of(size_t{256} << 10, [&] {
    for (const tow_dtype dtype : kFloatingTypes) {
      const System system(dtype, 1000, dtype == TOW_FLOAT64 ? 1 : 4);
      EXPECT(system.solves_on(device));
      Call call(device);
      call.precision = TOW_PRECISION_MIXED;
      Factorization lu;
      EXPECT(tow_factor(nullptr, &system.a, &lu.handle, &call) == TOW_OK);
      EXPECT(lu.solves(system, TOW_CONJUGATE_TRANSPOSE));
    }
  });
}

// Signal handlers and mask, the cores allowed, the environment and the working folder.
std::string process_state() {
  std::string state = std::filesystem::current_path();
  sigset_t blocked;
  pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    state += ' ' + std::to_string(reinterpret_cast<uintptr_t>(action.sa_handler));
    state += sigismember(&blocked, signal) == 1 ? " blocked" : "";
  }
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  state += ' ' + std::to_string(CPU_COUNT(&cores));
  for (char** variable = environ; *variable != nullptr; ++variable) {
    // NVIDIA's driver and libraries keep a few settings of their own there.
    if (!std::string(*variable).starts_with("CUDA_")) state += *variable;
  }
  return state;
}

void same_process_state(const char* device) {
  const std::string before = process_state();
  EXPECT(large_system().solves_on(device));
  EXPECT(process_state() == before);
}

int64_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

void bounded_threads(const char* /*device*/) {
  failures_among_threads(1, [](int) { return true; });  // a sanitizer starts its own thread here
  usleep(50'000);  // the kernel lists a thread for a moment after it is joined
  const int64_t before = thread_count();
  EXPECT(before <= 2);
  EXPECT(large_system().solves_on("cpu", Context("cpu", 0, 1)));
  EXPECT(thread_count() == before);
  EXPECT(large_system().solves_on("cpu", Context("cpu", 0, 3)));
  EXPECT(thread_count() <= before + 2);
}

void work_that_needs_no_gpu() {
  const System system(TOW_FLOAT64, 200);
  EXPECT(kind_of(system.a.data) == TOW_MEMORY_HOST);
  EXPECT(system.solve() == TOW_OK);
  EXPECT(Factorization(system.a, nullptr).solves(system));
  EXPECT(large_system().solves_on("cpu"));
  const Context context("cuda");
  EXPECT(describe(context).memory_kept == 0);
  EXPECT(kind_of(Buffer(TOW_MEMORY_HOST, system.a).view.data) == TOW_MEMORY_HOST);
  EXPECT(tow_release_memory(context) == TOW_OK);
}

void driver_stays_unloaded(const char* /*device*/) {
  work_that_needs_no_gpu();
  EXPECT(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) == nullptr);
}

void driver_stays_unstarted(const char* /*device*/) {
  int count = 0;
  EXPECT(cu::device_count.status(&count) == cu::kNotInitialized);
  work_that_needs_no_gpu();
  EXPECT(cu::device_count.status(&count) == cu::kNotInitialized);
}

void listing_starts_no_gpu(const char* /*device*/) {
  tow_device_info info = TOW_DEVICE_INFO_INIT;
  EXPECT(tow_device_count() > 0 && tow_device_describe(0, &info) == TOW_OK);
  work_that_needs_no_gpu();
  unsigned flags = 0;
  int active = 1;
  cu::primary_state(0, &flags, &active);
  EXPECT(active == 0);
}

void first_calls_at_once(const char* device) {
  EXPECT(failures_among_threads(16, [&](int thread) {
           return System(kFloatingTypes[thread % 4], 300).solves_on(device);
         }) == 0);
}

void many_threads(const char* device) {
  EXPECT(failures_among_threads(
             200, [&](int) { return System(TOW_FLOAT64, 120).solves_on(device); }) == 0);
}

}  // namespace

Scenarios guest_scenarios() {
  return {{"own_blas", own_blas},
          {"traps", traps},
          {"small_stack", small_stack},
          {"same_process_state", same_process_state},
          {"bounded_threads", bounded_threads},
          {"driver_stays_unloaded", driver_stays_unloaded},
          {"driver_stays_unstarted", driver_stays_unstarted},
          {"listing_starts_no_gpu", listing_starts_no_gpu},
          {"first_calls_at_once", first_calls_at_once},
          {"many_threads", many_threads}};
}

}  // namespace test
