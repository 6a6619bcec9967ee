// Norms, powers, chains, structured solves and parts of a spectrum, through the C API.
#include "core/base/fault.hpp"
#include "tests/core/common.hpp"

namespace test {
namespace {

tow_dtype real_of(tow_dtype dtype) { return epsilon(dtype) > 1e-10 ? TOW_FLOAT32 : TOW_FLOAT64; }

Array plain_product(const tow_array& left, const tow_array& right) {
  Array result(TOW_COMPLEX128, left.shape[0], right.shape[1]);
  for (int64_t i = 0; i < result.shape[0]; ++i) {
    for (int64_t j = 0; j < result.shape[1]; ++j) {
      Number sum = 0;
      for (int64_t k = 0; k < left.shape[1]; ++k) sum += get(left, i, k) * get(right, k, j);
      set(result, i, j, sum);
    }
  }
  return result;
}

// So many of a matrix's rows at a time, as a stack.
tow_array in_groups(const tow_array& a, int64_t rows) {
  tow_array stack = a;
  stack.rank = 3;
  std::ranges::copy(std::array{a.shape[0] / rows, rows, a.shape[1]}, stack.shape);
  std::ranges::copy(std::array{rows * a.strides[0], a.strides[0], a.strides[1]}, stack.strides);
  return stack;
}

double plain_norm(const tow_array& x, int64_t row, double p) {
  double sum = p == -HUGE_VAL ? HUGE_VAL : 0;
  for (int64_t j = 0; j < x.shape[1]; ++j) {
    const double size = std::abs(get(x, row, j));
    sum = p == HUGE_VAL    ? std::max(sum, size)
          : p == -HUGE_VAL ? std::min(sum, size)
                           : sum + std::pow(size, p);
  }
  return p == 0 || std::isinf(p) ? sum : std::pow(sum, 1 / p);
}

// A GPU folds lines by a formula, which the simulated one runs too, until few numbers are left.
TEST_ON_BOTH_GPUS("vector norms take any layout, length and scale", "[norms]") {
  const Call call(device);
  size_t turn = 0;
  for (const double p : {2.0, 1.0, 0.0, HUGE_VAL, -HUGE_VAL, 3.0, -1.5, 0.5}) {
    for (const int64_t length : {3, 17, 5003}) {
      const tow_dtype dtype = kFloatingTypes.at(turn % 4);
      const Layout layout = kLayouts.at(turn % kLayouts.size());
      const double far = epsilon(dtype) > 1e-10 ? 0x1p100 : 0x1p1000;
      const double unit = std::array{1.0, far, 1 / far}.at(turn++ / 4 % 3);
      CAPTURE(p, length, dtype, layout, unit);
      const int64_t lines = 2 + (length == 17 ? 40000 : 9000) / length;
      const Array x(dtype, lines, length, layout);
      const Array norms(real_of(dtype), lines, kVector, layout);
      fill_random(x, 3);
      const double wanted = plain_norm(x, 1, p) * (p == 0 ? 1 : unit);
      for (int64_t j = 0; j < length; ++j) set(x, 1, j, get(x, 1, j) * unit);
      set(x, 0, length - 1, NAN);
      REQUIRE(ok(tow_vector_norm(nullptr, &x, p, &norms, &call)));
      CHECK(std::isnan(get(norms, 0).real()) == (p != 0));
      CHECK(std::abs(get(norms, 1).real() / wanted - 1) < 50 * epsilon(dtype));
      CHECK(norms.gaps_are_untouched());
    }
  }
  CHECK(call.ran_on(device));
}

TEST_ON_BOTH_GPUS("matrix norms and ranks take stacks, and give each member's status", "[norms]") {
  const Array rows(TOW_FLOAT64, 6, 2, Layout::stepped);
  fill(rows, {3, 0, -4, 0, 0, 2, -1, 0, NAN, 0, 0, 1});
  const tow_array a = in_groups(rows, 2);
  const Array found(TOW_FLOAT64, 3, kVector);
  std::array<int32_t, 3> codes{9, 9, 9};
  const tow_array status = tow_vector(codes.data(), TOW_INT32, 3);
  Call call(device);
  call.status = &status;
  const auto norms_are = [&](tow_norm norm, double first, double second) {
    return tow_matrix_norm(nullptr, &a, norm, &found, &call) == TOW_OK &&
           near(block(found, 0, 0, 2, 1), {first, second}) && std::isnan(get(found, 2).real());
  };
  CHECK(norms_are(TOW_NORM_1, 7, 2));
  CHECK(norms_are(TOW_NORM_MINUS_INFINITY, 3, 1));
  CHECK(norms_are(TOW_NORM_FROBENIUS, 5, std::sqrt(5)));
  CHECK(codes == std::array<int32_t, 3>{});
  CHECK(norms_are(TOW_NORM_NUCLEAR, 5, 3));
  CHECK(codes == std::array<int32_t, 3>{TOW_OK, TOW_OK, TOW_ERROR_NOT_FINITE});
  std::array<int32_t, 3> ranks{};
  const tow_array rank = tow_vector(ranks.data(), TOW_INT32, 3);
  REQUIRE(ok(tow_matrix_rank(nullptr, &a, nullptr, nullptr, &rank, &call)));
  CHECK(ranks == std::array{1, 2, -1});
}

TEST_ON_BOTH_GPUS("a stack's negative power goes on after a singular member", "[norms]") {
  const Array rows(TOW_COMPLEX64, 4, 2, Layout::padded_rows);
  fill(rows, {1, 1, 1, 1, 1, 1, 0, 2});
  const tow_array a = in_groups(rows, 2);
  const Call call(device);
  CHECK(gives(tow_matrix_power(nullptr, &a, -2, &a, &call), TOW_ERROR_SINGULAR, {"system 0"}));
  CHECK(std::isnan(get(rows, 0, 0).real()));
  CHECK(near(block(rows, 2, 0, 2, 2), {1, -0.75, 0, 0.25}));
}

// Each is run until it has passed every point at which a step can fail.
void survive_faults(const std::function<tow_status()>& run, const std::function<bool()>& is_right) {
  for (int64_t step = 1;; step += 1 + step / 32) {
    towline::steps_until_fault = step;
    const tow_status status = run();
    const bool undisturbed = towline::steps_until_fault.exchange(0) > 0;
    CAPTURE(step, tow_last_error());
    const bool failed = status == TOW_ERROR_OUT_OF_MEMORY || status == TOW_ERROR_DEVICE;
    REQUIRE(((failed && !undisturbed) || (status == TOW_OK && is_right())));
    if (undisturbed) return;
  }
}

TEST_CASE("powers, chains and structured solves are right, or fail cleanly", "[norms]") {
  const CheckedSimulation simulation;
  const Layout layout = GENERATE(Layout::rows, Layout::unaligned);
  constexpr int64_t n = 5;
  const System system(TOW_COMPLEX128, n, 2, layout);
  const Array& a = system.a;
  const Array result(a.dtype, n, n, layout);
  Call call("cuda");
  const Array cube = plain_product(plain_product(a, a), a);
  const auto is_cube = [&] { return distance(result, cube) < 1e-11; };
  survive_faults([&] { return tow_matrix_power(nullptr, &a, 3, &result, &call); }, is_cube);
  const std::array<tow_array, 3> chain{a, a, a};
  survive_faults([&] { return tow_multi_dot(nullptr, 3, chain.data(), &result, &call); }, is_cube);
  survive_faults([&] { return tow_matrix_power(nullptr, &a, -2, &result, &call); },
                 [&] { return distance(plain_product(result, cube), a) < 1e-9; });

  // The matrix with zeros where options.assume_a does not read it.
  const auto keep = [&](int64_t below, int64_t above, double unit = 1) {
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j < n; ++j)
        set(result, i, j, i - j <= below && j - i <= above ? get(a, i, j) * unit : 0);
    }
  };
  const auto solves = [&] { return backward_error(result, system.b, system.x) < kErrorBound; };
  call.assume_a = TOW_ASSUME_TRIDIAGONAL;
  keep(1, 1);
  survive_faults([&] { return system.solve(&call); }, solves);
  keep(1, 1, 0x1p1000);
  survive_faults([&] { return tow_solve(nullptr, &result, &system.b, &system.x, &call); }, solves);
  call.assume_a = TOW_ASSUME_TRIANGULAR;
  keep(0, n);
  survive_faults([&] { return system.solve(&call); }, solves);

