// c -= a b, by the fastest route that the type, the shape and the workspace allow.
#pragma once

#include <optional>

#include "core/backend/cuda/blas.hpp"
#include "core/backend/cuda/device.hpp"

namespace towline::cuda {

class Products : Immovable {
 public:
  Products(const Hardware& hardware, const kernels::Stream& stream, int multiprocessors)
      : hardware_(hardware), stream_(stream), multiprocessors_(multiprocessors) {}

  // Small problems never need it, and so never wait for cuBLAS to load.
  Blas& blas();

  void subtract(Matrix a, Matrix b, Matrix c, Workspace workspace);

 private:
  // False if the workspace is too small.
  bool subtract_split(Matrix a, Matrix b, Matrix c, Workspace workspace);
  bool subtract_in_three(Matrix a, Matrix b, Matrix c, Workspace workspace);

  const Hardware& hardware_;
  const kernels::Stream& stream_;
  int multiprocessors_;
  std::optional<Blas> blas_;
};

}  // namespace towline::cuda
