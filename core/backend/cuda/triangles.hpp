// Solves with a triangle, by the fastest route that the GPU and the count of columns allow.
#pragma once

#include "core/backend/cuda/mail.hpp"
#include "core/backend/cuda/products.hpp"

namespace towline::cuda {

int64_t triangle_workspace(const Hardware& hardware, Type type, int64_t order, int64_t columns,
                           bool rough);

class Triangles : Immovable {
 public:
  Triangles(const Hardware& hardware, const kernels::Stream& stream, Products& products, Mail& mail)
      : hardware_(hardware), stream_(stream), products_(products), mail_(mail) {}

  void solve(Side side, const Triangular& t, Matrix x);

 private:
  // Solves with one block of the diagonal after another, and leaves the rest to products.
  void solve_in_blocks(Side side, const Triangular& t, Matrix x, int64_t width);
  void subtract(Side side, const Triangular& t, Matrix block, Matrix known, Matrix rest);
  void substitute(Side side, const Triangular& t, Matrix unknowns);
  // Null unless its own solve is there, and suits.
  Blas* blas_for(Type type, int64_t order, int64_t columns);

  const Hardware& hardware_;
  const kernels::Stream& stream_;
  Products& products_;
  Mail& mail_;
  Scratch ticket_{stream_.handle};
};

}  // namespace towline::cuda
