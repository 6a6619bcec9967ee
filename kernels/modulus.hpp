// The moduli of residues.hpp.
#pragma once

#include <array>

namespace towline::kernels {

// The largest that are coprime, have a square root of -1, and leave a byte some slack.
constexpr std::array moduli{241, 233, 229, 221, 205, 197, 193, 181,
                            173, 157, 149, 137, 113, 109, 101, 97};

}  // namespace towline::kernels
