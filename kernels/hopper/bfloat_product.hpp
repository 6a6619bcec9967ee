// The product of operands that are split into bfloat16 terms, on capability 9.0.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

// c -= a b, for a float32 c and terms as split_left and split_right lay them out.
void subtract_bfloat_product(const Stream& stream, float a_scale, uint16_t* a, int64_t a_leading,
                             uint16_t* b, int64_t depth, Matrix c);

}  // namespace towline::kernels
