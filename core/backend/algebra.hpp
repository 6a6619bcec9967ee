// General products and triangles, in the order of the queue that gave this.
#pragma once

#include <complex>

#include "core/backend/queue.hpp"
#include "core/base/above.hpp"

namespace towline {

// c = alpha op(a) op(b) + beta c, for each matrix of c. With a beta of zero, c is not read.
struct Product {
  Stack a;
  Stack b;
  Stack c;
  Transpose transpose_a = Transpose::none;
  Transpose transpose_b = Transpose::none;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;

  int64_t depth() const { return transpose_a == Transpose::none ? a.first.columns : a.first.rows; }
};

// A stack of one.
inline Stack alone(Matrix matrix) { return {matrix, 1, 0}; }

// op(one half of a square matrix). The other half is not read.
struct Triangular {
  Matrix matrix;
  Half half;
  Transpose transpose = Transpose::none;
  bool unit_diagonal = false;
};

inline Triangular triangle_of(Matrix lu, Triangle triangle, Transpose transpose) {
  const bool upper = triangle == Triangle::upper;
  return {lu, upper ? Half::upper : Half::lower, transpose, !upper};
}

enum class Side { left, right };

// What one half of a matrix implies for the other. A Hermitian diagonal loses its imaginary parts.
enum class Symmetry { triangular, symmetric, hermitian };

class Algebra : Immovable {
 public:
  virtual ~Algebra() = default;

  virtual void multiply(const Product& product) = 0;
  // x = inverse(t) x on the left, or x inverse(t) on the right.
  virtual void divide(Side side, const Triangular& t, Matrix x) = 0;

  // Writes the half that is not `given`. Only a triangular matrix need not be square.
  virtual void complete(Matrix a, Half given, Symmetry symmetry) = 0;
  virtual void set_identity(Matrix a) = 0;
  virtual void conjugate(Matrix a) = 0;
  // Row i is multiplied by scales[i]. `a` has any strides.
  virtual void scale_rows(Matrix a, const double* scales) = 0;

  // x = t x, for one column.
  virtual void multiply_column(const Triangular& t, Matrix x) = 0;
  // Between square matrices of any strides, which do not overlap.
  virtual void copy_lower(Stack source, Stack destination, Above above) = 0;
  // Each matrix is the first columns, at most widest_leaf, of a Hermitian one, and its lower part
  // becomes those of L. A pivot that is not positive stays on the diagonal, and spoils what
  // follows.
  virtual void cholesky_leaves(Stack a) = 0;
  // LAPACK's getrf on square matrices of order at most widest_in_each. Pivots count from 1.
  virtual void factor_each(Stack a, int32_t* pivots) = 0;

  static constexpr int64_t widest_leaf = 32;
  static constexpr int64_t widest_in_each = 256;
};

}  // namespace towline
