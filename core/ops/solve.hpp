#pragma once

#include "core/runtime/call.hpp"

namespace towline::ops {

void solve(Call& call, const Array& a, const Array& b, const Array& x);

}  // namespace towline::ops
