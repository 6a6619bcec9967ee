#include "drivers.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "rebinding.hpp"

namespace towline::lapack {
namespace {

struct Release {
  void operator()(tow_factorization handle) const { tow_factorization_release(handle); }
};
using Factorization = std::unique_ptr<tow_factorization_handle, Release>;

// An array's address for the length of a call.
const tow_array* pass(const tow_array& array) { return &array; }

tow_array on_host(tow_array array) {
  array.memory = TOW_MEMORY_HOST;
  return array;
}

tow_array pivots_of(const Matrix& a, Integers pivots) {
  return on_host(pivots.view(std::min(a.rows, a.columns)));
}

bool is_cholesky(const Matrix& a) { return a.triangle != TOW_TRIANGLE_DEFAULT; }

tow_triangle opposite(tow_triangle triangle) {
  return triangle == TOW_TRIANGLE_LOWER ? TOW_TRIANGLE_UPPER : TOW_TRIANGLE_LOWER;
}

bool equals(tow_dtype type, const void* number, int value) {
  return dispatch(type, [&]<class T>(T) { return *static_cast<const T*>(number) == T(value); });
}

// As in the BLAS, a factor of zero does not read the matrix.
void scale(const void* factor, const Matrix& a) {
  if (equals(a.type, factor, 1)) return;
  dispatch(a.type, [&]<class T>(T) {
    const T by = *static_cast<const T*>(factor);
    for (int64_t j = 0; j < a.columns; ++j) {
      const auto [top, bottom] = a.rows_in_column(j);
      for (int64_t i = top; i < bottom; ++i) {
        a.element<T>(i, j) = by == T(0) ? T(0) : a.element<T>(i, j) * by;
      }
    }
  });
}

// A NaN or an infinity in a factor spoils a whole row or column of the product.
bool came_from_finite_factors(const Matrix& c) {
  return dispatch(c.type, [&]<class T>(T) {
    const auto is_finite = [](T x) {
      return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
    };
    bool finite = true;
    for (int64_t i = 0; i < c.rows; ++i) finite &= is_finite(c.element<T>(i, 0));
    for (int64_t j = 0; j < c.columns; ++j) finite &= is_finite(c.element<T>(0, j));
    return finite;
  });
}

void multiply(Attempt& attempt, const void* alpha, const Operand& a, const Operand& b,
              const void* beta, const Matrix& c) {
  if (a.matrix.empty() || equals(c.type, alpha, 0)) return scale(beta, c);
  const tow_options options = attempt.options();
  require(tow_matmul(nullptr, a.transpose, b.transpose, pass(on_host(tow_scalar(alpha, c.type))),
                     pass(a.matrix.view()), pass(b.matrix.view()),
                     pass(on_host(tow_scalar(beta, c.type))), pass(c.view()), &options));
  // NumPy's warnings come from the floating-point flags that its own library raises.
  if (has_rebound() && equals(c.type, beta, 0) && !came_from_finite_factors(c)) {
    throw std::runtime_error("it holds a NaN or an infinity");
  }
}

void interchange_rows(const Matrix& b, Integers pivots, bool backwards) {
  for (int64_t j = 0; j < b.columns; ++j) {
    for (int64_t step = 0; step < b.rows; ++step) {
      const int64_t i = backwards ? b.rows - 1 - step : step;
      std::swap_ranges(b.at(i, j), b.at(i + 1, j), b.at(pivots[i] - 1, j));
    }
  }
}

// Towline makes no factorization of such a matrix, and LAPACK has rules of its own for it.
bool lacks_a_pivot(tow_status status) {
  return status == TOW_ERROR_SINGULAR || status == TOW_ERROR_NOT_POSITIVE_DEFINITE;
}

Factorization owned(tow_status status, tow_factorization handle) {
  if (!lacks_a_pivot(status)) require(status);
  return Factorization(handle);
}

Factorization factor(Attempt& attempt, const Matrix& a) {
  tow_options options = attempt.options(a.triangle);
  options.assume_a = is_cholesky(a) ? TOW_ASSUME_POSITIVE_DEFINITE : TOW_ASSUME_GENERAL;
  tow_factorization handle = nullptr;
  const tow_status status = tow_factor(nullptr, pass(a.view()), &handle, &options);
  return owned(status, handle);
}

Factorization take_in(Attempt& attempt, const Matrix& factors, Integers pivots) {
  const tow_options options = attempt.options(factors.triangle);
  const tow_array interchanges = pivots_of(factors, pivots);
  tow_factorization handle = nullptr;
  const tow_status status =
      tow_factorization_import(nullptr, pass(factors.view()),
                               is_cholesky(factors) ? nullptr : &interchanges, &handle, &options);
  return owned(status, handle);
}

void solve_with(Attempt& attempt, const Factorization& factorization, tow_transpose transpose,
                const Matrix& b) {
  if (b.empty()) return;
  const tow_options options = attempt.options();
  require(tow_factorization_solve(factorization.get(), transpose,
                                  pass(attempt.before_writing(b).view()), pass(b.view()),
                                  &options));
}

void divide(Attempt& attempt, const tow_array& a, tow_triangle triangle, tow_transpose transpose,
            bool unit_diagonal, const tow_array& b, const tow_array& x) {
  const tow_options options = attempt.options(triangle, unit_diagonal ? TOW_UNIT_DIAGONAL : 0);
  require(tow_solve_triangular(nullptr, transpose, &a, &b, &x, &options));
}

// getrs and potrs do not look at the diagonal, and a zero there gives infinities.
void solve_by_triangles(Attempt& attempt, tow_transpose transpose, const Matrix& factors,
                        Integers pivots, const Matrix& b) {
  attempt.before_writing(b);
  const auto apply = [&](tow_triangle triangle, tow_transpose how) {
    const bool unit_diagonal = !is_cholesky(factors) && triangle == TOW_TRIANGLE_LOWER;
    divide(attempt, factors.view(), triangle, how, unit_diagonal, b.view(), b.view());
  };
  if (is_cholesky(factors)) {
    const bool lower = factors.triangle == TOW_TRIANGLE_LOWER;
    apply(factors.triangle, lower ? TOW_NO_TRANSPOSE : TOW_CONJUGATE_TRANSPOSE);
    apply(factors.triangle, lower ? TOW_CONJUGATE_TRANSPOSE : TOW_NO_TRANSPOSE);
  } else if (transpose == TOW_NO_TRANSPOSE) {
    interchange_rows(b, pivots, false);
    apply(TOW_TRIANGLE_LOWER, transpose);
    apply(TOW_TRIANGLE_UPPER, transpose);
  } else {
    apply(TOW_TRIANGLE_UPPER, transpose);
    apply(TOW_TRIANGLE_LOWER, transpose);
    interchange_rows(b, pivots, true);
  }
}

// Before the pivot that fails, potrf leaves a finished factor; beside it, the factor's next row or
// column; and in its place, the pivot. Trust-region methods read all three.
void border_failed_pivot(Attempt& attempt, const Matrix& a, int64_t done) {
  const bool upper = a.triangle == TOW_TRIANGLE_UPPER;
  const Matrix border = upper ? Matrix{a.type, a.at(0, done), done, 1, a.leading}
                              : Matrix{a.type, a.at(done, 0), 1, done, a.leading};
  const Matrix corner = a.corner(done);
  const tow_array line = upper ? border.view() : border.transposed_view();
  if (done > 0) {
    divide(attempt, upper ? corner.view() : corner.transposed_view(), TOW_TRIANGLE_UPPER,
           TOW_CONJUGATE_TRANSPOSE, false, line, line);
  }
  dispatch(a.type, [&]<class T>(T) {
    auto pivot = std::real(a.element<T>(done, done));
    for (int64_t i = 0; i < done; ++i) {
      pivot -= std::norm(upper ? border.element<T>(i, 0) : border.element<T>(0, i));
    }
    // Rounding may differ from that of the sum that failed.
    a.element<T>(done, done) = pivot > 0 ? 0 : pivot;
  });
}

// Towline lets a NaN through a Cholesky factor, and netlib's potrf names the first such pivot.
int first_nan_pivot(const Matrix& factor) {
  return dispatch(factor.type, [&]<class T>(T) {
    for (int i = 0; i < factor.rows; ++i) {
      if (std::isnan(std::real(factor.element<T>(i, i)))) return i + 1;
    }
    return 0;
  });
}

}  // namespace

int getrf(Attempt& attempt, const Matrix& a, Integers pivots) {
  if (a.empty()) return 0;
  const tow_options options = attempt.options();
  require(tow_lu_factor(nullptr, pass(attempt.before_writing(a).view()), pass(a.view()),
                        pass(pivots_of(a, pivots)), &options));
  return static_cast<int>(attempt.report().failed_pivot);
}

int potrf(Attempt& attempt, const Matrix& a) {
  const Matrix given = attempt.before_writing(a);
  const tow_options options = attempt.options(a.triangle, TOW_KEEP_OTHER_TRIANGLE);
  int64_t order = a.rows;
  while (order > 0) {
    const tow_status status = tow_cholesky(nullptr, pass(given.corner(order).view()),
                                           pass(a.corner(order).view()), &options);
    const int64_t failed = attempt.report().failed_pivot;
    if (status != TOW_ERROR_NOT_POSITIVE_DEFINITE || failed == 0) {
      require(status);
      break;
    }
    order = failed - 1;
  }
  if (const int info = first_nan_pivot(a.corner(order)); info != 0 || order == a.rows) return info;
  border_failed_pivot(attempt, a, order);
  return static_cast<int>(order + 1);
}

int solve(Attempt& attempt, const Matrix& a, Integers pivots, const Matrix& b) {
  if (a.empty()) return 0;
  attempt.prepare_to_write(a);
  const Factorization factorization = factor(attempt, a);
  if (!factorization) {
    const int info = is_cholesky(a) ? potrf(attempt, a) : getrf(attempt, a, pivots);
    return info != 0 ? info : solve_factored(attempt, TOW_NO_TRANSPOSE, a, pivots, b);
  }
  attempt.before_writing(a);
  const tow_options options =
      attempt.options(a.triangle, is_cholesky(a) ? TOW_KEEP_OTHER_TRIANGLE : 0);
  const tow_array interchanges = pivots_of(a, pivots);
  require(tow_factorization_export(factorization.get(), pass(a.view()),
                                   is_cholesky(a) ? nullptr : &interchanges, &options));
  const int info = is_cholesky(a) ? first_nan_pivot(a) : 0;
  if (info == 0) solve_with(attempt, factorization, TOW_NO_TRANSPOSE, b);
  return info;
}

int solve_factored(Attempt& attempt, tow_transpose transpose, const Matrix& factors,
                   Integers pivots, const Matrix& b) {
  if (b.empty()) return 0;
  attempt.prepare_to_write(b);
  if (const Factorization factorization = take_in(attempt, factors, pivots)) {
    solve_with(attempt, factorization, transpose, b);
  } else {
    solve_by_triangles(attempt, transpose, factors, pivots, b);
  }
  return 0;
}

int getri(Attempt& attempt, const Matrix& factors, Integers pivots) {
  for (int i = 0; i < factors.rows; ++i) {
    if (equals(factors.type, factors.at(i, i), 0)) return i + 1;
  }
  if (factors.empty()) return 0;
  attempt.prepare_to_write(factors);
  const Factorization factorization = take_in(attempt, factors, pivots);
  attempt.before_writing(factors);
  const tow_options options = attempt.options();
  require(tow_factorization_inv(factorization.get(), pass(factors.view()), &options));
  return 0;
}

void gemm(Attempt& attempt, const void* alpha, const Operand& a, const Operand& b, const void* beta,
          const Matrix& c) {
  if (c.empty()) return;
  if (!equals(c.type, beta, 0)) attempt.before_writing(c);
  multiply(attempt, alpha, a, b, beta, c);
}

void syrk(Attempt& attempt, const void* alpha, const Operand& a, const void* beta,
          const Matrix& c) {
  if (c.empty()) return;
  // The whole product goes into a copy, whose other triangle is never looked at.
  Copy copy(c, room_for(c), attempt.threads());
  const Operand mirror{a.matrix,
                       a.transpose == TOW_NO_TRANSPOSE ? TOW_TRANSPOSE : TOW_NO_TRANSPOSE};
  multiply(attempt, alpha, a, mirror, beta, copy.finished());
  copy.restore();
}

void trsm(Attempt& attempt, bool on_the_left, bool unit_diagonal, const void* alpha,
          const Operand& a, const Matrix& b) {
  if (b.empty()) return;
  if (equals(b.type, alpha, 0)) return scale(alpha, b);
  Matrix given = attempt.before_writing(b);
  if (!equals(b.type, alpha, 1)) {
    scale(alpha, b);
    given = b;
  }
  if (on_the_left) {
    divide(attempt, a.matrix.view(), a.matrix.triangle, a.transpose, unit_diagonal, given.view(),
           b.view());
  } else {
    divide(attempt, a.matrix.transposed_view(), opposite(a.matrix.triangle), a.transpose,
           unit_diagonal, given.transposed_view(), b.transposed_view());
  }
}

}  // namespace towline::lapack
