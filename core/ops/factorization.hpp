// Factors that are kept for later solves.
#pragma once

#include <optional>

#include "core/runtime/call.hpp"

namespace towline::ops {

uintptr_t factor(Call& call, const Array& a);
// From factors in LAPACK's layout. Without pivots they are a Cholesky factor.
uintptr_t import_factors(Call& call, const Array& factors, const std::optional<Array>& pivots);
void release_factorization(uintptr_t handle);

// Each of these runs in the context that made the factorization.
void solve_with(Call& call, uintptr_t handle, Transpose transpose, const Array& b, const Array& x);
void rcond(Call& call, uintptr_t handle, const Array& rcond);
void slogdet(Call& call, uintptr_t handle, const Array& sign, const Array& logabsdet);
void invert_factors(Call& call, uintptr_t handle, const Array& inverse);
void export_factors(Call& call, uintptr_t handle, const Array& factors,
                    const std::optional<Array>& pivots);

}  // namespace towline::ops
