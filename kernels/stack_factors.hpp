// What the LU of a stack needs beside the steps of stacks.hpp.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

// As factor_leaves, for what is left of square matrices after `done` columns. `pivots` has a place
// for each row of each whole matrix, and they count from 1.
int64_t factor_later_leaves(const Stream& stream, Stack a, Moves moves, int32_t* pivots,
                            int64_t done);

}  // namespace towline::kernels