  call.assume_a = TOW_ASSUME_GENERAL;
  keep(n, 0);
  const Array adjoint(a.dtype, n, n);
  for (int64_t k = 0; k < n * n; ++k)
    set(adjoint, k / n, k % n, std::conj(get(result, k % n, k / n)));
  assign(result, plain_product(result, adjoint));
  survive_faults([&] { return tow_cholesky_solve(nullptr, &a, &system.b, &system.x, &call); },
                 solves);
}

TEST_ON_BOTH_GPUS("a part of a spectrum is counted from the index base", "[norms]") {
  const Array rows(TOW_FLOAT64, 6, 3);
  fill(rows, {3, 0, 0, 0, 1, 0, 0, 0, 2, 4, 0, 0, 0, 6, 0, 0, 0, 5});
  const tow_array a = in_groups(rows, 3);
  const Array values(TOW_FLOAT64, 2, 1);
  const Array columns(TOW_FLOAT64, 6, 1);
  const tow_array vectors = in_groups(columns, 3);
  Call call(device);
  call.index_base = 1;
  REQUIRE(ok(tow_eigh_subset(nullptr, &a, nullptr, 1, -HUGE_VAL, HUGE_VAL, 3, &values, &vectors,
                             nullptr, &call)));
  CHECK(near(values, {3, 6}));
  CHECK(std::abs(get(columns, 0) * get(columns, 4)) == 1);
  std::array<int64_t, 2> counts{};
  const tow_array count = tow_vector(counts.data(), TOW_INT64, 2);
  REQUIRE(ok(tow_eigh_subset(nullptr, &a, nullptr, 1, 1, 9, 2, &values, nullptr, &count, &call)));
  CHECK(near(values, {3, 5}));
  CHECK(counts == std::array<int64_t, 2>{1, 2});
}

