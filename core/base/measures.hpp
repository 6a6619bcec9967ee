// What a back end tells the operations about a matrix, a record for each column.
#pragma once

#include <cstdint>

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

// The exponent of a row that holds only zeros. Filling memory with the byte 0x80 gives it.
constexpr int32_t no_exponent = static_cast<int32_t>(0x80808080U);

}  // namespace towline
