// Products and triangles on one stream.
#pragma once

#include "core/backend/algebra.hpp"
#include "core/backend/cuda/products.hpp"
#include "core/backend/cuda/scratch.hpp"

namespace towline::cuda {

class StreamAlgebra : public Algebra {
 public:
  StreamAlgebra(const kernels::Stream& stream, Products& products)
      : stream_(stream), products_(products) {}

  void multiply(const Product& product) override;
  void divide(Side side, const Triangular& t, Matrix x) override;
  void complete(Matrix a, Half given, Symmetry symmetry) override;
  void set_identity(Matrix a) override;
  void conjugate(Matrix a) override;
  void scale_rows(Matrix a, const double* scales) override;
  void multiply_column(const Triangular& t, Matrix x) override;
  void copy_lower(Stack source, Stack destination, Above above) override;
  void cholesky_leaves(Stack a) override;
  void factor_each(Stack a, int32_t* pivots) override;

 private:
  const kernels::Stream& stream_;
  Products& products_;
  Scratch tickets_{stream_.handle};
  Scratch addresses_{stream_.handle};
};

}  // namespace towline::cuda
