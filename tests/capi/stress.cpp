// Many threads make many small calls of every kind, and memory stays flat.
#include "tests/support/cases.hpp"
#include "tests/support/driver.hpp"

// A sanitizer holds on to freed memory, so under one its own count is the only true one.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" __attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes();

namespace test {
namespace {

// One thread's problem, and the round of calls that it repeats.
class Caller {
 public:
  static constexpr int kCallsInRound = 25;

  Caller(int thread, const char* device, tow_context context)
      : device_(device),
        context_(context),
        memory_(device == std::string_view("cpu") ? TOW_MEMORY_HOST : TOW_MEMORY_DEVICE),
        system_(kFloatingTypes[thread % 4], 3 + 2 * thread, 1 + thread % 3,
                kLayouts[thread % kLayouts.size()], thread),
        singular_(system_.a.dtype) {
    fill(singular_.a, {1, 2, 2, 4});
  }

  // Returns the name of the first step that went wrong, or null.
  const char* round(uint64_t seed) const {
    const auto& [a, b, x] = system_;
    fill_random(b, seed);
    Call call(device_);
    if (!system_.solves_on(device_, context_)) return "solve";
    call.precision = seed % 8 == 0 ? TOW_PRECISION_MIXED : TOW_PRECISION_AUTO;
    assign(x, b);
    if (tow_solve(context_, &a, &x, &x, &call) != TOW_OK || !right()) return "solve in place";
    if (singular_.solve(&call, context_) != TOW_ERROR_SINGULAR) return "singular solve";

    const Factorization lu(a, device_, context_);              // 2 calls, with the release
    const Buffer buffer(memory_, b, TOW_ROW_MAJOR, context_);  // 4, with the view, copy and free
    for (const tow_transpose op : {TOW_NO_TRANSPOSE, TOW_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE}) {
      fill_random(b, ++seed);
      if (!lu.solves(system_, op)) return "factorization's solve";
      fill_random(b, ++seed);
      if (!copy(b, buffer.view) || !copy(buffer.view, x) || distance(x, b) != 0) return "copy";
      if (tow_factorization_solve(lu, op, &buffer.view, &buffer.view, nullptr) != TOW_OK ||
          !copy(buffer.view, x) || !right(op)) {
        return "factorization's solve in a buffer";
      }
    }
    double rcond = 0;
    const tow_array view = tow_scalar(&rcond, TOW_FLOAT64);
    const tow_status status = tow_factorization_rcond(lu, &view, nullptr);
    return status == TOW_OK && rcond > 1e-2 && rcond <= 1 ? nullptr : "rcond";
  }

 private:
  bool right(tow_transpose op = TOW_NO_TRANSPOSE) const { return system_.error(op) < kErrorBound; }
  bool copy(const tow_array& from, const tow_array& to) const {
    return tow_copy(context_, &from, &to, nullptr) == TOW_OK;
  }

  const char* device_;
  tow_context context_;
  tow_memory memory_;
  System system_;
  System singular_;
};

int64_t host_memory_in_use() {
  if (__sanitizer_get_current_allocated_bytes != nullptr) {
    return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
  }
  trim_heap();
  return resident_bytes();
}

// Only differences mean anything.
struct Usage {
  explicit Usage(bool on_gpu) {
    if (!on_gpu) return;
    cu::use_primary_context();
    gpu = -cu::free_memory();
  }
  int64_t host = host_memory_in_use();
  int64_t gpu = 0;
};

TEST_ON_EACH_DEVICE("16 threads make 100000 mixed calls in flat memory", "[alone]") {
  constexpr int threads = 16;
  const bool on_gpu = device != std::string_view("cpu");
  const int rounds = 100'000 / threads / Caller::kCallsInRound;
  const Context context(device);

  // Taken while every thread stands still: once the pools are warm, and at the end.
  std::vector<Usage> with_pools;
  std::vector<Usage> without_pools;
  Barrier pause(threads);
  std::vector<std::string> failures(threads);
  failures_among_threads(threads, [&](int thread) {
    const Caller caller(thread, device, context);
    for (int round = 1; round <= rounds; ++round) {
      try {
        const char* const step = failures[thread].empty() ? caller.round(round) : nullptr;
        if (step != nullptr) failures[thread] = std::string(step) + "; " + tow_last_error();
      } catch (const std::exception& error) {
        failures[thread] = error.what();
      }
      if (round != rounds / 5 && round != rounds) continue;
      pause.arrive_and_wait();
      if (thread == 0) {
        with_pools.emplace_back(on_gpu);
        tow_release_memory(context);
        without_pools.emplace_back(on_gpu);
      }
      pause.arrive_and_wait();
    }
    return true;
  });

  CHECK(failures == std::vector<std::string>(threads));
  CHECK(describe(context).memory_in_use == 0);
  // How many staging pieces and queues the pools hold depends on how the threads happened to meet.
  CHECK(with_pools.at(1).host - with_pools.at(0).host < 48 * kMiB);
  CHECK(with_pools.at(1).gpu - with_pools.at(0).gpu < 48 * kMiB);
  CHECK(without_pools.at(1).host - without_pools.at(0).host < 8 * kMiB);
  CHECK(without_pools.at(1).gpu - without_pools.at(0).gpu < 8 * kMiB);
}

}  // namespace
}  // namespace test
