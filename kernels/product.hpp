// Products and triangular solves that need no library, on any GPU.
#pragma once

#include <complex>

#include "kernels/kernels.hpp"

namespace towline::kernels {

// c = alpha a b + beta c for each matrix of c, where a and b have any strides. With a beta of zero,
// c is not read.
struct StridedProduct {
  Stack a;
  Stack b;
  Stack c;
  bool conjugate_a = false;
  bool conjugate_b = false;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
};

struct ProductPlan {
  int multiprocessors = 0;
  bool on_tensor_cores = false;  // for double precision
  // A lone product that is too small to fill the GPU is cut along its depth, into this many parts.
  // They take a dense copy of c each in `partial_sums`.
  int64_t parts = 1;
  std::byte* partial_sums = nullptr;
};
constexpr int smallest_product_tile = 32;
void multiply_in_tiles(const Stream& stream, const StridedProduct& product, ProductPlan plan);

// Which entries of a square matrix count.
enum class Entries { all, lower, upper, unit_lower, unit_upper };
// The same in one pass over a for each column of c, which has any strides too.
void multiply_by_rows(const Stream& stream, const StridedProduct& product,
                      Entries entries = Entries::all);

// x = inverse(t) x, for the lower half of t and any number of columns. Both have any strides.
constexpr int64_t widest_square = 64;
void solve_square(const Stream& stream, Matrix t, TriangleShape shape, Matrix x);

}  // namespace towline::kernels
