// BLAS and LAPACK's LU on views, on the calling thread.
#pragma once

#include "core/backend/algebra.hpp"

namespace towline::blas {

// Leaves pivots that count from 0 at the panel's top row.
void getrf(Matrix a, int32_t* pivots);
void multiply(const Product& product);
void subtract_product(Matrix a, Matrix b, Matrix c);
void divide(Side side, const Triangular& t, Matrix x);
void multiply_column(const Triangular& t, Matrix x);
void solve_triangular(Matrix lu, Triangle triangle, Transpose transpose, Matrix x);

}  // namespace towline::blas
