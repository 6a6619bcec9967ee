// No silent wrong answer.
#include <cmath>
#include <limits>

#include "tests/support/cases.hpp"

namespace test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Solves with b as the output, and checks that an error leaves it as it was.
tow_status solve_in_place(const System& system, const Call& call) {
  const Bytes before = system.b.bytes();
  const tow_status status = tow_solve(nullptr, &system.a, &system.b, &system.b, &call);
  CHECK(call.result.status == status);
  if (status < 0) CHECK((system.b.bytes() == before));
  return status;
}

TEST_ON_EACH_DEVICE("a singular matrix is an error that names the column", "[checks]") {
  const System system(each_type());
  fill(system.a, {1, 2, 2, 4});
  Call call(device);
  call.index_base = GENERATE(0, 1);
  call.check = GENERATE(as<int32_t>(), TOW_CHECK_FULL, TOW_CHECK_NONE);
  call.precision = each_precision();
  CHECK(gives(solve_in_place(system, call), TOW_ERROR_SINGULAR,
              {"solve: a is singular: the pivot in column " + std::to_string(1 + call.index_base) +
               " is zero"}));
  CHECK(call.ran_on(device));
}

TEST_ON_EACH_DEVICE("a zero column is named in either storage order", "[checks]") {
  const System system(TOW_FLOAT64, 300, 1, each_order());
  for (int64_t i = 0; i < 300; ++i) set(system.a, i, 277, 0);
  Call call(device);
  call.flags = each_permission();
  CAPTURE(system.a.strides[0], call.flags);
  CHECK(gives(solve_in_place(system, call), TOW_ERROR_SINGULAR, {"column 277 "}));
}

TEST_ON_EACH_DEVICE("a nearly singular matrix fails or warns, whatever b is", "[checks]") {
  const System system(each_type(), 3, kVector, each_order());
  fill(system.a, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  if (GENERATE(false, true)) fill(system.b, {6, 15, 24});
  Call call(device);
  call.precision = each_precision();
  CAPTURE(system.a.dtype, system.a.strides[0], call.precision);
  const tow_status status = solve_in_place(system, call);
  CAPTURE(status, call.result.rcond);
  CHECK((status == TOW_ERROR_SINGULAR || status == TOW_WARNING_ILL_CONDITIONED));
}

TEST_ON_EACH_DEVICE("ill conditioning warns with a valid x, unless checks are off", "[checks]") {
  const System system;
  const double tiny = epsilon(TOW_FLOAT64);
  fill(system.a, {1, 1, 1, 1 + tiny});
  fill(system.b, {1, 1 + tiny});
  Call call(device);
  CHECK(gives(system.solve(&call), TOW_WARNING_ILL_CONDITIONED, {"solve: ", "rcond"}));
  CHECK(call.result.status == TOW_WARNING_ILL_CONDITIONED);
  CHECK(call.result.rcond < tiny);
  CHECK(system.error() < kErrorBound);
  call.check = TOW_CHECK_NONE;
  CHECK(ok(system.solve(&call)));
  CHECK(std::isnan(call.result.rcond));
}

TEST_ON_EACH_DEVICE("pivot growth gives a warning or a small residual", "[checks]") {
  // Wilkinson's matrix is well conditioned, yet its last column doubles at each step.
  const int64_t n = GENERATE(12, 20, 30, 60, 100);
  const System system(GENERATE(as<int32_t>(), TOW_FLOAT32, TOW_COMPLEX128), n, 2, each_order());
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < n; ++i) set(system.a, i, j, i == j || j == n - 1 ? 1 : i > j ? -1 : 0);
  }
  Call call(device);
  call.precision = each_precision();
  const tow_status status = system.solve(&call);
  CAPTURE(n, system.a.dtype, call.precision, status, system.error());
  CHECK((status > 0 || (status == TOW_OK && system.error() < kErrorBound)));
}

