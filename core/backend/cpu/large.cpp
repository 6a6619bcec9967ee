#include "core/backend/cpu/large.hpp"

#include <numeric>

#include "core/backend/cpu/openblas.hpp"
#include "core/base/scalar.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

// Brings both near 1, and gives the exponent that this took off.
template <class R>
int normalise(const TwoDiagonals& a) {
  const std::array both{std::span(a.d.as<R>(), a.d.rows), std::span(a.e.as<R>(), a.e.rows)};
  R largest = 0;
  for (const std::span<R> line : both) {
    for (const R entry : line) largest = std::max(largest, std::abs(entry));
  }
  const int exponent = exponent_of(largest);
  for (const std::span<R> line : both) {
    for (R& entry : line) entry = std::ldexp(entry, -exponent);
  }
  return exponent;
}

// Writes the values, in ascending order if the sign is positive, and gives where they came from.
template <class R>
std::vector<int64_t> put_in_order(const R* found, int exponent, R sign, Matrix values) {
  std::vector<int64_t> order(values.rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t k) { return std::pair(sign * found[k], k); });
  for (int64_t k = 0; k < values.rows; ++k)
    *values.as<R>(k) = std::ldexp(found[order[k]], exponent);
  return order;
}

// The columns of a real matrix of any strides, in this order.
template <class T>
void gather(const Large& large, Matrix real, const std::vector<int64_t>& order, Matrix to) {
  platform::parallel_for(large.threads(), to.columns, [&](int64_t j) {
    for (int64_t i = 0; i < to.rows; ++i) *to.as<T>(i, j) = *real.as<Real<T>>(i, order[j]);
  });
}

TwoDiagonals diagonals_for(const Large& large, Matrix a) {
  return {large.borrow(real_of(a.type), a.rows, 1), large.borrow(real_of(a.type), a.rows - 1, 1)};
}

// For reflectors that start below the diagonal.
void apply_bordered(const Large& large, Matrix reflectors, Matrix tau, Matrix b) {
  const int64_t n = b.rows;
  large.apply_q(reflectors.block(1, 0, n - 1, n - 1), tau, false, b.row_range(1, n));
}

}  // namespace

bool Large::hermitian_eigen(Matrix a, Matrix values, bool vectors) const {
  static constinit blas::Routine sterf("sterf");
  const int64_t n = a.rows;
  const TwoDiagonals t = diagonals_for(*this, a);
  const Matrix tau = borrow(a.type, n - 1, 1);
  make_tridiagonal(*this, a, t, tau);
  return dispatch(a.type, [&]<class T>(T) {
    using R = Real<T>;
    const int exponent = normalise<R>(t);
    const Matrix real = borrow(values.type, n, vectors ? n : 0);
    int info = 0;
    if (!vectors) sterf(values.type, rows_of(a), t.d.data, t.e.data, &info);
    if (vectors ? !diagonalise_symmetric(*this, t, real) : info != 0) return false;
    const std::vector<int64_t> order = put_in_order(t.d.as<R>(), exponent, R{1}, values);
    if (!vectors) return true;
    const Matrix reflectors = borrow(a.type, n, n);
    queue_.copy(a, reflectors);
    gather<T>(*this, real, order, a);
    apply_bordered(*this, reflectors, tau, a);
    return true;
  });
}

bool Large::singular(Matrix a, const SingularFactors& factors) const {
  static constinit blas::Routine lasq1("lasq1");
  const int64_t n = a.rows;
  const bool vectors = !factors.u.empty();
  const TwoDiagonals b = diagonals_for(*this, a);
  const Matrix left_tau = borrow(a.type, n, 1);
  const Matrix right_tau = borrow(a.type, n - 1, 1);
  make_bidiagonal(*this, a, b, left_tau, right_tau);
  return dispatch(a.type, [&]<class T>(T) {
    using R = Real<T>;
    const int exponent = normalise<R>(b);
    const Matrix u = borrow(factors.s.type, n, vectors ? n : 4);
    const Matrix vt = borrow(factors.s.type, n, vectors ? n : 1);
    int info = 0;
    if (!vectors) {
      copy_on_host(b.e, vt.row_range(0, n - 1));  // it takes one more than there are
      lasq1(u.type, rows_of(a), b.d.data, vt.data, u.data, &info);
    }
    if (vectors ? !diagonalise_upper(*this, b, u, vt) : info != 0) return false;
    const std::vector<int64_t> order = put_in_order(b.d.as<R>(), exponent, R{-1}, factors.s);
    if (!vectors) return true;
    gather<T>(*this, u, order, factors.u);
    apply_q(a, left_tau, false, factors.u);
    // The conjugates of the rows' reflectors give the conjugate of v, which is vh's transpose.
    queue_.copy(a.transposed(), factors.vh);
    queue_.conjugate(right_tau);
    queue_.copy(vt.transposed(), u);
    gather<T>(*this, u, order, a);
    apply_bordered(*this, factors.vh, right_tau, a);
    queue_.copy(a.transposed(), factors.vh);
    return true;
  });
}

}  // namespace towline::cpu
