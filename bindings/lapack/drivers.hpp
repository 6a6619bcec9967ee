// Each routine in terms of Towline's operations, for arguments that are known to be valid.
// They give LAPACK's info, and throw if Towline fails.
#pragma once

#include "attempt.hpp"

namespace towline::lapack {

int getrf(Attempt& attempt, const Matrix& a, int* pivots);
// The next two take Cholesky's way if the matrix is a triangle, and pivots are then null.
int solve(Attempt& attempt, const Matrix& a, int* pivots, const Matrix& b);
int solve_factored(Attempt& attempt, tow_transpose transpose, const Matrix& factors,
                   const int* pivots, const Matrix& b);
int getri(Attempt& attempt, const Matrix& factors, const int* pivots);
int potrf(Attempt& attempt, const Matrix& a);

struct Operand {
  Matrix matrix;
  tow_transpose transpose;
};

void gemm(Attempt& attempt, const void* alpha, const Operand& a, const Operand& b, const void* beta,
          const Matrix& c);
void trsm(Attempt& attempt, bool on_the_left, bool unit_diagonal, const void* alpha,
          const Operand& a, const Matrix& b);

}  // namespace towline::lapack
