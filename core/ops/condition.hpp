// Estimating the condition number from a random probe column, which is solved along with b.
#pragma once

#include "core/ops/factors.hpp"

namespace towline::ops {

// Writes the probe into a column on the device, and returns its 1-norm.
double write_probe(Job& job, const Factors& factors, Matrix column);

// `solved` is the probe's solution. The estimate is never below the true rcond, rounding apart. It
// takes one more solve, and a few where `thorough` or where it is close to deciding a warning.
double estimate_rcond(Job& job, const Factors& factors, Matrix solved, double probe_norm,
                      bool thorough);

// The 1-norm of the matrix that factors in full precision multiply out to, or somewhat less.
double estimate_norm(Job& job, const Factors& factors);

}  // namespace towline::ops
