// Structured matrices, and the checks of their factors that the suites share.
#pragma once

#include <cmath>

#include "tests/support/cases.hpp"

namespace test {

inline bool is_in(tow_triangle triangle, int64_t i, int64_t j) {
  return triangle == TOW_TRIANGLE_LOWER ? i >= j : i <= j;
}

// Well-conditioned, and indefinite unless it is to be positive definite.
inline void fill_as(const tow_array& a, tow_assumption assumption) {
  fill_random(a, 5);
  const auto n = static_cast<double>(a.shape[0]);
  for (int64_t j = 0; j < a.shape[0]; ++j) {
    const bool negative = assumption != TOW_ASSUME_POSITIVE_DEFINITE && j % 2 == 1;
    set(a, j, j, (negative ? -4 : 4) * std::sqrt(n));
    for (int64_t i = 0; i < j; ++i) {
      set(a, i, j, assumption == TOW_ASSUME_SYMMETRIC ? get(a, j, i) : std::conj(get(a, j, i)));
    }
  }
}

// A copy of one triangle, with `other` in the rest.
inline Array half_of(const tow_array& a, tow_triangle triangle, Layout layout, Number other = NAN) {
  Array half(a.dtype, a.shape[0], a.shape[0], layout);
  for (int64_t j = 0; j < a.shape[0]; ++j) {
    for (int64_t i = 0; i < a.shape[0]; ++i)
      set(half, i, j, is_in(triangle, i, j) ? get(a, i, j) : other);
  }
  return half;
}

// Whether this triangle is a's Cholesky factor, and all the rest is `other`.
inline bool is_cholesky_of(const tow_array& a, const tow_array& factor, tow_triangle triangle,
                           Number other) {
  const int64_t n = a.shape[0];
  const auto l = [&](int64_t i, int64_t j) {
    return triangle == TOW_TRIANGLE_LOWER ? get(factor, i, j) : std::conj(get(factor, j, i));
  };
  const double bound = 20 * std::sqrt(static_cast<double>(n)) * epsilon(a.dtype) * std::abs(get(a));
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      Number sum = 0;
      for (int64_t k = 0; k <= j; ++k) sum += l(i, k) * std::conj(l(j, k));
      if (!(std::abs(sum - get(a, i, j)) <= bound) || (j < i && l(j, i) != other)) return false;
    }
  }
  return true;
}

// The same for getrf's factors, with pivots that count from 1.
inline bool is_lu_of(const tow_array& a, const tow_array& lu, const std::vector<int64_t>& pivots) {
  const int64_t m = a.shape[0];
  std::vector<int64_t> rows(m);
  for (int64_t i = 0; i < m; ++i) rows[i] = i;
  for (size_t k = 0; k < pivots.size(); ++k) std::swap(rows[k], rows.at(pivots[k] - 1));
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < a.shape[1]; ++j) {
      Number sum = 0;
      for (int64_t k = 0; k <= std::min(i, j); ++k)
        sum += (k == i ? 1 : get(lu, i, k)) * get(lu, k, j);
      const double bound = 10 * static_cast<double>(pivots.size()) * epsilon(a.dtype);
      if (!(std::abs(sum - get(a, rows[i], j)) <= bound)) return false;
    }
  }
  return true;
}

inline bool is_inverse_of(const tow_array& a, const tow_array& inverse) {
  const int64_t n = a.shape[0];
  const Array identity(a.dtype, n, n);
  for (int64_t at = 0; at < n * n; ++at) set(identity, at / n, at % n, at / n == at % n ? 1 : 0);
  return backward_error(a, identity, inverse) < kErrorBound;
}

inline tow_array view_of(std::vector<int64_t>& pivots) {
  return tow_vector(pivots.data(), TOW_INT64, std::ssize(pivots));
}

// Matrices that lie side by side, as a stack.
inline tow_array side_by_side(tow_array a) {
  const int64_t n = a.shape[0];
  return {a.data,
          a.dtype,
          3,
          a.memory,
          a.device,
          a.flags,
          {a.shape[1] / n, n, n},
          {n * a.strides[1], a.strides[0], a.strides[1]}};
}

inline tow_triangle each_triangle() {
  return GENERATE(as<tow_triangle>(), TOW_TRIANGLE_LOWER, TOW_TRIANGLE_UPPER);
}

// The operations that have paths of their own to and from a device, on a matrix of this layout.

