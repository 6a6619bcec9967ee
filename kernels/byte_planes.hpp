// The products of planes of bytes, on any GPU.
#pragma once

#include "kernels/residues.hpp"

namespace towline::kernels {

// As hopper/byte_product.hpp's. Without tensor cores, an instruction multiplies four bytes.
void multiply_byte_planes(const Stream& stream, bool on_tensor_cores, BytePlanes a, BytePlanes b,
                          const Reduction& reduction);

}  // namespace towline::kernels
