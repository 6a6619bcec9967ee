// Launch functions for the Queue functions of the same names.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

// There is a ticket for each matrix, which is zero before and after.
void cholesky_leaves(const Stream& stream, Stack a, uint32_t* tickets);
void copy_lower(const Stream& stream, Stack source, Stack destination, UpperHalf upper);

}  // namespace towline::kernels