inline void check_cholesky(const char* device, tow_dtype dtype, int64_t n, Layout from, Layout to,
                           tow_triangle triangle) {
  CAPTURE(dtype, n, from, to, triangle);
  const Array a(dtype, n, n);
  fill_as(a, TOW_ASSUME_POSITIVE_DEFINITE);
  const Array given = half_of(a, triangle, from);
  const Array factor(dtype, n, n, to);
  Call call(device);
  call.triangle = triangle;
  CHECK(ok(tow_cholesky(nullptr, &given, &factor, &call)));
  CHECK(call.ran_on(device));
  CHECK(is_cholesky_of(a, factor, triangle, 0));
  CHECK(factor.gaps_are_untouched());

  const Array in_place = half_of(a, triangle, to, 7);
  call.flags = TOW_KEEP_OTHER_TRIANGLE;
  CHECK(ok(tow_cholesky(nullptr, &in_place, &in_place, &call)));
  CHECK(is_cholesky_of(a, in_place, triangle, 7));
}

inline void check_lu_factor(const char* device, tow_dtype dtype, int64_t m, int64_t n,
                            Layout layout) {
  CAPTURE(dtype, m, n, layout);
  const Array a(dtype, m, n);
  const Array lu(dtype, m, n, layout);
  fill_random(a, 3);
  assign(lu, a);
  std::vector<int64_t> pivots(std::min(m, n));
  const tow_array rows = view_of(pivots);
  Call call(device);
  call.index_base = 1;
  REQUIRE(ok(tow_lu_factor(nullptr, &lu, &lu, &rows, &call)));
  CHECK(call.result.failed_pivot == 0);
  CHECK(is_lu_of(a, lu, pivots));
  CHECK(lu.gaps_are_untouched());
}

// Through a factorization, out in LAPACK's layout, and back in.
inline void check_round_trip(const char* device, tow_dtype dtype, int64_t n, Layout layout,
                             tow_assumption assumption, tow_triangle triangle) {
  CAPTURE(dtype, n, layout, assumption, triangle);
  const System system(dtype, n, 3, layout);
  fill_as(system.a, assumption);
  const Array given = half_of(system.a, triangle, layout);
  Call call(device);
  call.assume_a = assumption;
  call.triangle = triangle;
  call.index_base = 1;
  CHECK(ok(tow_solve(nullptr, &given, &system.b, &system.x, &call)));
  CHECK(system.error() < kErrorBound);
  const Array inverse(dtype, n, n, layout);
  CHECK(ok(tow_inv(nullptr, &given, &inverse, &call)));
  CHECK(is_inverse_of(system.a, inverse));

  Factorization made;
  REQUIRE(ok(tow_factor(nullptr, &given, &made.handle, &call)));
  const Array factors(dtype, n, n, layout);
  std::vector<int64_t> pivots(n);
  const tow_array rows = view_of(pivots);
  const bool cholesky = assumption == TOW_ASSUME_POSITIVE_DEFINITE;
  REQUIRE(ok(tow_factorization_export(made, &factors, cholesky ? nullptr : &rows, &call)));
  CHECK((cholesky ? is_cholesky_of(system.a, factors, triangle, 0)
                  : is_lu_of(system.a, factors, pivots)));

  Factorization back;
  REQUIRE(ok(tow_factorization_import(nullptr, &factors, cholesky ? nullptr : &rows, &back.handle,
                                      &call)));
  CHECK(std::string(call.result.method) == (cholesky ? "cholesky" : "lu"));
  fill_random(factors, 1);
  for (const tow_transpose transpose : {TOW_NO_TRANSPOSE, TOW_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE}) {
    CHECK(back.solves(system, transpose));
  }
  CHECK(ok(tow_factorization_inv(back, &factors, nullptr)));
  CHECK(is_inverse_of(system.a, factors));
  CHECK(factors.gaps_are_untouched());
}

inline void check_triangular(const char* device, tow_dtype dtype, int64_t n, Layout layout,
                             tow_triangle triangle) {
  const System system(dtype, n, 4, layout);
  fill_as(system.a, TOW_ASSUME_HERMITIAN);
  const Array given = half_of(system.a, triangle, layout);
  assign(system.a, half_of(system.a, triangle, layout, 0));
  Call call(device);
  call.triangle = triangle;
  for (const tow_transpose transpose : {TOW_NO_TRANSPOSE, TOW_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE}) {
    for (const tow_check check : {TOW_CHECK_FULL, TOW_CHECK_NONE}) {
      CAPTURE(dtype, layout, triangle, transpose, check);
      call.check = check;
      assign(system.x, system.b);
      CHECK(ok(tow_solve_triangular(nullptr, transpose, &given, &system.x, &system.x, &call)));
      CHECK(system.error(transpose) < kErrorBound);
    }
  }
}

