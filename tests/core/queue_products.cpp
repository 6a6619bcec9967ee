// The queue's products.
#include <cmath>

#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"
#include "tests/core/reference.hpp"

namespace test {
namespace {

using towline::Matrix;
using towline::Product;
using towline::Transpose;

// Each workspace is a share of one that is plenty; a twentieth is too little for one pass.
void check_updates(int64_t rows, int64_t columns, int64_t depth,
                   std::initializer_list<double> shares,
                   const towline::Tuning& tuning = {.portable_products = true}) {
  const tow_dtype dtype = each_type();
  const Tuned tuned(tuning);
  const auto [refined, scale] =
      GENERATE(table<bool, double>({{true, 1.0}, {true, 7000.0}, {false, 1e15}}));
  const Array a = random_array(dtype, rows, depth, 1);
  const Array b = random_array(dtype, depth, columns, 2, Layout::padded_columns, scale);
  const Array before = random_array(dtype, rows, columns, 3, Layout::padded_columns, scale);
  const int64_t plenty = 8 * size_of(dtype) * (rows + 128) * (columns + depth + 256);
  for (const double share : shares) {
    CAPTURE(dtype, rows, columns, depth, refined, scale, share);
    Bench bench;
    const int64_t bytes = static_cast<int64_t>(share * static_cast<double>(plenty)) / 1024 * 1024;
    towline::Workspace workspace = bytes > 0 ? bench.workspace(bytes) : towline::Workspace{};
    workspace.refined = refined;
    const Array after(dtype, rows, columns, Layout::padded_columns);
    const Matrix c = bench.put(before);
    bench.queue().multiply(Product::update(bench.put(a), bench.put(b), c, workspace));
    bench.take(c, after);
    REQUIRE(update_error(a, b, before, after, scale) < kRounding);
    REQUIRE(after.gaps_are_untouched());
  }
}

TEST_ON_BOTH_GPUS("an update is accurate with and without a workspace", "[queue]") {
  const auto [rows, columns, depth] = GENERATE(table<int64_t, int64_t, int64_t>(
      {{0, 3, 2}, {1, 1, 1}, {130, 1, 33}, {1, 70, 9}, {131, 77, 32}, {67, 35, 129}}));
  check_updates(rows, columns, depth, {0, 0.05, 1});
}

// The smallest product for which every type takes its faster route.
TEST_ON_GPU("an update splits its operands tile by tile", "[queue]") {
  check_updates(2050, 1029, 512, {0.05});
}

TEST_ON_GPU("an update splits its operands without cuBLAS", "[queue]") {
  check_updates(2050, 1029, 520, {0.05, 1}, {.blas = -1});
}

// Columns start at multiples of 16 bytes, as Towline's own kernel needs.
void check_update_in_halves(int64_t rows, int64_t columns, int64_t depth, int64_t bytes) {
  const tow_dtype dtype = GENERATE(as<int32_t>(), TOW_FLOAT32, TOW_COMPLEX64);
  const double scale = GENERATE(1.0, 7000.0);
  CAPTURE(dtype, rows, columns, depth, bytes, scale);
  const int64_t leading = towline::round_up(rows + 1, 4);
  const Array a = random_array(dtype, leading, depth, 1, Layout::columns);
  const Array b = random_array(dtype, depth, columns, 2, Layout::padded_columns, scale);
  const Array before = random_array(dtype, leading, columns, 3, Layout::columns, scale);
  Bench bench;
  const auto aligned = [&](const Array& array) {
    const Matrix copy = bench.job().matrix(matrix_of(array).type, leading, array.shape[1]).view;
    bench.queue().copy(bench.put(array), copy);
    return copy;
  };
  towline::Workspace workspace = bench.workspace(bytes);
  workspace.refined = true;
  const Matrix c = aligned(before);
  bench.queue().multiply(Product::update(aligned(a).row_range(0, rows), bench.put(b),
                                         c.row_range(0, rows), workspace));
  const Array after = copy_of(before);
  const Matrix result = bench.put(after);
  bench.queue().copy(c, result);
  bench.take(result, after);
  // The rows beyond the product stay as they were.
  assign(block(a, rows, 0, leading - rows, depth),
         random_array(dtype, leading - rows, depth, 1, Layout::columns, 0));
  REQUIRE(update_error(a, b, before, after, scale) < 2);
}

TEST_ON_BOTH_GPUS("an update in halves may end anywhere in a tile", "[queue]") {
  const auto [rows, columns, depth] = GENERATE(table<int64_t, int64_t, int64_t>(
      {{1, 1, 33}, {129, 257, 40}, {256, 128, 128}, {67, 35, 129}}));
  check_update_in_halves(rows, columns, depth, kMiB);
}

TEST_ON_GPU("an update in halves takes many tiles, and a small workspace", "[queue]") {
  check_update_in_halves(2051, 1301, 250, GENERATE(1, 16) * kMiB);
}

TEST_ON_GPU("an update in halves needs no workspace", "[queue]") {
  const Tuned tuned({.portable_products = true});
  check_update_in_halves(1029, 1101, 251, 0);
}

// With complex64 columns aligned to 16 bytes, cuBLAS takes a kernel that racecheck cannot run, even
// in a bare program. So this one lacks the tag that racecheck selects.
TEST_ON_GPU("an update takes tiles of aligned columns", "") {
  check_updates(2051, 1029, 512, {0.05});
}

TEST_ON_GPU("a large update is accurate with any workspace", "[queue][large]") {
  if (GENERATE(true, false)) {
    check_updates(2051, 1029, 512, {0, 1});
  } else {
    check_updates(4099, 259, 255, {1});
  }
}

// Where the GPU has Towline's own kernel for them, it needs no workspace.
Array complex_update(const Array& a, const Array& b, const Array& before) {
  Array after(TOW_COMPLEX128, before.shape[0], before.shape[1], Layout::padded_columns);
  Bench bench;
  const Matrix c = bench.put(before);
  bench.queue().multiply(Product::update(bench.put(a), bench.put(b), c));
  bench.take(c, after);
  REQUIRE(after.gaps_are_untouched());
  return after;
}

struct ComplexOperands {
  ComplexOperands(int64_t rows, int64_t columns, int64_t depth, double scale = 1)
      : a(random_array(TOW_COMPLEX128, rows, depth, 1)),
        b(random_array(TOW_COMPLEX128, depth, columns, 2, Layout::padded_columns, scale)),
        c(random_array(TOW_COMPLEX128, rows, columns, 3, Layout::padded_columns, scale)) {}
  Array a, b, c;
};

void check_complex_updates(std::initializer_list<std::array<int64_t, 3>> shapes) {
  for (const auto& [rows, columns, depth] : shapes) {
    CAPTURE(rows, columns, depth);
    const auto [a, b, c] = ComplexOperands(rows, columns, depth);
    REQUIRE(update_error(a, b, c, complex_update(a, b, c), 1) < kRounding);
  }
}

TEST_ON_BOTH_GPUS("a complex128 update may end anywhere in a tile", "[queue]") {
  check_complex_updates({{1, 1, 1}, {1, 70, 9}, {130, 1, 33}, {32, 32, 16}, {1061, 35, 129}});
}

TEST_ON_GPU("a complex128 update is accurate in each size of tile", "[queue]") {
  check_complex_updates({{1157, 1089, 67}, {1157, 1089, 515}});
}

TEST_ON_GPU("a complex128 update is accurate in the largest tiles", "[queue][large]") {
  check_complex_updates({{2501, 2627, 1027}});
}

TEST_ON_BOTH_GPUS("a complex128 update keeps subnormal numbers", "[queue]") {
  constexpr double scale = 0x1p-1040;  // with 34 bits left
  const auto [a, b, c] = ComplexOperands(40, 40, 20, scale);
  CHECK(update_error(a, b, c, complex_update(a, b, c), scale) < kRounding * 0x1p18);
}

TEST_ON_BOTH_GPUS("a NaN in an update spoils its own row or column alone", "[queue]") {
  const auto [a, b, c] = ComplexOperands(37, 41, 19);
  set(a, 32, 18, NAN);
  set(b, 0, 4, NAN);
  const Array after = complex_update(a, b, c);
  for (int64_t i = 0; i < 37; ++i) {
    for (int64_t j = 0; j < 41; ++j) {
      REQUIRE(std::isnan(get(after, i, j).real()) == (i == 32 || j == 4));
    }
  }
}

void check_products(const Shapes& shapes) {
  const tow_dtype stored = each_type();
  const tow_dtype dtype = is_complex(stored) ? TOW_COMPLEX128 : TOW_FLOAT64;
  const Tuned tuned({.portable_products = GENERATE(false, true)});
  const Layout layout = GENERATE(Layout::padded_columns, Layout::rows, Layout::reversed);
  for (const auto& [n, columns] : shapes) {
    const Array a = random_array(stored, n, n, 1, layout);
    const Array x = random_array(dtype, n, columns, 2);
    for (const Transpose transpose : {Transpose::none, Transpose::plain, Transpose::conjugate}) {
      CAPTURE(stored, layout, n, columns, transpose);
      const Array y(dtype, n, columns, Layout::padded_columns);
      const Array bound(TOW_FLOAT64, n, columns, Layout::padded_columns);
      const Array expected_bound(TOW_FLOAT64, n, columns);
      Bench bench;
      const Matrix y_on_gpu = bench.put(y);
      const Matrix bound_on_gpu = bench.put(bound);
      bench.queue().multiply_with_bound(bench.put(a), transpose, bench.put(x), y_on_gpu,
                                        bound_on_gpu);
      bench.take(y_on_gpu, y);
      bench.take(bound_on_gpu, bound);
      // Refinement aims at one epsilon of the bound, and settles for four.
      REQUIRE(product_error(a, transpose, x, y, expected_bound) < 2);
      REQUIRE(distance(bound, expected_bound) < 1e-5 * static_cast<double>(n));
      REQUIRE((y.gaps_are_untouched() && bound.gaps_are_untouched()));
    }
  }
}

TEST_ON_BOTH_GPUS("multiply_with_bound is accurate for each layout and transpose", "[queue]") {
  check_products({{1, 1}, {2, 11}, {33, 3}, {66, 41}, {130, 9}, {257, 2}});
}

TEST_ON_GPU("a large multiply_with_bound is accurate", "[queue][large]") {
  check_products({{2051, 2}});
}

}  // namespace
}  // namespace test
