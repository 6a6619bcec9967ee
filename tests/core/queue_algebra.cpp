// The queue's panels, triangles and products.
#include <cmath>
#include <limits>

#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"
#include "tests/core/reference.hpp"

namespace test {
namespace {

using towline::Half;
using towline::Matrix;
using towline::PanelPath;
using towline::Product;
using towline::Transpose;
using Shapes = std::vector<std::pair<int64_t, int64_t>>;

// In the units of reference.hpp, in which the CPU's errors stay below 2.
constexpr double kRounding = 8;
constexpr int32_t kFirstRow = 100;

PanelPath each_path() { return GENERATE(PanelPath::best, PanelPath::grid, PanelPath::vendor); }

struct FactoredPanel {
  explicit FactoredPanel(const Array& a) : lu(copy_of(a)) {
    constexpr int32_t unwritten = -7;
    const int64_t width = a.shape[1];
    Bench bench;
    const Matrix on_gpu = bench.put(lu);
    int32_t* const rows = bench.put(std::vector<int32_t>(width + 1, unwritten));
    bench.queue().factor_panel(on_gpu, {rows, kFirstRow, width});
    bench.take(on_gpu, lu);
    pivots = bench.take(rows, width + 1);
    REQUIRE(pivots.back() == unwritten);
    pivots.pop_back();
    int64_t step = 0;
    const auto in_range = [&](int64_t row) { return row >= step && row < a.shape[0]; };
    while (step < width && in_range(pivots[step] - kFirstRow)) ++step;
    INFO("the first step whose pivot is out of range");
    REQUIRE(step == width);
    REQUIRE(lu.gaps_are_untouched());
  }

  Array lu;
  std::vector<int32_t> pivots;
};

Array check_panel(const Array& a) {
  FactoredPanel panel(a);
  REQUIRE(factor_error(a, panel.lu, panel.pivots, kFirstRow) < kRounding);
  // LAPACK compares complex candidates by |re| + |im|.
  REQUIRE(largest_multiplier(panel.lu) < (is_complex(a.dtype) ? std::sqrt(2.0) : 1) + 1e-5);
  return std::move(panel.lu);
}

void check_panels(const Shapes& shapes) {
  const PanelPath path = each_path();
  const tow_dtype dtype = each_type();
  const Tuned tuned({.panel_path = path});
  for (const auto& [rows, columns] : shapes) {
    CAPTURE(path, dtype, rows, columns);
    check_panel(random_array(dtype, rows, columns, rows));
  }
}

TEST_ON_BOTH_GPUS("factor_panel factors short panels", "[queue]") {
  check_panels({{1, 1}, {2, 2}, {33, 1}, {31, 31}, {65, 17}, {128, 128}, {257, 33}, {1025, 9}});
}

// Narrow enough for compute-sanitizer, and tall enough for each number of rows that a thread holds.
TEST_ON_GPU("factor_panel factors narrow panels of each height", "[queue]") {
  check_panels({{3000, 3}, {6000, 3}, {12'000, 3}, {24'000, 3}, {40'000, 3}});
}

TEST_ON_GPU("factor_panel factors tall panels", "[queue][large]") {
  check_panels({{513, 127}, {2049, 64}, {4097, 128}, {8191, 65}, {16385, 32}, {20000, 5}});
}

TEST_ON_GPU("factor_panel factors the tallest panels", "[queue][large]") {
  check_panels({{32769, 16}, {40001, 70}, {40001, 1}, {70'001, 19}, {140'001, 19}, {300'001, 3}});
}

void check_awkward_panels(int64_t rows, int64_t columns) {
  const PanelPath path = each_path();
  const tow_dtype dtype = each_type();
  const Tuned tuned({.panel_path = path});
  CAPTURE(path, dtype, rows, columns);
  const Array a = random_array(dtype, rows, columns, 1);
  {
    INFO("ties");
    const Array signs = copy_of(a);
    keep_signs(signs);
    check_panel(signs);
  }
  {
    INFO("the largest entries in the last rows");
    const Array late = copy_of(a);
    for (int64_t j = 0; j < columns; ++j) set(late, rows - 1 - j, j, 100);
    check_panel(late);
  }
  for (const double scale : {1e-30, 1e30}) {
    CAPTURE(scale);
    const double extreme = epsilon(dtype) > 1e-10 ? scale : std::pow(scale, 8);
    check_panel(random_array(dtype, rows, columns, 1, Layout::padded_columns, extreme));
  }
  {
    INFO("zero columns");
    const Array gaps = copy_of(a);
    const Array zeros = random_array(dtype, rows, 1, 1, Layout::columns, 0);
    for (const int64_t j : {int64_t{0}, columns / 2}) assign(block(gaps, 0, j, rows, 1), zeros);
    const Array lu = check_panel(gaps);
    CHECK((get(lu, 0, 0) == 0.0 && get(lu, columns / 2, columns / 2) == 0.0));
  }
  {
    INFO("a NaN, then an infinity, then a whole column of NaN");
    const Array spoilt = copy_of(a);
    set(spoilt, rows / 2, 1, std::numeric_limits<double>::quiet_NaN());
    set(spoilt, rows - 1, 2, std::numeric_limits<double>::infinity());
    assign(block(spoilt, 0, 3, rows, 1), Array(dtype, rows, 1));
    CHECK(std::isnan(distance(FactoredPanel(spoilt).lu, a)));
  }
}

TEST_ON_BOTH_GPUS("factor_panel takes ties, extremes, zero columns and NaN", "[queue]") {
  check_awkward_panels(300, 19);
}

TEST_ON_GPU("a tall factor_panel takes ties, extremes, zero columns and NaN", "[queue][large]") {
  check_awkward_panels(GENERATE(3000, 20001), 37);
}

TEST_ON_GPU("factor_panel gives the same bits 100 times over", "[queue][large]") {
  const PanelPath path = GENERATE(PanelPath::best, PanelPath::grid);
  const Tuned tuned({.panel_path = path});
  const tow_dtype dtype = GENERATE(as<int32_t>(), TOW_FLOAT32, TOW_COMPLEX128);
  const int64_t rows = GENERATE(700, 9000);
  const Array a = random_array(dtype, rows, 32, 1);
  keep_signs(a);
  const FactoredPanel first(a);
  for (int run = 1; run < 100; ++run) {
    CAPTURE(path, dtype, rows, run);
    Bench bench;
    const Matrix on_gpu = bench.put(a);
    bench.queue().factor_panel(on_gpu, {bench.put(first.pivots), kFirstRow, 32});
    const Array again(dtype, rows, 32, Layout::padded_columns);
    bench.take(on_gpu, again);
    REQUIRE((again.bytes() == first.lu.bytes()));
  }
}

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

TEST_ON_GPU("solve_triangular lends its workspace to emulated products", "[queue][large]") {
  const Tuned tuned({.portable_products = GENERATE(false, true), .emulation = 1});
  const Array lu = random_factors(TOW_COMPLEX128, 2300);
  check_many_columns(lu, 6, towline::Side::left, Half::lower, Transpose::conjugate, false);
  check_many_columns(lu, 6, towline::Side::right, Half::upper, Transpose::plain, false);
}

// Each workspace is a share of one that is plenty; a twentieth is too little for one pass.
void check_updates(int64_t rows, int64_t columns, int64_t depth,
                   std::initializer_list<double> shares) {
  const tow_dtype dtype = each_type();
  const Tuned tuned({.portable_products = true});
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
