#include <cmath>

#include "tests/support/cases.hpp"

namespace test {
namespace {

double rcond_of(const Factorization& lu) {
  double rcond = -1;
  const tow_array view = tow_scalar(&rcond, TOW_FLOAT64);
  REQUIRE(tow_factorization_rcond(lu, &view, nullptr) >= 0);
  return rcond;
}

std::pair<Number, double> slogdet_of(const Factorization& lu, tow_dtype dtype) {
  const Array storage(dtype, 1, kVector);
  double logarithm = -1;
  const tow_array sign = tow_scalar(storage.data, dtype);
  const tow_array logabsdet = tow_scalar(&logarithm, TOW_FLOAT64);
  REQUIRE(ok(tow_factorization_slogdet(lu, &sign, &logabsdet, nullptr)));
  CHECK(storage.gaps_are_untouched());
  return {get(sign), logarithm};
}

TEST_ON_EACH_DEVICE("a factorization solves with a, its transpose and its adjoint", "[factor]") {
  const tow_dtype dtype = each_type();
  const Layout layout = GENERATE(Layout::columns, Layout::rows, Layout::reversed);
  const System system(dtype, 131, GENERATE(as<int64_t>(), kVector, 19), layout);
  Call call(device);
  call.precision = GENERATE(as<int32_t>(), TOW_PRECISION_AUTO, TOW_PRECISION_MIXED);
  const bool mixed = call.precision == TOW_PRECISION_MIXED && epsilon(dtype) < 1e-10;
  CAPTURE(dtype, layout, system.b.rank, call.precision);

  // The factorization must not depend on an a that it was not allowed to borrow.
  const Array a(dtype, 131, 131, layout);
  assign(a, system.a);
  Factorization lu;
  REQUIRE(ok(tow_factor(nullptr, &a, &lu.handle, &call)));
  CHECK(std::string(call.result.method) == (mixed ? "mixed lu" : "lu"));
  CHECK(distance(a, system.a) == 0);
  fill_random(a, 99);

  for (const tow_transpose transpose : {TOW_NO_TRANSPOSE, TOW_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE}) {
    CAPTURE(transpose);
    const Call solve;
    CHECK(ok(lu.solve(system, transpose, &solve)));
    CHECK(solve.ran_on(device));
    CHECK(system.error(transpose) < kErrorBound);
  }
}

TEST_ON_EACH_DEVICE("the transpose is not taken for the adjoint", "[factor]") {
  const System system(TOW_COMPLEX128, 2, kVector, each_order());
  fill(system.a, {1, Number(0, 1), 0, 2});
  fill(system.b, {1, 0});
  Call call(device);
  call.flags = each_permission();
  Factorization lu;
  REQUIRE(ok(tow_factor(nullptr, &system.a, &lu.handle, &call)));
  REQUIRE(ok(lu.solve(system, TOW_TRANSPOSE)));
  CHECK(near(system.x, {1, Number(0, -0.5)}));
  REQUIRE(ok(tow_factorization_solve(lu, TOW_CONJUGATE_TRANSPOSE, &system.b, &system.b, nullptr)));
  CHECK(near(system.b, {1, Number(0, 0.5)}));
}

TEST_ON_EACH_DEVICE("rcond is in the 1-norm in either storage order", "[factor]") {
  // The identity with ones along its first row has condition 4 in the 1-norm, and n^2 by rows.
  constexpr int64_t n = 40;
  const Array a(each_type(), n, n, each_order());
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < n; ++i) set(a, i, j, i == j || i == 0 ? 1 : 0);
  }
  const Factorization lu(a, device);
  const double rcond = rcond_of(lu);
  CHECK((rcond > 0.249 && rcond < 0.75));

  float single = -1;
  const tow_array view = tow_scalar(&single, TOW_FLOAT32);
  CHECK(ok(tow_factorization_rcond(lu, &view, nullptr)));
  CHECK(single == Approx(rcond));
}

TEST_ON_EACH_DEVICE("slogdet follows row swaps and survives a huge determinant", "[factor]") {
  // An upper triangle with its rows rotated by one, which takes n - 1 swaps.
  const int64_t n = GENERATE(1, 2, 201, 202);
  const tow_dtype dtype = each_type();
  const Array a(dtype, n, n, each_order());
  const Number phase = is_complex(dtype) ? std::polar(1.0, 0.3) : -1;
  fill_random(a, 7);
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = j; i < n; ++i) set(a, (i + 1) % n, j, i == j ? 1000.0 * phase : 0);
  }
  Call call(device);
  call.precision = each_precision();
  CAPTURE(n, dtype, a.strides[0], call.precision);
  Factorization lu;
  REQUIRE(ok(tow_factor(nullptr, &a, &lu.handle, &call)));
  const auto [sign, logarithm] = slogdet_of(lu, dtype);
  const auto order = static_cast<double>(n);
  const double tolerance = 30 * order * epsilon(dtype);
  CHECK(std::abs(sign - std::pow(phase, order) * (n % 2 == 0 ? -1.0 : 1.0)) < tolerance);
  CHECK(logarithm == Approx(order * std::log(1000.0)).epsilon(tolerance));
}

