// Rough factors of symmetric and Hermitian matrices, and the solves that refine with them.
#include "core/linalg/ldl.hpp"
#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"

namespace test {
namespace {

// Indefinite, with the upper half mirrored from the lower.
void make_symmetric(const Array& a, bool hermitian, double diagonal) {
  for (int64_t j = 0; j < a.shape[0]; ++j) {
    const Number own = get(a, j, j) + (j % 3 == 0 ? -diagonal : diagonal);
    set(a, j, j, hermitian ? own.real() : own);
    for (int64_t i = 0; i < j; ++i) set(a, i, j, hermitian ? conj(get(a, j, i)) : get(a, j, i));
  }
}

// The largest |P a P^T - L U| over |L| |U|, in epsilons.
double symmetric_error(const Array& a, const Array& lu, const std::vector<int32_t>& order) {
  double worst = 0;
  for (int64_t j = 0; j < a.shape[0]; ++j) {
    for (int64_t i = 0; i < a.shape[0]; ++i) {
      Number rest = get(a, order[i], order[j]);
      double bound = 0;
      for (int64_t k = 0; k <= std::min(i, j); ++k) {
        const Number term = (k == i ? 1 : get(lu, i, k)) * get(lu, k, j);
        rest -= term;
        bound += std::abs(term);
      }
      const double error = std::abs(rest) / bound / epsilon(a.dtype);
      if (!(error <= worst)) worst = error;
      REQUIRE(std::isfinite(worst));
    }
  }
  return worst;
}

TEST_ON_BOTH_GPUS("symmetric factors multiply out to the reordered matrix", "[queue]") {
  const Tuned tuned({.panel = 64, .inner = 32, .look_ahead = 1, .workspace = 1});
  const tow_dtype dtype = GENERATE(as<int32_t>(), TOW_FLOAT32, TOW_COMPLEX64);
  const bool hermitian = GENERATE(false, true);
  const int64_t n = GENERATE(1, 5, 32, 33, 70, 163);
  CAPTURE(dtype, hermitian, n);
  const Array a = random_array(dtype, n, n, 1);
  make_symmetric(a, hermitian, 0);
  if (n > 1) set(a, 0, 0, 0);
  const Array lu = copy_of(a);
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < j; ++i) set(lu, i, j, NAN);
  }
  Bench bench;
  const towline::Lu factors = factor_symmetric_in_place(
      bench.job(), {bench.put(lu), {}},
      hermitian ? towline::Symmetry::hermitian : towline::Symmetry::symmetric);
  bench.take(factors.factors.view, lu);
  const std::vector<int32_t> orders = bench.take(factors.order(false), 2 * n);
  for (int64_t i = 0; i < n; ++i) REQUIRE(orders.at(n + orders[i]) == i);
  CHECK(symmetric_error(a, lu, orders) < kRounding);
  CHECK(lu.gaps_are_untouched());
}

void check_symmetric_solve(int64_t n, towline::Tuning tuning) {
  tuning.refines_single = true;
  const Tuned tuned(tuning);
  const System system(each_type(), n, 3, each_order());
  Call call("cuda");
  call.precision = TOW_PRECISION_MIXED;
  call.assume_a = GENERATE(as<int32_t>(), TOW_ASSUME_SYMMETRIC, TOW_ASSUME_HERMITIAN);
  CAPTURE(system.a.dtype, call.assume_a, n);
  fill_random(system.a, 7);
  make_symmetric(system.a, call.assume_a == TOW_ASSUME_HERMITIAN, 3 * std::sqrt(n));
  REQUIRE(ok(system.solve(&call)));
  INFO(call.result.reason);
  CHECK(call.result.method == std::string("mixed ldl"));
  CHECK(call.result.refinement_steps <= 3);
  CHECK(system.error() * std::sqrt(n) < 2);
}

TEST_ON_BOTH_GPUS("a symmetric solve refines with half of the factors", "") {
  check_symmetric_solve(139, kSmallParts);
}

TEST_CASE("a symmetric solve is right however the queues take turns") {
  const CheckedSimulation simulation(each_schedule());
  check_symmetric_solve(260, {});
}

TEST_ON_GPU("a large symmetric solve is right with either kind of product", "[large]") {
  check_symmetric_solve(2300, {.look_ahead = 1, .portable_products = GENERATE(false, true)});
}

}  // namespace
}  // namespace test
