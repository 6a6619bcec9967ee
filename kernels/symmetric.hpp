// Launch functions for the Queue functions of the same names.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

// The ticket is zero before and after.
void symmetric_leaf(const Stream& stream, Matrix a, bool hermitian, float least_pivot,
                    int32_t* order, uint32_t* ticket);
void order_by_leaves(const Stream& stream, Matrix a, const int32_t* in_leaves, int32_t* orders);

}  // namespace towline::kernels
