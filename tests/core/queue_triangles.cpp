// The queue's solves and products with triangles.
#include "core/backend/cpu/queue.hpp"
#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"
#include "tests/core/reference.hpp"

namespace test {
namespace {

using towline::Half;
using towline::Matrix;
using towline::Transpose;

void check_triangle(const Array& lu, int64_t columns, Half triangle = Half::lower,
                    Transpose transpose = Transpose::none, bool roughly = false) {
  CAPTURE(lu.dtype, lu.shape[0], columns, transpose);
  const Array b = random_array(lu.dtype, lu.shape[0], columns, 2);
  const Array x = copy_of(b);
  Bench bench;
  const Matrix on_gpu = bench.put(x);
  auto factor = towline::Triangular::of(bench.put(lu), triangle, transpose);
  factor.rough = roughly;
  const int64_t bytes =
      bench.job().device().triangle_workspace(on_gpu.type, lu.shape[0], columns, roughly);
  if (bytes > 0) factor.workspace = bench.workspace(bytes);
  bench.queue().solve_triangular(towline::Side::left, factor, on_gpu);
  bench.take(on_gpu, x);
  REQUIRE(triangle_error(lu, triangle, transpose, x, b) < kRounding);
  REQUIRE(x.gaps_are_untouched());
}

TEST_ON_BOTH_GPUS("solve_triangular takes every order of a panel's triangle", "[queue]") {
  const tow_dtype dtype = each_type();
  for (const auto& [order, columns] :
       Shapes{{1, 1}, {2, 1100}, {31, 33}, {32, 1}, {33, 130}, {64, 7}, {100, 65}, {128, 19}}) {
    check_triangle(random_factors(dtype, order), columns);
  }
}

void check_triangles(const Shapes& shapes) {
  const tow_dtype dtype = each_type();
  const Tuned tuned({.portable_products = GENERATE(false, true)});
  for (const auto& [order, columns] : shapes) {
    const Array lu = random_factors(dtype, order);
    for (const Half triangle : {Half::lower, Half::upper}) {
      CAPTURE(triangle);
      for (const Transpose transpose : {Transpose::none, Transpose::plain, Transpose::conjugate}) {
        check_triangle(lu, columns, triangle, transpose);
      }
    }
  }
}

TEST_ON_BOTH_GPUS("solve_triangular takes few and many columns, and each transpose", "[queue]") {
  check_triangles({{1, 1}, {2, 9}, {33, 8}, {64, 3}, {65, 20}, {129, 7}, {200, 1}, {257, 2}});
}

TEST_ON_BOTH_GPUS("a rough solve_triangular is as good on well-conditioned blocks", "[queue]") {
  const Array lu = random_factors(GENERATE(as<int32_t>(), TOW_FLOAT32, TOW_COMPLEX64), 201);
  const Tuned tuned({.portable_products = GENERATE(false, true)});
  for (const int64_t columns : {3, 9, 41})
    check_triangle(lu, columns, Half::lower, Transpose::none, true);
  check_triangle(lu, 1, Half::upper, Transpose::conjugate, true);
}

TEST_CASE("the CPU's threads share a triangle's product, whichever rows are zero", "[queue]") {
  constexpr int64_t order = 790;
  const Array lu = random_factors(GENERATE(as<tow_dtype>(), TOW_FLOAT32, TOW_COMPLEX128), order);
  towline::cpu::CpuQueue cpu;
  cpu.lend({.threads = 3, .heartbeat = {}});
  for (const auto& [first, last] : Shapes{{0, order}, {447, 449}, {500, 501}, {0, 0}}) {
    const Array x = random_array(lu.dtype, order, 1, 2);
    for (int64_t i = 0; i < order; ++i) {
      if (i < first || i >= last) set(x, i, 0, 0);
    }
    for (const Half half : {Half::lower, Half::upper}) {
      for (const Transpose op : {Transpose::none, Transpose::conjugate}) {
        CAPTURE(lu.dtype, first, last, half, op);
        const Array b = copy_of(x);
        cpu.multiply_column(towline::Triangular::of(matrix_of(lu), half, op), matrix_of(b));
        REQUIRE(triangle_error(lu, half, op, x, b) < kRounding);
      }
    }
  }
}

TEST_ON_GPU("solve_triangular takes large triangles", "[queue][large]") {
  check_triangles({{1025, 5}, {600, 9}, {2500, 1}, {3, 70'000}});
}

// x op(t) = b is op(t)^T x^T = b^T. The columns repeat, so that few of them need the slow check.
void check_many_columns(const Array& lu, int64_t columns, towline::Side side, Half triangle,
                        Transpose transpose, bool roughly) {
  constexpr int64_t distinct = 2;
  CAPTURE(lu.dtype, columns, side, triangle, transpose, roughly);
  const int64_t n = lu.shape[0];
  const bool left = side == towline::Side::left;
  const Array b = random_array(lu.dtype, n, distinct, 2);
  const Array x(lu.dtype, n, columns, left ? Layout::columns : Layout::rows);
  for (int64_t j = 0; j < columns; j += distinct) assign(block(x, 0, j, n, distinct), b);
  Bench bench;
  const Matrix on_gpu = bench.put(x);
  auto factor =
      towline::Triangular::of(bench.put(copy_of(lu, Layout::columns)), triangle, transpose);
  factor.rough = roughly;
  const int64_t bytes = bench.job().device().triangle_workspace(on_gpu.type, n, columns, roughly);
  if (bytes > 0) factor.workspace = bench.workspace(bytes);
  bench.queue().solve_triangular(side, factor, left ? on_gpu : on_gpu.transposed());
  bench.take(on_gpu, x);
  const Transpose seen = left                           ? transpose
                         : transpose == Transpose::none ? Transpose::plain
                                                        : Transpose::none;
  const Array first(lu.dtype, n, distinct);
  assign(first, block(x, 0, 0, n, distinct));
  REQUIRE(triangle_error(lu, triangle, seen, first, b) < kRounding);
  for (int64_t j = 0; j < columns; j += distinct) {
    REQUIRE(distance(block(x, 0, j, n, distinct), first) < kRounding * epsilon(lu.dtype));
  }
}

TEST_ON_GPU("solve_triangular takes many columns on either side", "[queue][large]") {
  const auto [portable, blas] = GENERATE(table<bool, int>({{false, 0}, {true, 1}, {true, -1}}));
  const Tuned tuned({.portable_products = portable, .blas = blas});
  const Array lu = random_factors(each_type(), 1102);
  for (const Half triangle : {Half::lower, Half::upper}) {
    for (const Transpose transpose : {Transpose::none, Transpose::plain}) {
      check_many_columns(lu, 90, towline::Side::left, triangle, transpose,
                         epsilon(lu.dtype) > 1e-10);
      check_many_columns(lu, 430, towline::Side::right, triangle, transpose, false);
    }
  }
  check_many_columns(lu, 430, towline::Side::left, Half::upper, Transpose::conjugate, false);
}

TEST_ON_GPU("solve_triangular takes many columns square by square", "[queue]") {
  const Tuned tuned({.portable_products = true, .blas = -1});
  const Array lu = random_factors(each_type(), 150);
  check_many_columns(lu, 70, towline::Side::left, Half::upper, Transpose::conjugate, false);
  check_many_columns(lu, 6, towline::Side::right, Half::lower, Transpose::none, false);
}

TEST_ON_GPU("solve_triangular lends its workspace to emulated products", "[queue][large]") {
  const Tuned tuned({.portable_products = GENERATE(false, true), .emulation = 1});
  const Array lu = random_factors(TOW_COMPLEX128, 2300);
  check_many_columns(lu, 6, towline::Side::left, Half::lower, Transpose::conjugate, false);
  check_many_columns(lu, 6, towline::Side::right, Half::upper, Transpose::plain, false);
}

}  // namespace
}  // namespace test
