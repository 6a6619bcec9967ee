#include "core/ops/inverse.hpp"

#include "core/backend/algebra.hpp"
#include "core/ops/slab_lu.hpp"

namespace towline::ops {

Inverse::Inverse(Job& job, const Factors& factors, int64_t most_columns)
    : job_(job),
      factors_(factors),
      shuffler_(job, factors.lu.factors.view.type, factors.order, most_columns) {}

void Inverse::apply(Transpose transpose, Matrix x) const {
  const Lu& lu = factors_.lu;
  const auto solve = [&](Substitution first, Substitution second) {
    if (lu.slabs != nullptr && solve_in_slabs(job_, lu, {first, second}, x)) return;
    for (const auto [triangle, op] : {first, second}) {
      if (factors_.mixed) {
        job_.queue().solve_triangular_roughly(lu.factors.view, triangle, op, x);
      } else {
        job_.queue().solve_triangular(lu.factors.view, triangle, op, x);
      }
    }
  };
  if (factors_.cholesky) {
    // A Hermitian matrix is its own adjoint, and its transpose is its conjugate.
    if (transpose == Transpose::plain) job_.queue().algebra().conjugate(x);
    solve({Triangle::upper, Transpose::conjugate}, {Triangle::upper, Transpose::none});
    if (transpose == Transpose::plain) job_.queue().algebra().conjugate(x);
  } else if (transpose == Transpose::none) {
    shuffler_.apply(x, lu.order(false));
    solve({Triangle::unit_lower, transpose}, {Triangle::upper, transpose});
  } else {
    solve({Triangle::upper, transpose}, {Triangle::unit_lower, transpose});
    shuffler_.apply(x, lu.order(true));
  }
}

Matrix Inverse::buffer(int64_t columns) {
  if (buffer_.view.columns < columns) {
    buffer_ = StoredMatrix::allocate(job_, factors_.lu.factors.view.type, factors_.order, columns);
  }
  return buffer_.view.column_range(0, columns);
}

template <class T>
void Inverse::apply(Transpose transpose, HostColumns<T>& x) {
  const Matrix on_device = buffer(x.columns());
  const auto round_trip = [&](auto& columns) {
    columns.send(job_, on_device);
    apply(transpose, on_device);
    columns.fetch(job_, on_device);
  };
  if (!factors_.mixed) return round_trip(x);

  const bool plain = transpose == Transpose::none;
  const std::vector<double>& before = plain ? factors_.mixed->rows : factors_.mixed->columns;
  const std::vector<double>& after = plain ? factors_.mixed->columns : factors_.mixed->rows;
  const int64_t n = x.rows();
  HostColumns<Single<T>> single(n, x.columns());
  std::vector<double> sizes(x.columns());
  for (int64_t k = 0; k < x.columns(); ++k) {
    const auto from = x[k];
    const auto to = single[k];
    for (int64_t i = 0; i < n; ++i) from[i] *= static_cast<Real<T>>(before[i]);
    sizes[k] = std::ldexp(1.0, std::clamp(exponent_of(largest_in(from)), -1022, 1022));
    const auto shrink = static_cast<Real<T>>(1 / sizes[k]);
    for (int64_t i = 0; i < n; ++i) to[i] = static_cast<Single<T>>(from[i] * shrink);
  }
  round_trip(single);
  for (int64_t k = 0; k < x.columns(); ++k) {
    const auto from = single[k];
    const auto to = x[k];
    for (int64_t i = 0; i < n; ++i) {
      to[i] =
          static_cast<T>(from[i]) * static_cast<Real<T>>(sizes[k]) * static_cast<Real<T>>(after[i]);
    }
  }
}

template void Inverse::apply(Transpose, HostColumns<float>&);
template void Inverse::apply(Transpose, HostColumns<double>&);
template void Inverse::apply(Transpose, HostColumns<std::complex<float>>&);
template void Inverse::apply(Transpose, HostColumns<std::complex<double>>&);

}  // namespace towline::ops
