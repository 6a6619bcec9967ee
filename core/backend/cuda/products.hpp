// Products, by the fastest route that the type, the shape and the workspace allow.
#pragma once

#include "core/backend/cuda/plain_products.hpp"

namespace towline::cuda {

class Products : public PlainProducts {
 public:
  using PlainProducts::PlainProducts;

  void multiply(const Product& product);
  // c -= a b to 22 bits, where no |re| + |im| in a is above `largest`. False if Towline's own
  // kernel does not suit the GPU or the layout, or the workspace is too small.
  bool subtract_in_halves(Matrix a, float largest, Matrix b, Matrix c, Workspace workspace);

 private:
  // Null where cuBLAS is missing, or its tensor products are slow or not to be trusted.
  Blas* tensor_blas();
  // c -= a b. False if the route does not suit, or the workspace is too small.
  bool update(Matrix a, Matrix b, Matrix c, Workspace workspace);
  bool subtract_split(Matrix a, Matrix b, Matrix c, Workspace workspace);
  bool subtract_in_three(Matrix a, Matrix b, Matrix c, Workspace workspace);
};

}  // namespace towline::cuda
