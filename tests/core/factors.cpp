// The operations on factors, cut into uneven parts, on a GPU whose queues run late.
#include "tests/support/factors.hpp"

#include "tests/core/common.hpp"

namespace test {
namespace {

TEST_ON_BOTH_GPUS("triangles travel in strips, in any layout", "[factors]") {
  const Tuned tuned(kSmallParts);
  const Layout layout = each_layout();
  const tow_triangle triangle = each_triangle();
  check_cholesky(device, TOW_COMPLEX128, 53, layout, Layout::rows, triangle);
  check_cholesky(device, TOW_FLOAT32, 53, Layout::columns, layout, triangle);
  check_triangular(device, TOW_COMPLEX64, 40, layout, triangle);
  check_round_trip(device, TOW_COMPLEX128, 40, layout, TOW_ASSUME_POSITIVE_DEFINITE, triangle);
  check_round_trip(device, TOW_COMPLEX64, 40, layout, TOW_ASSUME_HERMITIAN, triangle);
}

TEST_ON_BOTH_GPUS("tall and wide matrices are factored panel by panel", "[factors]") {
  const Tuned tuned(kSmallParts);
  const Layout layout = each_order();
  check_lu_factor(device, TOW_FLOAT64, 101, 75, layout);
  check_lu_factor(device, TOW_COMPLEX64, 75, 101, layout);
}

TEST_CASE("stacks and device arrays keep the back end's contract (simulated GPU)", "[factors]") {
  const CheckedSimulation simulation(each_schedule());
  for (const Layout layout : kLayouts) check_stack("cuda", TOW_COMPLEX64, 34, layout);
  check_cholesky_on_device("cuda", TOW_TRIANGLE_LOWER, TOW_ROW_MAJOR);
  check_cholesky_on_device("cuda", TOW_TRIANGLE_UPPER, TOW_ROW_MAJOR);
}

TEST_CASE("a Cholesky factor uploads little more than its triangle (simulated GPU)", "[factors]") {
  const CheckedSimulation simulation;
  const Tuned tuned({.slab = 8});
  const Array a(TOW_FLOAT64, 80, 80, each_order());
  fill_as(a, TOW_ASSUME_POSITIVE_DEFINITE);
  const Call call("cuda");
  REQUIRE(ok(tow_cholesky(nullptr, &a, &a, &call)));
  CHECK(simulation->uploaded_bytes == (80 + 8) * 80 / 2 * 8);
}

}  // namespace
}  // namespace test
