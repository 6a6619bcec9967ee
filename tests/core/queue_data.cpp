// The queue's operations that move and measure data.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/backend/cpu/queue.hpp"
#include "core/linalg/lu.hpp"
#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"
#include "tests/core/reference.hpp"

namespace test {
namespace {

using towline::ColumnSize;
using towline::FactorColumn;
using towline::Matrix;
using towline::cpu::CpuQueue;
using Shapes = std::vector<std::pair<int64_t, int64_t>>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Layout each_aligned_layout() {
  return GENERATE(Layout::padded_columns, Layout::rows, Layout::stepped, Layout::reversed);
}

TEST_ON_BOTH_GPUS("copy takes any two layouts", "[queue]") {
  const tow_dtype dtype = GENERATE(as<int32_t>(), TOW_INT32, TOW_COMPLEX64, TOW_COMPLEX128);
  Bench bench;
  for (const auto& [rows, columns] : Shapes{{1, 1}, {1, 70}, {300, 1}, {33, 65}}) {
    for (const Layout from : kLayouts) {
      const Array source = random_array(dtype, rows, columns, 1, from);
      const Matrix on_gpu = bench.put(source);
      for (const Layout to : kLayouts) {
        CAPTURE(dtype, rows, columns, from, to);
        const Array destination(dtype, rows, columns, to);
        const Matrix result = bench.put(destination);
        bench.queue().copy(on_gpu, result);
        bench.take(result, destination);
        REQUIRE(distance(source, destination) == 0);
        REQUIRE(destination.gaps_are_untouched());
      }
    }
  }
}

TEST_ON_BOTH_GPUS("copy spreads a broadcast source", "[queue]") {
  Bench bench;
  Array source = random_array(TOW_FLOAT64, 40, 50, 1);
  source.strides[GENERATE(0, 1)] = 0;
  const Array destination(TOW_FLOAT64, 40, 50);
  const Matrix result = bench.put(destination);
  bench.queue().copy(bench.put(source), result);
  bench.take(result, destination);
  CHECK(distance(source, destination) == 0);
}

TEST_ON_BOTH_GPUS("fill writes the bytes it is given and no others", "[queue]") {
  Bench bench;
  int32_t* const words = bench.put(std::vector<int32_t>(5, 7));
  bench.queue().fill(reinterpret_cast<std::byte*>(words + 1), 12, 0x80);
  constexpr int32_t none = towline::no_exponent;
  CHECK(bench.take(words, 5) == std::vector{7, none, none, none, 7});
}

void check_gather(tow_dtype dtype, int64_t rows, int64_t columns) {
  CAPTURE(dtype, rows, columns);
  Bench bench;
  const Array source = random_array(dtype, rows + 5, columns, 1);
  const Array destination(dtype, rows, columns, Layout::padded_columns);
  const Array expected = copy_of(destination);
  std::vector<int32_t> order(rows);
  for (int64_t i = 0; i < rows; ++i) {
    order[i] = static_cast<int32_t>((i * 7919 + 3) % (rows + 5));
    assign(block(expected, i, 0, 1, columns), block(source, order[i], 0, 1, columns));
  }
  const Matrix result = bench.put(destination);
  bench.queue().gather_rows(bench.put(source), bench.put(order), result);
  bench.take(result, destination);
  REQUIRE(distance(destination, expected) == 0);
  REQUIRE(destination.gaps_are_untouched());
}

TEST_ON_BOTH_GPUS("gather_rows takes the rows in the order given", "[queue]") {
  const tow_dtype dtype = each_type();
  for (const auto& [rows, columns] : Shapes{{1, 1}, {2, 300}, {1025, 3}, {257, 37}}) {
    check_gather(dtype, rows, columns);
  }
}

TEST_ON_BOTH_GPUS("a shuffle takes short and long columns, from any row down", "[queue]") {
  const tow_dtype dtype = each_type();
  for (const auto& [rows, columns] : Shapes{{1, 1}, {130, 3}, {9001, 16}, {15'001, 2}}) {
    CAPTURE(dtype, rows, columns);
    const int64_t top = rows / 9;
    const Array a = random_array(dtype, rows, columns, 1);
    const Array expected = copy_of(a);
    std::vector<int32_t> order(rows);
    for (int64_t i = top; i < rows; ++i) {
      order[i] = static_cast<int32_t>(top + (i * 7919 + 3) % (rows - top));
      assign(block(expected, i, 0, 1, columns), block(a, order[i], 0, 1, columns));
    }
    Bench bench;
    const Matrix result = bench.put(a);
    towline::RowShuffler(bench.job(), result.type, rows, 5).apply(result, bench.put(order), top);
    bench.take(result, a);
    REQUIRE((a.bytes() == expected.bytes()));
  }
}

void check_swap(tow_dtype dtype, int64_t rows, int64_t columns, int64_t count, int64_t stride) {
  CAPTURE(dtype, rows, columns, count, stride);
  constexpr int32_t first = 1000;
  Bench bench;
  const Array a = random_array(dtype, rows, columns, 1);
  const Array expected = copy_of(a);
  std::vector<int32_t> pivots(count);
  for (int64_t k = 0; k < count; ++k) {
    // With a stride of 0, every step takes the last row.
    pivots[k] = static_cast<int32_t>(first + rows - 1 - (k + 1) * stride % (rows - k));
  }
  interchange_rows(expected, pivots, first);
  const Matrix result = bench.put(a);
  bench.queue().swap_rows(result, {bench.put(pivots), first, count});
  bench.take(result, a);
  REQUIRE((a.bytes() == expected.bytes()));
}

TEST_ON_BOTH_GPUS("swap_rows applies interchanges that build on each other", "[queue]") {
  const tow_dtype dtype = each_type();
  for (const int64_t stride : {0, 7919}) {
    check_swap(dtype, 1, 1, 1, stride);
    check_swap(dtype, 33, 70, 33, stride);
    check_swap(dtype, 40, 9, 31, stride);
    check_swap(dtype, 1500, 3, 129, stride);
    check_swap(dtype, 2100, 5, towline::Queue::widest_panel, stride);
  }
}

std::vector<ColumnSize> sizes_on_cpu(const Array& a) {
  std::vector<ColumnSize> sizes(a.shape[1]);
  CpuQueue().measure_columns(matrix_of(a), sizes.data());
  return sizes;
}

void check_sizes(const Array& a) {
  Bench bench;
  const int64_t columns = a.shape[1];
  ColumnSize* const on_gpu = bench.put(std::vector<ColumnSize>(columns, {-1, -1, -7}));
  bench.queue().measure_columns(bench.put(a), on_gpu);
  const std::vector<ColumnSize> found = bench.take(on_gpu, columns);
  const std::vector<ColumnSize> expected = sizes_on_cpu(a);
  for (int64_t j = 0; j < columns; ++j) {
    const bool right =
        found[j].first_not_finite == expected[j].first_not_finite &&
        (expected[j].first_not_finite >= 0 ||
         (found[j].largest == expected[j].largest &&
          std::abs(found[j].sum - expected[j].sum) <= 100 * epsilon(a.dtype) * expected[j].sum));
    if (right) continue;
    FAIL("column " << j << ": " << found[j].sum << ", " << found[j].largest << ", "
                   << found[j].first_not_finite << " for " << expected[j].sum << ", "
                   << expected[j].largest << ", " << expected[j].first_not_finite);
  }
  SUCCEED();
}

TEST_ON_BOTH_GPUS("measure_columns agrees with the CPU", "[queue]") {
  const tow_dtype dtype = each_type();
  const Layout layout = each_aligned_layout();
  for (const auto& [rows, columns] : Shapes{{1, 1}, {2, 300}, {2051, 2}, {257, 37}}) {
    CAPTURE(dtype, layout, rows, columns);
    check_sizes(random_array(dtype, rows, columns, 1, layout));
  }
}

TEST_ON_BOTH_GPUS("measure_columns finds the first bad row, and takes extreme sizes", "[queue]") {
  const tow_dtype dtype = each_type();
  const Layout layout = each_order();
  CAPTURE(dtype, layout);
  const Array a = random_array(dtype, 700, 7, 1, layout);
  set(a, 699, 0, kNan);
  set(a, 0, 1, -kInfinity);
  set(a, 300, 2, is_complex(dtype) ? Number(1, kNan) : kNan);
  set(a, 513, 2, kInfinity);
  // The squares of these are out of range.
  const double large = epsilon(dtype) > 1e-10 ? 1e30 : 1e250;
  int64_t column = 3;
  for (const double scale : {0.0, large, 1 / large}) {
    assign(block(a, 0, column++, 700, 1), random_array(dtype, 700, 1, 2, layout, scale));
  }
  check_sizes(a);
}

TEST_ON_BOTH_GPUS("measure_factors agrees with the CPU", "[queue]") {
  const tow_dtype dtype = each_type();
  const int64_t n = GENERATE(1, 2, 33, 300);
  CAPTURE(dtype, n);
  Bench bench;
  const Array lu = random_array(dtype, n, n, 1);
  FactorColumn* const on_gpu = bench.put(std::vector<FactorColumn>(n, {-1, -1, 1e9, 1e9}));
  bench.queue().measure_factors(bench.put(lu), on_gpu);
  const std::vector<FactorColumn> found = bench.take(on_gpu, n);
  std::vector<FactorColumn> expected(n);
  CpuQueue().measure_factors(matrix_of(lu), expected.data());
  // A back end may take the modulus, the sum of the parts or the larger part as a complex size.
  const double slack = (is_complex(dtype) ? std::sqrt(2.0) : 1) * (1 + 100 * epsilon(dtype));
  const auto ratio = [](double x, double y) { return x > y ? x / y : y / x; };
  for (int64_t j = 0; j < n; ++j) {
    CAPTURE(j);
    REQUIRE(Number(found[j].pivot_re, found[j].pivot_im) == get(lu, j, j));
    REQUIRE(ratio(found[j].weight, expected[j].weight) <= slack);
    REQUIRE(ratio(found[j].update, expected[j].update) <= slack * slack);
  }
}

void check_narrow(const Array& a) {
  const int64_t rows = a.shape[0];
  const tow_dtype single = is_complex(a.dtype) ? TOW_COMPLEX64 : TOW_FLOAT32;
  const std::vector<ColumnSize> sizes = sizes_on_cpu(a);
  std::vector<int32_t> exponents(rows, towline::no_exponent);
  Bench bench;
  int32_t* const exponents_on_gpu = bench.put(exponents);
  for (const bool scale_rows : {false, true}) {
    CAPTURE(scale_rows);
    const Array expected(single, rows, a.shape[1], Layout::padded_columns);
    const Array found(single, rows, a.shape[1], Layout::padded_columns);
    const Matrix result = bench.put(found);
    CpuQueue().narrow(matrix_of(a), sizes.data(), exponents.data(), scale_rows,
                      matrix_of(expected));
    bench.queue().narrow(bench.put(a), bench.put(sizes), exponents_on_gpu, scale_rows, result);
    bench.take(result, found);
    REQUIRE(distance(found, expected) <= std::numeric_limits<float>::min());
    REQUIRE(found.gaps_are_untouched());
    REQUIRE((bench.take(exponents_on_gpu, rows) == exponents));
    // Rows are scaled only if none is all zeros.
    if (std::ranges::count(exponents, towline::no_exponent) > 0) break;
  }
}

TEST_ON_BOTH_GPUS("narrow agrees with the CPU", "[queue]") {
  const tow_dtype dtype = GENERATE(as<int32_t>(), TOW_FLOAT64, TOW_COMPLEX128);
  const Layout layout = each_aligned_layout();
  for (const auto& [rows, columns] : Shapes{{1, 1}, {3, 300}, {1025, 2}, {130, 70}}) {
    CAPTURE(dtype, layout, rows, columns);
    const Array a = random_array(dtype, rows, columns, 1, layout);
    assign(block(a, rows / 2, 0, 1, columns), random_array(dtype, 1, columns, 2, layout, 1e-100));
    for (int64_t i = 0; i < rows; ++i) set(a, i, 0, get(a, i, 0) * 1e200);
    check_narrow(a);
    assign(block(a, 0, 0, 1, columns), random_array(dtype, 1, columns, 2, layout, 0));
    check_narrow(a);
  }
}

TEST_ON_BOTH_GPUS("a residual's measures and its correction agree with the CPU", "[queue]") {
  using towline::ResidualSize;
  const tow_dtype dtype = GENERATE(as<int32_t>(), TOW_FLOAT64, TOW_COMPLEX128);
  const tow_dtype single = is_complex(dtype) ? TOW_COMPLEX64 : TOW_FLOAT32;
  const int64_t n = GENERATE(1, 33, 2500);
  CAPTURE(dtype, n);
  const auto columns = [&](tow_dtype type, uint64_t seed, double scale) {
    return random_array(type, n, 3, seed, Layout::padded_columns, scale);
  };
  const Array b = columns(dtype, 1, 1e100);
  const Array x = columns(dtype, 2, 1e-20);
  const Array product = columns(dtype, 3, 1e100);
  const Array bound = columns(TOW_FLOAT64, 4, 0);
  const Array expected = columns(single, 5, 0);
  const Array found = columns(single, 5, 0);
  set(product, n / 2, 2, kNan);
  std::vector<double> scales(n);
  for (int64_t i = 0; i < n; ++i) scales[i] = std::ldexp(1.0, static_cast<int>(i % 7) - 400);

  Bench bench;
  const double* const scales_on_gpu = bench.put(scales);
  const Matrix x_on_gpu = bench.put(x);
  const Matrix correction = bench.put(found);
  std::vector<ResidualSize> sizes(3);
  ResidualSize* const on_gpu = bench.put(sizes);
  bench.queue().measure_residual(
      {bench.put(b), x_on_gpu, bench.put(product), bench.put(bound), scales_on_gpu, 4}, correction,
      on_gpu);
  bench.queue().add_correction(correction.column_range(0, 2), on_gpu, scales_on_gpu,
                               x_on_gpu.column_range(0, 2));
  CpuQueue cpu;
  cpu.measure_residual(
      {matrix_of(b), matrix_of(x), matrix_of(product), matrix_of(bound), scales.data(), 4},
      matrix_of(expected), sizes.data());
  cpu.add_correction(matrix_of(expected), sizes.data(), scales.data(),
                     matrix_of(x).column_range(0, 2));

  const std::vector<ResidualSize> measured = bench.take(on_gpu, 3);
  for (const int k : {0, 1}) {
    CHECK(measured[k].backward_error == Approx(sizes[k].backward_error).epsilon(1e-12));
    CHECK(measured[k].sum == Approx(sizes[k].sum).epsilon(1e-12));
    CHECK((measured[k].largest_b == sizes[k].largest_b && measured[k].unit == sizes[k].unit));
  }
  CHECK((measured[2].backward_error == kInfinity && sizes[2].backward_error == kInfinity));
  const Array corrected = columns(dtype, 2, 0);
  bench.take(correction, found);
  bench.take(x_on_gpu, corrected);
  CHECK(distance(block(found, 0, 0, n, 2), block(expected, 0, 0, n, 2)) == 0);
  CHECK(distance(corrected, x) == 0);
}

TEST_ON_GPU("data operations pass the limits of a launch's grid", "[queue][large]") {
  constexpr int64_t many = 2'200'000;  // more than 65535 tiles of 32
  const auto [rows, columns] = GENERATE_COPY(table<int64_t, int64_t>({{2, many}, {many, 2}}));
  CAPTURE(rows, columns);
  const Array a = random_array(TOW_FLOAT64, rows, columns, 1);
  check_sizes(a);
  check_narrow(a);
  check_gather(TOW_FLOAT32, rows, columns);
  check_swap(TOW_FLOAT32, rows, columns, 2, 0);
  Bench bench;
  const Array transposed(TOW_FLOAT64, rows, columns, Layout::rows);
  const Matrix result = bench.put(transposed);
  bench.queue().copy(bench.put(a), result);
  bench.take(result, transposed);
  CHECK(distance(a, transposed) == 0);
}

}  // namespace
}  // namespace test
