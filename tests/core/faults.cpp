// Each allocation and device call of an operation fails in turn.
#include <functional>
#include <map>

#include "core/base/fault.hpp"
#include "tests/core/allocations.hpp"
#include "tests/core/entries.hpp"
#include "tests/support/driver.hpp"
#include "tests/support/factors.hpp"

namespace test {
namespace {

// Makes calls until one fails, and allocates nothing itself. x starts as a copy of b.
using Operation = std::function<tow_status()>;

class Sweep {
 public:
  Sweep(const System& system, tow_context context, Operation operation)
      : system_(system), context_(context), operation_(std::move(operation)) {}

  void fail_each_step(int64_t stride = 1) {
    Trial result = trial(0);
    REQUIRE(result.status == TOW_OK);
    int errors = 0;
    for (int64_t step = 1; step == 1 || result.struck; step += stride) {
      CAPTURE(step);
      result = trial(step);
      // What is made once and kept for good is no leak, so a leak must show twice.
      if (result.growth > 0) REQUIRE(trial(step).growth <= 0);
      errors += result.status < 0 ? 1 : 0;
    }
    CHECK(errors > 5);
  }

 private:
  struct Trial {
    tow_status status;
    bool struck;
    int64_t growth;
  };

  // A failure that the library can work around, as by freeing kept memory, ends in a right answer.
  Trial trial(int64_t step) {
    REQUIRE(ok(tow_release_memory(context_)));
    const int64_t in_use = describe(context_).memory_in_use;
    const int64_t before = live_allocations();
    assign(system_.x, system_.b);
    towline::steps_until_fault = step;
    const tow_status status = operation_();
    const bool struck = towline::steps_until_fault.exchange(0) <= 0;
    const bool x_is_kept = distance(system_.x, system_.b) == 0;
    // The next call gets the queues and the memory that the failure left.
    if (status < 0) assign(system_.x, system_.b);
    const tow_status next = status < 0 ? operation_() : status;
    tow_release_memory(context_);
    const int64_t growth = live_allocations() - before;

    INFO(tow_status_name(status) << ", then " << tow_status_name(next) << ": " << tow_last_error());
    const bool blames_the_fault = status == TOW_ERROR_OUT_OF_MEMORY || status == TOW_ERROR_DEVICE;
    REQUIRE((status == TOW_OK || (struck && blames_the_fault)));
    REQUIRE((status == TOW_OK || x_is_kept));
    REQUIRE((system_.a.bytes() == a_ && system_.b.bytes() == b_));
    REQUIRE(next == TOW_OK);
    REQUIRE(system_.error() < kErrorBound);
    REQUIRE(describe(context_).memory_in_use == in_use);
    return {status, struck, growth};
  }