TEST_ON_EACH_DEVICE("an empty matrix has determinant 1 and rcond 1", "[factor]") {
  const System system(TOW_FLOAT64, 0, 3);
  const Factorization lu(system.a, device);
  CHECK(ok(lu.solve(system)));
  CHECK(rcond_of(lu) == 1);
  CHECK(slogdet_of(lu, TOW_FLOAT64) == std::pair<Number, double>(1, 0));
}

TEST_ON_EACH_DEVICE("a failed factorization leaves a null handle", "[factor]") {
  const System system;
  const Factorization earlier(system.a, device);
  tow_factorization handle = earlier;
  const Call call(device);
  SECTION("singular") {
    fill(system.a, {1, 2, 2, 4});
    CHECK(gives(tow_factor(nullptr, &system.a, &handle, &call), TOW_ERROR_SINGULAR,
                {"factor: a is singular", "column 1"}));
  }
  SECTION("not finite") {
    set(system.a, 1, 0, std::nan(""));
    CHECK(gives(tow_factor(nullptr, &system.a, &handle, &call), TOW_ERROR_NOT_FINITE,
                {"factor: a", "row 1, column 0"}));
  }
  SECTION("no matrix") {
    CHECK(gives(tow_factor(nullptr, &system.b, &handle, &call), TOW_ERROR_SHAPE, {"factor: a"}));
  }
  SECTION("bad options") {
    const tow_options sizeless{};
    CHECK(gives(tow_factor(nullptr, &system.a, &handle, &sizeless), TOW_ERROR_ARGUMENT));
  }
  CHECK(handle == nullptr);
}

TEST_ON_EACH_DEVICE("each solve repeats the factorization's warning", "[factor]") {
  const System system;
  fill(system.a, {1, 1, 1, 1 + epsilon(TOW_FLOAT64)});
  const Call call(device);
  Factorization lu;
  CHECK(gives(tow_factor(nullptr, &system.a, &lu.handle, &call), TOW_WARNING_ILL_CONDITIONED));
  CHECK(gives(lu.solve(system), TOW_WARNING_ILL_CONDITIONED));
  CHECK(gives(lu.solve(system, TOW_TRANSPOSE), TOW_WARNING_ILL_CONDITIONED));
  CHECK(rcond_of(lu) < epsilon(TOW_FLOAT64));
}

TEST_ON_EACH_DEVICE("a factorization refuses bad arguments and goes on working", "[factor]") {
  const System system;
  const Factorization lu(system.a, device);
  CHECK(gives(lu.solve(system, 3), TOW_ERROR_ARGUMENT, {"transpose"}));
  CHECK(gives(lu.solve(System(TOW_FLOAT32)), TOW_ERROR_TYPE));
  CHECK(gives(lu.solve(System(TOW_FLOAT64, 3)), TOW_ERROR_SHAPE, {"b has 3 rows"}));
  const System not_finite;
  set(not_finite.b, 1, 0, std::nan(""));
  CHECK(gives(lu.solve(not_finite), TOW_ERROR_NOT_FINITE, {"b holds", "row 1"}));

  const tow_array real = tow_scalar(not_finite.x.data, TOW_FLOAT64);
  const tow_array complex = tow_scalar(not_finite.a.data, TOW_COMPLEX128);
  CHECK(gives(tow_factorization_rcond(lu, &complex, nullptr), TOW_ERROR_TYPE));
  CHECK(gives(tow_factorization_rcond(lu, &system.x, nullptr), TOW_ERROR_SHAPE));
  CHECK(gives(tow_factorization_slogdet(lu, &complex, &real, nullptr), TOW_ERROR_TYPE, {"sign"}));
  CHECK(gives(tow_factorization_slogdet(lu, &real, &complex, nullptr), TOW_ERROR_TYPE));
  CHECK(lu.solves(system));
}

TEST_ON_EACH_DEVICE("a factorization outlives its context and serves many threads", "[factor]") {
  const System shared(TOW_COMPLEX128, 90);
  Call call;
  call.precision = each_precision();
  Factorization lu;
  REQUIRE(ok(tow_factor(Context(device), &shared.a, &lu.handle, &call)));
  CHECK(call.ran_on(device));
  CHECK(failures_among_threads(8, [&](int thread) {
          const System system(TOW_COMPLEX128, 90, 1 + thread);
          double rcond = 0;
          const tow_array view = tow_scalar(&rcond, TOW_FLOAT64);
          bool right = tow_factorization_rcond(lu, &view, nullptr) == TOW_OK && rcond > 1e-3;
          for (int round = 0; round < 6; ++round) right &= lu.solves(system, round % 3);
          return right;
        }) == 0);
}

TEST_ON_EACH_DEVICE("releasing a factorization in use gives answers, then errors", "[factor]") {
  const Factorization lu(System(TOW_FLOAT64, 60).a, device);
  CHECK(failures_among_threads(4, [&](int thread) {
          const System system(TOW_FLOAT64, 60);
          for (int round = 0; lu.solve(system) == TOW_OK; ++round) {
            if (!(system.error() < kErrorBound)) return false;
            if (thread == 0 && round == 10) tow_factorization_release(lu);
          }
          return lu.solve(system) == TOW_ERROR_HANDLE;
        }) == 0);
}

}  // namespace
}  // namespace test
