// What a few columns span, from their inner products: Cholesky's method with pivoting, on the host.
#pragma once

#include <vector>

#include "core/base/matrix.hpp"

namespace towline {

// For columns y, the Gram matrix y^H y is about l l^H, with the strongest direction first. All
// matrices are in double precision.
class Gram {
 public:
  // It ends once no column has more than `least` left, or `range` times the length of the longest.
  Gram(const Matrix& products, double least, double range);

  int64_t rank() const { return std::ssize(pivots_); }
  // About the singular value of y that goes with a direction.
  double strength(int64_t direction) const;
  // Drops the last directions, as far as they are no stronger than this.
  void drop_weak(double strength);

  // The first columns of `m` get the matrix for which y m is an orthonormal basis, or with
  // `weighted` that basis times the strengths.
  void write_basis(const Matrix& m, bool weighted) const;
  // The same for the matrix with y = weighted basis times m^T.
  void write_coefficients(const Matrix& m) const;

  bool finite = true;
  bool out_of_range = false;  // whether `range` ended it, so that it cannot tell what is left
  double squares = 0;         // of all of y

 private:
  using Number = std::complex<double>;
  Number& l(int64_t row, int64_t column) { return l_[row + column * order_]; }
  const Number& l(int64_t row, int64_t column) const { return l_[row + column * order_]; }

  int64_t order_;
  std::vector<Number> l_;
  std::vector<int64_t> pivots_;
};

}  // namespace towline
