// The private OpenBLAS. It runs on the calling thread alone: Towline's own workers share the work
// out, which keeps forks, small stacks and each context's `threads` under our control.
#pragma once

#include <string>

#include "core/backend/queue.hpp"

namespace towline::blas {

// Leaves pivots that count from 0 at the panel's top row.
void getrf(Matrix a, int32_t* pivots);
void subtract_product(Matrix a, Matrix b, Matrix c);
void solve_triangular(Matrix lu, Triangle triangle, Transpose transpose, Matrix x);

std::string describe();

}  // namespace towline::blas
