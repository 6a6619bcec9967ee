// As solve_fused, for larger systems with few right-hand sides.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

constexpr int widest_spread = 64;
constexpr int most_spread_sides = 4;
void solve_spread(const Stream& stream, const Systems& systems, uint32_t* wholes = nullptr);

}  // namespace towline::kernels
