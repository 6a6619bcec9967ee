// LU factors in LAPACK's layout.
#pragma once

#include <complex>

#include "core/base/function_ref.hpp"
#include "core/ops/batch.hpp"

namespace towline::ops {

void lu_factor(Call& call, const Array& a, const Array& lu, const Array& pivots);

// Small square matrices, factored in a job's memory.
struct FactoredStack {
  Stack lu;
  std::vector<int32_t> rows;  // each one's interchanges, from 1
  std::vector<std::complex<double>> pivots;
  std::vector<ColumnSize> sizes;  // of each whole matrix as one column, if `measured`
};

// Calls `use` with the factors and the job that holds them, which may be another.
void factor_small(Job& job, const PlacedStack& a, bool measured,
                  FunctionRef<void(Job&, const FactoredStack&)> use);

// Fails unless the array is of integers.
void warn_of_subnormals(Job& job, Type type, std::span<const std::complex<double>> pivots);

void check_pivot_type(const Array& pivots);
// Writes interchanges that count from `base` as ones that count from the call's index base.
void store_pivots(Job& job, const std::vector<int32_t>& rows, int base, const Array& pivots);
// Gives the caller's interchanges from 0, and fails if one names no row.
std::vector<int32_t> load_pivots(Job& job, const Array& pivots);

}  // namespace towline::ops
