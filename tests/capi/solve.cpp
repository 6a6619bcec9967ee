// Any array works, and nothing is lost.
#include <cstring>

#include "tests/support/cases.hpp"

namespace test {
namespace {

TEST_ON_EACH_DEVICE("every type and layout is solved, and only x is written", "[solve]") {
  const tow_dtype dtype = each_type();
  const Layout layout = each_layout();
  const auto [n, columns] =
      GENERATE(table<int64_t, int64_t>({{1, kVector}, {7, 1}, {67, kVector}, {261, 3}}));
  CAPTURE(dtype, layout, n, columns);
  const System system(dtype, n, columns, layout);
  const Bytes a = system.a.bytes();
  const Bytes b = system.b.bytes();
  const Call call(device);
  REQUIRE(ok(system.solve(&call)));
  CHECK(call.ran_on(device));
  CHECK(system.error() < kErrorBound);
  CHECK((system.a.bytes() == a && system.b.bytes() == b && system.x.gaps_are_untouched()));
}

TEST_ON_EACH_DEVICE("each argument may have a layout of its own", "[solve]") {
  const size_t first = GENERATE(range(size_t{0}, kLayouts.size()));
  const System system(TOW_COMPLEX128, 40, 5, kLayouts[first]);
  const Array b(TOW_COMPLEX128, 40, 5, kLayouts[(first + 1) % kLayouts.size()]);
  const Array x(TOW_COMPLEX128, 40, 5, kLayouts[(first + 3) % kLayouts.size()]);
  assign(b, system.b);
  const Call call(device);
  REQUIRE(ok(tow_solve(nullptr, &system.a, &b, &x, &call)));
  CHECK(backward_error(system.a, b, x) < kErrorBound);
}

TEST_ON_GPU("a matrix larger than the staging pieces goes up in any layout", "[solve]") {
  const Layout layout = each_layout();
  CAPTURE(layout);
  CHECK(System(TOW_COMPLEX128, 1531, 2, layout).solves_on(device));
}

TEST_ON_EACH_DEVICE("every precision keeps the bound, and the report names the method", "[solve]") {
  const tow_dtype dtype = each_type();
  const System system(dtype, 301, 2, each_order());
  Call call(device);
  call.precision = each_precision();
  const bool mixed = call.precision == TOW_PRECISION_MIXED && epsilon(dtype) < 1e-10;
  CAPTURE(dtype, call.precision);
  REQUIRE(ok(system.solve(&call)));
  CHECK(system.error() < kErrorBound);
  CHECK(std::string(call.result.method) == (mixed ? "mixed lu" : "lu"));
  CHECK((call.result.refinement_steps > 0) == mixed);
  CHECK((call.result.status == TOW_OK && call.result.seconds > 0));
  CHECK((call.result.rcond > 1e-5 && call.result.rcond <= 1));
  CHECK(std::strlen(call.result.reason) > 0);
}

TEST_ON_EACH_DEVICE("the same call gives the same bits 100 times over", "[large]") {
  const System system(TOW_COMPLEX128, 333, 2);
  Call call(device);
  call.precision = each_precision();
  REQUIRE(ok(system.solve(&call)));
  const Bytes first = system.x.bytes();
  for (int repeat = 1; repeat < 100; ++repeat) {
    assign(system.x, system.b);
    REQUIRE(ok(system.solve(&call)));
    REQUIRE((system.x.bytes() == first));
  }
}

TEST_ON_EACH_DEVICE("a broadcast b gives x for each of many right-hand sides", "[solve]") {
  const int64_t columns = GENERATE(1025, 65537);
  const System system;
  const Array x(TOW_FLOAT64, 2, columns);
  tow_array b = block(system.b, 0, 0, 2, columns);
  b.strides[1] = 0;
  const Call call(device);
  REQUIRE(ok(tow_solve(nullptr, &system.a, &b, &x, &call)));
  fill(system.b, {1, 2});
  CHECK(distance(x, b) < 1e-14);
}

TEST_ON_EACH_DEVICE("a matrix whose rows overlap is read as it is described", "[solve]") {
  // A Toeplitz matrix, stored as its 2n - 1 diagonals.
  constexpr int64_t n = 50;
  const System system(TOW_FLOAT64, n);
  const Array diagonals(TOW_FLOAT64, 2 * n - 1, kVector);
  fill_random(diagonals, 5);
  set(diagonals, n - 1, 0, n);
  tow_array a = block(diagonals, n - 1, 0, n, n);
  a.strides[1] = -a.strides[0];
  Call call(device);
  call.flags = each_permission();
  assign(system.a, a);
  REQUIRE(ok(tow_solve(nullptr, &a, &system.b, &system.x, &call)));
  CHECK(system.error() < kErrorBound);
}

TEST_ON_EACH_DEVICE("slices and sections are not misread", "[solve]") {
  const Call call(device);
  const System system;
  SECTION("the corner of a matrix stored by rows") {
    const Array parent(TOW_FLOAT64, 3, 3, Layout::rows);
    fill(parent, {1, 2, 3, 4, 5, 6, 7, 8, 9});
    fill(system.b, {17, 26});
    const tow_array a = block(parent, 1, 1, 2, 2);
    REQUIRE(ok(tow_solve(nullptr, &a, &system.b, &system.x, &call)));
  }
  SECTION("every second row and column") {
    const Array parent(TOW_FLOAT64, 4, 4);
    tow_array a = block(parent, 0, 0, 2, 2);
    a.strides[0] *= 2;
    a.strides[1] *= 2;
    assign(a, system.a);
    const Bytes before(parent.bytes().begin(), parent.bytes().end());
    REQUIRE(ok(tow_solve(nullptr, &a, &system.b, &system.x, &call)));
    CHECK(parent.bytes() == before);
  }
  CHECK(near(system.x, {1, 2}));
}

TEST_ON_EACH_DEVICE("a, b and x may be interleaved in one parent", "[solve]") {
  constexpr int64_t n = 45;
  const System system(TOW_FLOAT64, n, 2);
  const Array parent(TOW_FLOAT64, n, n + 4, each_order());
  const tow_array a = block(parent, 0, 2, n, n);
  const tow_array b = block(parent, 0, 0, n, 2);
  const tow_array x = block(parent, 0, n + 2, n, 2);
  assign(a, system.a);
  assign(b, system.b);
  Call call(device);
  call.flags = each_permission();
  REQUIRE(ok(tow_solve(nullptr, &a, &b, &x, &call)));
  CHECK(backward_error(system.a, system.b, x) < kErrorBound);
  CHECK(distance(b, system.b) == 0);
  if (call.flags == 0) CHECK(distance(a, system.a) == 0);
}

TEST_ON_EACH_DEVICE("x may be b, or overlap b or a in any way", "[solve]") {
  constexpr int64_t n = 45;
  const System system(TOW_COMPLEX128, n, 3);
  const Array parent(TOW_COMPLEX128, n + 1, n + 3);
  const tow_array a = block(parent, 0, 0, n, n);
  const tow_array b = block(parent, 0, n, n, 3);
  const auto [row, column] =
      GENERATE_COPY(table<int64_t, int64_t>({{0, n}, {1, n}, {0, n - 1}, {0, 0}}));
  const tow_array x = block(parent, row, column, n, 3);
  assign(a, system.a);
  assign(b, system.b);
  Call call(device);
  call.flags = each_permission();
  call.precision = each_precision();
  CAPTURE(row, column, call.flags, call.precision);
  REQUIRE(ok(tow_solve(nullptr, &a, &b, &x, &call)));
  CHECK(backward_error(system.a, system.b, x) < kErrorBound);
}

TEST_ON_EACH_DEVICE("b may be part of an a that is overwritten", "[solve]") {
  const System system(TOW_FLOAT64, 3);
  const tow_array b = block(system.a, 0, 1, 3, kVector);
  Call call(device);
  call.flags = TOW_OVERWRITE_A;
  REQUIRE(ok(tow_solve(nullptr, &system.a, &b, &system.x, &call)));
  CHECK(near(system.x, {0, 1, 0}));
}

TEST_ON_EACH_DEVICE("inputs in read-only pages are never written", "[solve]") {
  constexpr int64_t n = 64;
  const System system(TOW_FLOAT64, n);
  const Pages pages(n * (n + 1) * 8);
  const tow_array parent = tow_matrix(pages.data(), TOW_FLOAT64, n, n + 1, TOW_COLUMN_MAJOR);
  tow_array a = block(parent, 0, 0, n, n);
  const tow_array b = block(parent, 0, n, n, kVector);
  assign(a, system.a);
  assign(b, system.b);
  pages.make_read_only();
  Call call(device);
  if (GENERATE(false, true)) {
    a.flags = TOW_ARRAY_READ_ONLY;
    call.flags = TOW_OVERWRITE_A;
  }
  REQUIRE(ok(tow_solve(nullptr, &a, &b, &system.x, &call)));
  CHECK(system.error() < kErrorBound);
}

TEST_ON_EACH_DEVICE("empty arrays give an empty result, even without an address", "[solve]") {
  const auto [n, columns] =
      GENERATE(table<int64_t, int64_t>({{0, 3}, {0, kVector}, {0, 0}, {5, 0}}));
  System system(TOW_FLOAT64, n, columns);
  const Call call(device);
  CHECK(ok(system.solve(&call)));
  CHECK(system.x.gaps_are_untouched());
  system.b.data = system.x.data = nullptr;
  if (n == 0) system.a.data = nullptr;
  CHECK(ok(system.solve(&call)));
}

TEST_ON_EACH_DEVICE("strides past 2^31 elements are not cut short", "[solve]") {
  constexpr int64_t stride = 4 * ((int64_t{1} << 31) + 8);
  const System system(TOW_FLOAT32);
  const Pages pages(stride + 4096);
  tow_array a = tow_matrix(pages.data(), TOW_FLOAT32, 2, 2, TOW_COLUMN_MAJOR);
  a.strides[1] = stride;
  if (GENERATE(false, true)) std::swap(a.strides[0], a.strides[1]);
  assign(a, system.a);
  Call call(device);
  call.flags = each_permission();
  REQUIRE(ok(tow_solve(nullptr, &a, &system.b, &system.x, &call)));
  CHECK(near(system.x, {1, 2}));
}

// Only on the GPU: two CPU cores would need a quarter of an hour.
TEST_ON_GPU("a matrix of more than 2^31 elements is pivoted in its last columns", "[large]") {
  const SparseSystem system(TOW_FLOAT32, 46400);
  REQUIRE(ok(system.solve(system.a, nullptr, Context(device))));
  CHECK(system.is_solved());
}

}  // namespace
}  // namespace test
