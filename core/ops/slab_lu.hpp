// The LU or Cholesky factors of a matrix that is larger than its device.
//
// The factors are what the CPU would have made: in host memory, and held by a job on the CPU. They
// only pass through the device, while they are made and while they are solved with.
#pragma once

#include <array>

#include "core/base/function_ref.hpp"
#include "core/ops/factors.hpp"

namespace towline::ops {

// Calls work(job, input). If the job's device has no room for that, it calls it again with a job on
// the CPU, and with that device's station as input.slabs. Fails if even slabs have no room.
void in_core_or_in_slabs(Job& job, Input input, FunctionRef<void(Job&, const Input&)> work);

// Through input.slabs. It checks a's columns, and fills in `lu`, the norm and the columns.
// If made.cholesky, the input is whole, and only the lower half of the result counts.
void factor_in_slabs(Job& host, const Input& input, Factors& made);

struct Substitution {
  Triangle triangle;
  Transpose transpose;
};

// Solves with these in turn through lu.slabs, for an x on the host. It interchanges no rows.
// False, with nothing done, for a few columns, or if that device has ended or has no room.
bool solve_in_slabs(Job& host, const Lu& lu, std::array<Substitution, 2> steps, Matrix x);

}  // namespace towline::ops