  const System& system_;
  tow_context context_;
  Operation operation_;
  Bytes a_ = system_.a.bytes();
  Bytes b_ = system_.b.bytes();
};

constexpr towline::Tuning kFewParts{
    .panel = 16, .inner = 8, .look_ahead = 1, .workspace = 1, .slab = 24, .piece_bytes = 4000};

// b is also the output, which is the harder case.
void sweep_solve(const char* device, const System& system, tow_precision precision,
                 int64_t stride = 1) {
  CAPTURE(precision, system.a.strides[0]);
  const Context context(device, 0, 3);
  Call call;
  call.precision = precision;
  Sweep(system, context, [&] {
    return tow_solve(context, &system.a, &system.x, &system.x, &call);
  }).fail_each_step(stride);
}

void sweep_full_solve(const char* device, int64_t stride = 1) {
  const Tuned tuned(kFewParts);
  sweep_solve(device, System(TOW_FLOAT64, 40, 2, Layout::rows), TOW_PRECISION_FULL, stride);
}

void sweep_mixed_solve(const char* device, int64_t stride = 1) {
  const Tuned tuned(kFewParts);
  sweep_solve(device, System(TOW_COMPLEX128, 20), TOW_PRECISION_MIXED, stride);
}

// From allocating to releasing, with the matrix in `memory`.
void sweep_factorization(const char* device, tow_memory memory, int64_t stride = 1) {
  const Tuned tuned(kFewParts);
  const System system(TOW_COMPLEX64, 20);
  const Context context(device);
  const auto run = [&] {
    Owner<tow_buffer, tow_free> buffer;
    Factorization lu;
    tow_array a{};
    tow_status status = tow_allocate(context, TOW_COMPLEX64, 2, system.a.shape, TOW_ROW_MAJOR,
                                     memory, &buffer.handle, nullptr);
    if (status >= 0) status = tow_buffer_view(buffer, &a);
    if (status >= 0) status = tow_copy(context, &system.a, &a, nullptr);
    if (status >= 0) status = tow_factor(context, &a, &lu.handle, nullptr);
    if (status < 0) return status;
    return tow_factorization_solve(lu, TOW_NO_TRANSPOSE, &system.x, &system.x, nullptr);
  };
  CAPTURE(memory);
  Sweep(system, context, run).fail_each_step(stride);
}

// A stack does not promise to leave its output alone, so that is a separate array here.
void sweep_stack(const char* device) {
  const System system(TOW_FLOAT64, 6, 2);
  const Context context(device, 0, 1);
  std::array<double, 72> twice{};
  const tow_array a{twice.data(), TOW_FLOAT64, 3, 0, 0, 0, {2, 6, 6}, {288, 8, 48}};
  for (const int64_t start : {0, 36})
    assign(tow_matrix(&twice.at(start), TOW_FLOAT64, 6, 6, TOW_COLUMN_MAJOR), system.a);
  const Array solved(TOW_FLOAT64, 6, 2);
  const auto vectors = [](tow_array columns) {
    std::swap(columns.shape[0], columns.shape[1]);
    std::swap(columns.strides[0], columns.strides[1]);
    return columns;
  };
  const std::array sides{vectors(system.b), vectors(solved)};
  Sweep(system, context, [&] {
    const tow_status status = tow_solve(context, &a, &sides[0], &sides[1], nullptr);
    if (status == TOW_OK) assign(system.x, solved);
    return status;
  }).fail_each_step();
}

// An inverse, and then a solution from a Cholesky factor that goes out and comes back.
void sweep_factors(const char* device) {
  const Tuned tuned(kFewParts);
  const System system(TOW_FLOAT64, 26, 2, Layout::rows);
  fill_as(system.a, TOW_ASSUME_POSITIVE_DEFINITE);
  const Context context(device, 0, 1);
  const Array factor(TOW_FLOAT64, 26, 26, Layout::rows);
  Call call;
  call.triangle = TOW_TRIANGLE_LOWER;
  Sweep(system, context, [&] {
    Factorization made;
    tow_status status = tow_inv(context, &system.a, &factor, nullptr);
    if (status >= 0) status = tow_cholesky(context, &system.a, &factor, &call);
    if (status >= 0)
      status = tow_factorization_import(context, &factor, nullptr, &made.handle, &call);
    if (status < 0) return status;
    return tow_factorization_solve(made, TOW_NO_TRANSPOSE, &system.x, &system.x, nullptr);
  }).fail_each_step(3);
}

// TOWLINE_TEST_EVERY_FAULT leaves no step out, which takes minutes.
void sweep_compressed(const char* device, bool formula, tow_check check) {
  const Tuned tuned({.tile = 31});
  const System system(TOW_FLOAT32, 70);
  fill_smooth(system.a);
  const Entries a(system.a, formula);
  const Context context(device, 0, 1);
  const CompressedCall call(2e-5, check);
  std::vector<char> saved(kMiB);
  CAPTURE(device, formula, check);
  Sweep(system, context, [&] {
    Factorization made;
    Factorization loaded;
    int64_t bytes = 0;
    tow_status status = tow_operator_factor(context, a, &made.handle, &call);
    if (status >= 0) status = tow_factorization_save(made, saved.data(), kMiB, &bytes, nullptr);
    if (status >= 0)
      status = tow_factorization_load(context, saved.data(), bytes, &loaded.handle, nullptr);
    if (status < 0) return status;
    return tow_factorization_solve(formula ? loaded : made, TOW_NO_TRANSPOSE, &system.x, &system.x,
                                   nullptr);
  }).fail_each_step(std::getenv("TOWLINE_TEST_EVERY_FAULT") != nullptr ? 1 : 23);
}

TEST_CASE("a step of a compressed factorization's life may fail (CPU)", "[compressed]") {
  sweep_compressed("cpu", true, TOW_CHECK_FULL);
  sweep_compressed("cpu", false, TOW_CHECK_SAMPLED);
}

TEST_CASE("a step of a compressed factorization's life may fail (simulated GPU)", "[compressed]") {
  const CheckedSimulation simulation;
  sweep_compressed("cuda", GENERATE(false, true), TOW_CHECK_FULL);
}

TEST_CASE("a step of an inverse or a Cholesky factor may fail (CPU and simulated GPU)",
          "[factors]") {
  sweep_factors("cpu");
  const CheckedSimulation simulation;
  sweep_factors("cuda");
}

TEST_CASE("each step of solving a stack may fail (CPU and simulated GPU)") {
  sweep_stack("cpu");
  const CheckedSimulation simulation;
  sweep_stack("cuda");
}

TEST_CASE("each step of a solve may fail (CPU)") {
  sweep_full_solve("cpu");
  sweep_mixed_solve("cpu");
  sweep_factorization("cpu", TOW_MEMORY_PINNED);
}

TEST_CASE("each step of a solve on several threads may fail (CPU)") {
  sweep_solve("cpu", System(TOW_FLOAT64, 370), TOW_PRECISION_FULL);
}

TEST_CASE("each step of a solve may fail (simulated GPU)") {
  const CheckedSimulation simulation(GENERATE(Schedule::late, Schedule::prompt));
  sweep_full_solve("cuda");
  sweep_mixed_solve("cuda");
}

TEST_CASE("each step of a factorization's life may fail (simulated GPU)") {
  const CheckedSimulation simulation;
  sweep_factorization("cuda", GENERATE(as<int32_t>(), TOW_MEMORY_PINNED, TOW_MEMORY_DEVICE));
}

TEST_CASE("a step may fail while several threads upload, and auto goes on (simulated GPU)") {
  const CheckedSimulation simulation(Schedule::shuffled);
  const Tuned tuned({.panel = 260, .inner = 260, .slab = 200, .piece_bytes = 100'000});
  const System system(TOW_FLOAT64, 520, 1, Layout::rows);
  sweep_solve("cuda", system, TOW_PRECISION_FULL, 13);
  std::map<std::string, int> devices;
  for (const int64_t step : {30, 60, 90, 120, 150}) {
    const Call call;
    assign(system.x, system.b);
    towline::steps_until_fault = step;
    const tow_status status = tow_solve(nullptr, &system.a, &system.x, &system.x, &call);
    towline::steps_until_fault = 0;
    if (status == TOW_ERROR_OUT_OF_MEMORY) continue;  // the host's
    CHECK((status == TOW_OK && system.error() < kErrorBound));
    ++devices[call.result.device];
  }
  CHECK(devices["cpu"] > 0);
}

TEST_ON_GPU("each step of a panel that cuSOLVER factors may fail", "") {
  const Tuned tuned({.panel = 16, .inner = 16, .panel_path = towline::PanelPath::vendor});
  sweep_solve(device, System(TOW_FLOAT64, 24), TOW_PRECISION_FULL);
}

TEST_ON_GPU("each step of a solve, and of a factorization's life, may fail", "[alone]") {
  const auto sweep = [&](int64_t stride) {
    sweep_full_solve(device, stride);
    sweep_mixed_solve(device, stride);
    sweep_factorization(device, TOW_MEMORY_DEVICE, stride);
  };
  cu::use_primary_context();
  sweep(5);  // loads the kernels, which stay
  const int64_t before = cu::free_memory();
  sweep(1);
  CHECK(before - cu::free_memory() < 8 * kMiB);
}

}  // namespace
}  // namespace test
