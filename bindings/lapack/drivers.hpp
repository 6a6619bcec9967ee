// Each routine in terms of Towline's operations, for arguments that are known to be valid.
// They give LAPACK's info, and throw if Towline fails.
#pragma once

#include "attempt.hpp"

namespace towline::lapack {

int getrf(Attempt& attempt, const Matrix& a, Integers pivots);
// The next two take Cholesky's way if the matrix is a triangle, and there are then no pivots.
int solve(Attempt& attempt, const Matrix& a, Integers pivots, const Matrix& b);
int solve_factored(Attempt& attempt, tow_transpose transpose, const Matrix& factors,
                   Integers pivots, const Matrix& b);
int getri(Attempt& attempt, const Matrix& factors, Integers pivots);
int potrf(Attempt& attempt, const Matrix& a);

struct Operand {
  Matrix matrix;
  tow_transpose transpose;
};

void gemm(Attempt& attempt, const void* alpha, const Operand& a, const Operand& b, const void* beta,
          const Matrix& c);
// c is a triangle, and receives that of alpha op(a) op(a)' + beta c.
void syrk(Attempt& attempt, const void* alpha, const Operand& a, const void* beta, const Matrix& c);
void trsm(Attempt& attempt, bool on_the_left, bool unit_diagonal, const void* alpha,
          const Operand& a, const Matrix& b);

}  // namespace towline::lapack
