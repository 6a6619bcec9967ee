#include "core/backend/cuda/algebra.hpp"

#include "kernels/entries.hpp"

namespace towline::cuda {

void StreamAlgebra::multiply(const Product& product) {
  if (product.c.first.empty() || product.c.count == 0) return;
  products_.blas().multiply(product);
}

void StreamAlgebra::divide(Side side, const Triangular& t, Matrix x) {
  if (!x.empty()) products_.blas().divide(side, t, x);
}

void StreamAlgebra::complete(Matrix a, Half given, Symmetry symmetry) {
  if (symmetry == Symmetry::triangular)
    return kernels::clear_half(stream_, a, given == Half::upper);
  kernels::mirror_lower(stream_, given == Half::lower ? a : a.transposed(),
                        symmetry == Symmetry::hermitian);
}

void StreamAlgebra::set_identity(Matrix a) { kernels::set_identity(stream_, a); }

void StreamAlgebra::conjugate(Matrix a) {
  if (is_complex(a.type)) kernels::conjugate(stream_, a);
}

void StreamAlgebra::scale_rows(Matrix a, const double* scales) {
  kernels::scale_rows(stream_, a, scales);
}

}  // namespace towline::cuda
