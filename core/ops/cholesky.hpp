// a = L L^H, written once for every back end, for one matrix or many small ones.
#pragma once

#include "core/runtime/job.hpp"

namespace towline::ops {

void cholesky(Call& call, const Array& a, const Array& factor);

// For a column-major matrix in the job's memory. The lower half becomes L, and the rest is
// unspecified. Gives the first pivot that is not positive, from 1, or else 0. NaN passes through.
int64_t cholesky_in_place(Job& job, Matrix a);
// The same for each matrix.
std::vector<int64_t> cholesky_in_place(Job& job, Stack a);
// The first columns of one, on a queue. A pivot that is not positive stays on the diagonal.
void cholesky_panel(Queue& queue, Matrix a);

[[noreturn]] void fail_not_positive_definite(Call& call, const char* name, int64_t pivot);
Error not_positive_definite(const Call& call, const char* name, int64_t pivot);

}  // namespace towline::ops
