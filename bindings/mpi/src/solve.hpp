// The distributed solve.
#pragma once

#include <limits>
#include <string>

#include "host.hpp"

namespace towline::mpi {

struct Outcome {
  std::string device;
  std::string reason;
  double rcond = std::numeric_limits<double>::quiet_NaN();
  int64_t failed_pivot = 0;
  Finding warning;
};

// The request has been examined. Any failure is a SharedFailure.
void solve(Team& team, const Request& request, Caller& caller, Outcome& outcome);

}  // namespace towline::mpi
