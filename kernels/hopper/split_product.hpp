// A single-precision product to 22 bits, from half-precision ones on capability 9.0.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

// The workspace for a b of this size, whose columns count in whole units.
constexpr int64_t split_column_unit = 256;
int64_t split_product_bytes(Type type, int64_t depth, int64_t columns);

// c -= a b. The columns of a and c start at multiples of 16 bytes, and no |re| + |im| in a is above
// `largest`, a power of two. Results below the normal range become zero.
void subtract_split_product(const Stream& stream, Matrix a, float largest, Matrix b, Matrix c,
                            std::byte* workspace);

}  // namespace towline::kernels
