// Stacks of small systems, on the calling thread.
#pragma once

#include "core/base/stack.hpp"

namespace towline::cpu {

void solve_stack(const Systems& systems);

}  // namespace towline::cpu
