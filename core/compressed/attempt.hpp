// One try at a solve with compressed factors, and what is then known of its residual.
#pragma once

#include "core/compressed/factors.hpp"

namespace towline {

struct Attempt {
  // In ascending order of what must be done about it.
  enum class Ending {
    met,
    unchecked,    // the bound fails or rows must be sampled, but the function is gone
    at_rounding,  // the arithmetic allows no smaller residual
    stalled,      // it takes better factors
    misled,       // it takes a better copy
  };

  Ending ending = Ending::met;
  double residual = 0;  // the worst column's
  int64_t steps = 0;
  std::string evidence;  // for the report
  // From the probe.
  bool doubts_regularity = false;
  double rcond = 1;
};

// Solves op(a) x = b, for columns in the job's memory. With `probed`, it also finds out whether a
// is singular, which a b that has a solution would not show.
Attempt attempt_solve(Job& job, const CompressedFactors& factors, Transpose op,
                      const Accuracy& accuracy, Matrix b, Matrix x, bool probed);

}  // namespace towline