TEST_CASE("norms, chains and subsets name the argument that does not fit", "[norms]") {
  const System system;
  const Array& a = system.a;
  const Array& x = system.x;
  const Array three(TOW_FLOAT64, 3, kVector);
  const Array single(TOW_FLOAT32, 2, kVector);
  CHECK(gives(tow_vector_norm(nullptr, &a, 2, &three, nullptr), TOW_ERROR_SHAPE, {"result is"}));
  CHECK(gives(tow_vector_norm(nullptr, &x, 2, &a, nullptr), TOW_ERROR_SHAPE, {"fewer axes"}));
  CHECK(gives(tow_vector_norm(nullptr, &a, 2, &single, nullptr), TOW_ERROR_TYPE, {"float64"}));
  CHECK(gives(tow_matrix_norm(nullptr, &a, TOW_NORM_1, &x, nullptr), TOW_ERROR_SHAPE, {"result"}));
  CHECK(gives(tow_matrix_norm(nullptr, &a, 6, &x, nullptr), TOW_ERROR_ARGUMENT, {"norm is 6"}));
  CHECK(gives(tow_multi_dot(nullptr, 2, nullptr, &x, nullptr), TOW_ERROR_ARGUMENT, {"arrays"}));
  const std::array<tow_array, 2> chain{a, single};
  CHECK(gives(tow_multi_dot(nullptr, 2, chain.data(), &x, nullptr), TOW_ERROR_TYPE, {"array 1"}));
  const auto subset = [&](int32_t type, double low, int64_t first) {
    return tow_eigh_subset(nullptr, &a, nullptr, type, low, HUGE_VAL, first, &x, nullptr, nullptr,
                           nullptr);
  };
  CHECK(gives(subset(2, -HUGE_VAL, 0), TOW_ERROR_ARGUMENT, {"without b"}));
  CHECK(gives(subset(1, 0, 0), TOW_ERROR_ARGUMENT, {"count is null"}));
  CHECK(gives(subset(1, NAN, 0), TOW_ERROR_ARGUMENT, {"low is"}));
  CHECK(gives(subset(1, -HUGE_VAL, 1), TOW_ERROR_SHAPE, {"a has 2 eigenvalues"}));
  Call diagonal;
  diagonal.assume_a = TOW_ASSUME_DIAGONAL;
  tow_factorization made = nullptr;
  CHECK(gives(tow_factor(nullptr, &a, &made, &diagonal), TOW_ERROR_UNSUPPORTED, {"diagonal"}));
  CHECK(gives(tow_svd(nullptr, &a, nullptr, &x, nullptr, &diagonal), TOW_ERROR_UNSUPPORTED));
  CHECK(gives(tow_matrix_power(nullptr, &a, 2, &a, &diagonal), TOW_ERROR_UNSUPPORTED));
}

}  // namespace
}  // namespace test
