// Products of complex128 matrices on the tensor cores of capability 9.0.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

// Three are faster. Four keep the digits of an imaginary part that is small beside the real one.
enum class RealProducts { three, four };

// c -= a b. A small one always takes four.
void subtract_complex_product(const Stream& stream, RealProducts count, Matrix a, Matrix b,
                              Matrix c);

}  // namespace towline::kernels
