// Estimating the condition number from a random probe column, which is solved along with b.
#pragma once

#include "core/linalg/system.hpp"

namespace towline {

// A random sign times a size in [1/2, 3/2). The same on every run.
double probe_entry(uint64_t index);

// Writes the probe into a column on the device, and returns its 1-norm.
double write_probe(Job& job, const System& system, Matrix column);

// `solved` is the probe's solution. The estimate is never below the true rcond, rounding apart. It
// takes one more solve, and a few where `thorough` or where it is close to deciding a warning.
double estimate_rcond(Job& job, const System& system, Matrix solved, double probe_norm,
                      bool thorough);

// The 1-norm, or somewhat less, of the matrix whose op `multiply` applies to a column in place.
double estimate_norm(Job& job, Type type, int64_t order, int steps,
                     const System::Inverse& multiply);

}  // namespace towline
