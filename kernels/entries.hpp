// Launch functions that change a matrix entry by entry. It has any strides.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

// Zeros below the diagonal, or above it.
void clear_half(const Stream& stream, Matrix a, bool below);
// Writes the upper half from the lower.
void mirror_lower(const Stream& stream, Matrix a, bool hermitian);
void set_identity(const Stream& stream, Matrix a);
void conjugate(const Stream& stream, Matrix a);
void scale_rows(const Stream& stream, Matrix a, const double* scales);

// Row i takes what row order[i] - first held. A column fits in the most shared memory of a block.
void shuffle_rows(const Stream& stream, Matrix a, const int32_t* order, int first, int most_bytes);

}  // namespace towline::kernels
