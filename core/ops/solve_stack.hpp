#pragma once

#include "core/runtime/job.hpp"

namespace towline::ops {

// `solve`, where has_stacks holds.
void solve_stack(Call& call, const Array& a, const Array& b, const Array& x);

}  // namespace towline::ops
