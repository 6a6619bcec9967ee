#pragma once

#include "core/runtime/call.hpp"

namespace towline::ops {

void solve_triangular(Call& call, Transpose transpose, const Array& a, const Array& b,
                      const Array& x);

}  // namespace towline::ops
