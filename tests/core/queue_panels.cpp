// The queue's panels.
#include <cmath>
#include <limits>

#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"
#include "tests/core/reference.hpp"

namespace test {
namespace {

using towline::Matrix;
using towline::PanelPath;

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

}  // namespace
}  // namespace test
