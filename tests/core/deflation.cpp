// Refinement's remedy for a few directions in which the factors are poor.
#include "core/linalg/deflation.hpp"

#include <cmath>

#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"
#include "tests/core/reference.hpp"

namespace test {
namespace {

// Refines x = b with an inverse that misses the given share of the first two unknowns, and gives
// the error after so many steps. The unknowns' scale is 4.
double error_after(int steps, tow_dtype dtype, Number first, Number second, int64_t columns = 1) {
  constexpr int64_t n = 50;
  const std::vector<double> scales(n, 4);
  const Array b = random_array(dtype, n, columns, 1, Layout::columns, 1e200);
  const Array x = random_array(dtype, n, columns, 1, Layout::columns, 0);
  const Array single(is_complex(dtype) ? TOW_COMPLEX64 : TOW_FLOAT32, n, columns);
  Bench bench;
  const towline::Matrix x_on_gpu = bench.put(x);
  towline::Deflation deflation =
      towline::Deflation::of(bench.job(), x_on_gpu, bench.put(scales)).value();
  const auto each_entry = [&](const Array& a, const auto& value) {
    for (int64_t k = 0; k < n * columns; ++k) set(a, k % n, k / n, value(k % n, k / n));
  };
  for (int step = 0; step < steps; ++step) {
    const double unit = std::exp2(std::ceil(std::log2(distance(b, x))));
    each_entry(single, [&](int64_t i, int64_t k) { return (get(b, i, k) - get(x, i, k)) / unit; });
    const towline::Matrix residual = bench.put(single);
    deflation.before_solve(residual, std::vector(columns, unit), std::vector(columns, false));
    bench.take(residual, single);
    each_entry(single, [&](int64_t i, int64_t k) {
      return get(single, i, k) * (1.0 - (i == 0 ? first : i == 1 ? second : 0)) / 4.0;
    });
    deflation.after_solve(bench.put(single));
    bench.take(x_on_gpu, x);
    each_entry(x,
               [&](int64_t i, int64_t k) { return get(x, i, k) + get(single, i, k) * unit * 4.0; });
    towline::transfer(bench.job(), {matrix_of(x)}, {x_on_gpu, bench.job().gpu()});
  }
  return distance(b, x) / 1e200;
}

TEST_ON_BOTH_GPUS("deflation removes two slow directions in a few steps", "") {
  CHECK(error_after(5, TOW_FLOAT64, 0.8, -0.5) < 1e-6);
  CHECK(error_after(5, TOW_COMPLEX128, {0.3, 0.7}, -0.5) < 1e-6);
}

TEST_ON_BOTH_GPUS("what a few columns teach deflation serves them all", "") {
  const int64_t columns = GENERATE(2, 40);
  CHECK(error_after(3, TOW_COMPLEX128, {0.3, 0.7}, -0.5, columns) < 1e-5);
}

TEST_ON_BOTH_GPUS("deflation leaves alone a direction that the factors do not see", "") {
  CHECK(error_after(5, TOW_FLOAT64, 1, 0, GENERATE(1, 3)) > 1e-3);
}

}  // namespace
}  // namespace test
