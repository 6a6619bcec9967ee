// What a back end tells the operations about a matrix, a record for each column.
#pragma once

#include <cstdint>

#include "core/base/matrix.hpp"

namespace towline {

struct ColumnSize {
  double sum;                // of the moduli
  double largest;            // real or imaginary part
  int64_t first_not_finite;  // a row, or -1
};

// Column j of the factors L and U.
struct FactorColumn {
  double pivot_re;
  double pivot_im;
  double weight;  // the 1-norm of L's column
  double update;  // max over k of weight[k] |U[k, j]|: the most that one step added to the column
};

// The residual r = b - product of an approximate x, in double precision.
struct Residual {
  // Each equation's size has a floor of this times x's largest part, with the scaling undone. It
  // lets an unknown that is exactly zero settle at a size that cannot matter.
  static constexpr double floor = 0x1p-26;

  Matrix b;
  Matrix x;
  Matrix product;        // a x
  Matrix bound;          // |a| |x|, which is real
  const double* scales;  // of the equations
  double largest_unknown_scale;
};

// One column of it. The last three have the equations' scales applied.
struct ResidualSize {
  double backward_error;  // the largest |r| / (bound + |b| + floor); infinite if any is not finite
  double sum;             // of |r|
  double largest_b;
  double unit;  // the power of two above r's largest part
};

// The exponent of a row that holds only zeros. Filling memory with the byte 0x80 gives it.
constexpr int32_t no_exponent = static_cast<int32_t>(0x80808080U);

}  // namespace towline
