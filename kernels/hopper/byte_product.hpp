// The products of planes of bytes, on capability 9.0.
#pragma once

#include "kernels/residues.hpp"

namespace towline::kernels {

// Of each line of a with each line of b, plane by plane. The sums are reduced before they are
// stored.
void multiply_planes(const Stream& stream, int multiprocessors, BytePlanes a, BytePlanes b,
                     const Reduction& reduction);

}  // namespace towline::kernels
