#include "core/backend/cuda/algebra.hpp"

#include <algorithm>

#include "kernels/cholesky.hpp"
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

void StreamAlgebra::multiply_column(const Triangular& t, Matrix x) {
  products_.blas().multiply_column(t, x);
}

void StreamAlgebra::copy_lower(Stack source, Stack destination, Above above) {
  kernels::copy_lower(stream_, source, destination, above);
}

void StreamAlgebra::cholesky_leaves(Stack a) {
  static_assert(widest_leaf == kernels::widest_leaf);
  kernels::cholesky_leaves(stream_, a, tickets_.reserve<uint32_t>(a.count));
}

void StreamAlgebra::factor_each(Stack a, int32_t* pivots) {
  constexpr int64_t most = 1 << 16;  // bounds the memory that the queue keeps
  auto* const addresses = addresses_.reserve<std::byte*>(most + most / 2);  // and then the codes
  for (int64_t begin = 0; begin < a.count; begin += most) {
    const Stack part = a.range(begin, std::min(begin + most, a.count));
    kernels::list_addresses(stream_, part, addresses);
    products_.blas().factor_each(part, addresses, pivots + begin * a.first.rows,
                                 reinterpret_cast<int32_t*>(addresses + most));
  }
}

}  // namespace towline::cuda
