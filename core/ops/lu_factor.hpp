// LU factors in LAPACK's layout.
#pragma once

#include "core/runtime/job.hpp"

namespace towline::ops {

void lu_factor(Call& call, const Array& a, const Array& lu, const Array& pivots);

// Fails unless the array is of integers.
void check_pivot_type(const Array& pivots);
// Writes interchanges that count from `base` as ones that count from the call's index base.
void store_pivots(Job& job, const std::vector<int32_t>& rows, int base, const Array& pivots);
// Gives the caller's interchanges from 0, and fails if one names no row.
std::vector<int32_t> load_pivots(Job& job, const Array& pivots);

}  // namespace towline::ops
