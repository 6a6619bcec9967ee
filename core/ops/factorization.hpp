// Factors that are kept for later solves.
#pragma once

#include <memory>

#include "core/runtime/call.hpp"

namespace towline::ops {

uintptr_t factor(Call& call, const Array& a);
void release_factorization(uintptr_t handle);

// Each of these runs in the context that made the factorization.
void solve_with(Call& call, uintptr_t handle, Transpose transpose, const Array& b, const Array& x);
void rcond(Call& call, uintptr_t handle, const Array& rcond);
void slogdet(Call& call, uintptr_t handle, const Array& sign, const Array& logabsdet);

}  // namespace towline::ops
