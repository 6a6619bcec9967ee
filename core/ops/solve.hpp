#pragma once

#include "core/runtime/job.hpp"

namespace towline::ops {

void solve(Call& call, const Array& a, const Array& b, const Array& x);

// One checked system, on the job's device. If `expendable`, a may be overwritten.
void solve_one(Job& job, const Array& a, const Array& b, const Array& x, bool expendable);

}  // namespace towline::ops
