// Iterative refinement: a double-precision answer from single-precision factors.
#pragma once

#include "core/ops/inverse.hpp"

namespace towline::ops {

// Replaces the right-hand sides in `x`, which is on the device, with the solutions. With `probed`,
// the last column is a probe. If refinement stalls, returns false and leaves `x` as it was.
bool refine(Job& job, const Factors& factors, Transpose transpose, Matrix x, bool probed);

}  // namespace towline::ops
