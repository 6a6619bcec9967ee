// Faster products from rewritten operands.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

// Ways to write a single-precision product as one deeper product of 16-bit numbers.
enum class Splitting {
  halves,   // 22 bits, for entries of a below 2 and of b below 8000
  bfloats,  // 24 bits and the whole range, for entries of a that are not far above 1
};
constexpr int64_t terms_of(Splitting splitting) { return splitting == Splitting::halves ? 3 : 6; }
// What the product of the split operands must be multiplied by.
constexpr float scale_of(Splitting splitting) {
  return splitting == Splitting::halves ? 0x1p-17F : 1;
}

// A complex product becomes a real one with twice the rows and twice the depth. The depth and
// `leading` are multiples of 8. What is split is a times `scale`, a power of two.
void split_left(const Stream& stream, Splitting splitting, Matrix a, float scale, uint16_t* terms,
                int64_t leading);
void split_right(const Stream& stream, Splitting splitting, Matrix b, uint16_t* terms);

// A single-precision matrix's real and imaginary parts, as rows of their own.
inline Matrix real_parts_of(Matrix a) {
  return {a.data, Type::float32, a.rows * size_of(a.type) / 4, a.columns, 4, a.column_stride};
}

// c -= a b in Splitting::halves, in one kernel. a's entries are below `largest`, a power of two.
void subtract_split_update(const Stream& stream, Matrix a, float largest, Matrix b, Matrix c);

// Three real matrices, one after another, for a complex128 product in three real ones.
struct Planes {
  double* data;
  int64_t leading;
  int64_t stride;
};
// The real parts, the imaginary parts, and their sums.
void split_planes(const Stream& stream, Matrix a, Planes planes);
void subtract_planes(const Stream& stream, Planes products, Matrix c);

}  // namespace towline::kernels