// The second of three matrices is all zeros.
inline void check_stack(const char* device, tow_dtype dtype, int64_t n, Layout layout) {
  CAPTURE(dtype, n, layout);
  const Array all(dtype, n, 3 * n, layout);
  const Array results(dtype, n, 3 * n, layout);
  for (int64_t at = 0; at < n * n; ++at) set(all, at / n, n + at % n, 0);
  for (const int64_t left : {int64_t{0}, 2 * n})
    fill_as(block(all, 0, left, n, n), TOW_ASSUME_POSITIVE_DEFINITE);
  const tow_array a = side_by_side(all);
  const tow_array out = side_by_side(results);
  const tow_array last = block(all, 0, 2 * n, n, n);
  const tow_array last_out = block(results, 0, 2 * n, n, n);
  std::array<int32_t, 3> codes{};
  const tow_array status = tow_vector(codes.data(), TOW_INT32, 3);
  Call call(device);
  call.status = &status;
  call.index_base = 1;
  const auto only_the_second_gives = [&](tow_status code) {
    return codes == std::array<int32_t, 3>{0, code, 0} &&
           std::isnan(get(results, 0, n).real()) == (code < 0);
  };

  CHECK(ok(tow_cholesky(nullptr, &a, &out, &call)));
  CHECK(only_the_second_gives(TOW_ERROR_NOT_POSITIVE_DEFINITE));
  CHECK(is_cholesky_of(last, last_out, TOW_TRIANGLE_LOWER, 0));

  std::vector<int64_t> pivots(3 * n);
  const tow_array rows = tow_matrix(pivots.data(), TOW_INT64, 3, n, TOW_ROW_MAJOR);
  CHECK(ok(tow_lu_factor(nullptr, &a, &out, &rows, &call)));
  CHECK(only_the_second_gives(TOW_WARNING_SINGULAR));
  CHECK(is_lu_of(last, last_out, {pivots.end() - n, pivots.end()}));

  const Array signs(dtype, 3, kVector, layout);
  const Array logarithms(epsilon(dtype) < 1e-10 ? TOW_FLOAT64 : TOW_FLOAT32, 3, kVector);
  CHECK(ok(tow_slogdet(nullptr, &a, &signs, &logarithms, &call)));
  double logarithm = 0;
  for (int64_t k = 0; k < n; ++k) logarithm += std::log(std::abs(get(last_out, k, k)));
  CHECK((get(signs, 1) == 0.0 && std::abs(get(signs, 2) - 1.0) < 1e-4));
  CHECK(get(logarithms, 2).real() == Approx(logarithm));

  for (const tow_assumption assumption : {TOW_ASSUME_GENERAL, TOW_ASSUME_POSITIVE_DEFINITE}) {
    call.assume_a = assumption;
    CHECK(ok(tow_inv(nullptr, &a, &out, &call)));
    CHECK(only_the_second_gives(
        assumption == TOW_ASSUME_GENERAL ? TOW_ERROR_SINGULAR : TOW_ERROR_NOT_POSITIVE_DEFINITE));
    CHECK(is_inverse_of(last, last_out));
  }
  CHECK(results.gaps_are_untouched());
}

// Each triangle is written on the device with the other left as it is.
inline void check_cholesky_on_device(const char* device, tow_triangle triangle, tow_order order) {
  const Array a(TOW_COMPLEX128, 45, 45);
  fill_as(a, TOW_ASSUME_POSITIVE_DEFINITE);
  const Array host = half_of(a, triangle, Layout::columns, 7);
  for (const char* const where : {device, "cpu"}) {
    const Buffer there(TOW_MEMORY_DEVICE, host, order);
    Call call(where);
    call.triangle = triangle;
    call.flags = TOW_KEEP_OTHER_TRIANGLE;
    CHECK(ok(tow_cholesky(nullptr, &there.view, &there.view, &call)));
    const Array factor(a.dtype, 45, 45);
    must(tow_copy(nullptr, &there.view, &factor, nullptr));
    CHECK(is_cholesky_of(a, factor, triangle, 7));
  }
}

}  // namespace test
