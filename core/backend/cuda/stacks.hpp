// Stacks of small systems: fused in one kernel, or blocked with batched products.
#pragma once

#include "core/backend/cuda/products.hpp"

namespace towline::cuda {

int64_t stack_workspace(Type type, int64_t order, int64_t sides, int64_t count);
void solve_stack(const kernels::Stream& stream, Products& products, const Systems& systems,
                 Workspace workspace);

// Queue::factor_each.
void factor_stack(const kernels::Stream& stream, Products& products, Stack a, int32_t* pivots,
                  Scratch& scratch);

void work_on_small(const Hardware& hardware, const kernels::Stream& stream, SmallTask task);

}  // namespace towline::cuda