TEST_ON_EACH_DEVICE("a NaN or an infinity is an error that names its place", "[checks]") {
  const tow_dtype dtype = each_type();
  const System system(dtype, 70, 5, GENERATE(Layout::columns, Layout::rows, Layout::reversed));
  const double bad = GENERATE(as<double>(), kNaN, -kInfinity);
  const bool in_a = GENERATE(true, false);
  set(in_a ? system.a : system.b, 68, 3, is_complex(dtype) ? Number(0, bad) : bad);
  Call call(device);
  call.index_base = std::isnan(bad) ? 0 : 1;
  call.precision = each_precision();
  CAPTURE(dtype, system.a.strides[0], call.precision);
  CHECK(gives(solve_in_place(system, call), TOW_ERROR_NOT_FINITE,
              {in_a ? "solve: a holds a NaN or an infinity" : "solve: b holds a NaN or an infinity",
               call.index_base == 0 ? "row 68, column 3" : "row 69, column 4"}));
}

TEST_ON_EACH_DEVICE("with checks off a NaN passes through, and nothing hangs", "[checks]") {
  const System system(TOW_FLOAT64, 150);
  set(system.a, 20, 30, kNaN);
  fill_random(system.x, 3);
  Call call(device);
  call.check = TOW_CHECK_NONE;
  call.precision = each_precision();
  CHECK(ok(system.solve(&call)));
  CHECK(std::isnan(distance(system.x, system.b)));
}

TEST_ON_EACH_DEVICE("a solution that overflows is an error", "[checks]") {
  const System system;
  fill(system.a, {2e-200, 1e-200, 0, 4e-200});
  fill(system.b, {4e200, 8e200});
  Call call(device);
  call.precision = each_precision();
  CHECK(gives(solve_in_place(system, call), TOW_ERROR_OVERFLOW, {"solve: "}));
}

TEST_ON_EACH_DEVICE("a solution that underflows gives a warning", "[checks]") {
  const System system;
  fill(system.a, {2e200, 1e200, 0, 4e200});
  fill(system.b, {4e-200, 8e-200});
  Call call(device);
  call.precision = each_precision();
  CHECK(gives(system.solve(&call), TOW_WARNING_INACCURATE, {"solve: "}));
}

TEST_ON_EACH_DEVICE("very large and very small systems are solved cleanly", "[checks]") {
  const double scale = GENERATE(1e-290, 1e-150, 1e150, 1e290);
  const System system(GENERATE(as<int32_t>(), TOW_FLOAT64, TOW_COMPLEX128));
  fill(system.a, {2 * scale, scale, 0, 4 * scale});
  fill(system.b, {4 * scale, 8 * scale});
  Call call(device);
  call.precision = each_precision();
  CAPTURE(scale, system.a.dtype, call.precision);
  CHECK(ok(system.solve(&call)));
  CHECK(near(system.x, {1, 2}));
}

TEST_ON_EACH_DEVICE("a zero b gives a zero x and no warning", "[checks]") {
  const System system;
  fill(system.b, {0, 0});
  Call call(device);
  call.precision = each_precision();
  CHECK(ok(system.solve(&call)));
  CHECK(near(system.x, {0, 0}));
}

TEST_ON_EACH_DEVICE("refinement that stalls gives way to full precision", "[checks]") {
  // Two columns differ by less than single precision can tell.
  const System system(TOW_FLOAT64, 200);
  for (int64_t i = 0; i < 200; ++i) {
    set(system.a, i, 9, get(system.a, i, 8) + 1e-10 * get(system.a, i, 9));
  }
  Call call(device);
  call.precision = TOW_PRECISION_MIXED;
  REQUIRE(ok(system.solve(&call)));
  CHECK(system.error() < kErrorBound);
  CHECK(std::string(call.result.method) == "lu");
  CHECK_THAT(call.result.reason, Catch::Contains("refinement"));
}

}  // namespace
}  // namespace test
