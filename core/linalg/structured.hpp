// Systems that need little or no elimination: a matrix that is taken to have zeros outside a
// triangle or a few diagonals, and one whose Cholesky factor is given.
#pragma once

#include "core/linalg/faults.hpp"
#include "core/linalg/system.hpp"

namespace towline {

// The entries of a square matrix that are read.
struct Pattern {
  enum Kind { triangular, diagonal, tridiagonal };

  Kind kind;
  Half half;  // of a triangle
};

// Copies, in the job's memory, of the matrices that an array of rank 3 then stands for.
Stack with_zeros(Job& job, const Array& a, Pattern pattern);

// These two fail on a singular matrix, and with `check` on one that is not finite. The matrix is
// not empty. The system lasts until the job collects.
std::unique_ptr<System> system_with_zeros(Job& job, const Placed& a, Pattern pattern, bool check);
// Of l l^H, or of u^H u.
std::unique_ptr<System> system_of_factor(Job& job, const Placed& factor, Half half, bool check);

}  // namespace towline
