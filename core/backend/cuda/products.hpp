// Products, by the fastest route that the type, the shape and the workspace allow.
#pragma once

#include "core/backend/cuda/blas.hpp"
#include "core/backend/cuda/hardware.hpp"
#include "core/backend/cuda/scratch.hpp"

namespace towline::cuda {

class Products : Immovable {
 public:
  Products(const Hardware& hardware, const kernels::Stream& stream)
      : hardware_(hardware), stream_(stream), addresses_(stream.handle) {}

  // For when the stream has changed to one with so many multiprocessors, or zero for all.
  void follow_stream(int multiprocessors) noexcept {
    multiprocessors_ = multiprocessors;
    if (blas_) blas_->move_to(stream_.handle, multiprocessors);
  }

  // Small problems never need it, and so never wait for cuBLAS to load.
  Blas& blas();

  void multiply(const Product& product);
  // c -= a b to 22 bits, where no |re| + |im| in a is above `largest`. False if Towline's own
  // kernel does not suit the GPU or the layout, or the workspace is too small.
  bool subtract_in_halves(Matrix a, float largest, Matrix b, Matrix c, Workspace workspace);

 private:
  int multiprocessors() const {
    return multiprocessors_ > 0 ? multiprocessors_ : hardware_.multiprocessors;
  }
  // Whether cuBLAS's strided products may share an operand, or parts of one, between matrices.
  bool may_share_operands();
  bool may_split();
  void multiply_listed(const Product& product);
  // c -= a b. False if the route does not suit, or the workspace is too small.
  bool update(Matrix a, Matrix b, Matrix c, Workspace workspace);
  bool subtract_split(Matrix a, Matrix b, Matrix c, Workspace workspace);
  bool subtract_in_three(Matrix a, Matrix b, Matrix c, Workspace workspace);

  const Hardware& hardware_;
  const kernels::Stream& stream_;
  int multiprocessors_ = 0;
  std::optional<Blas> blas_;
  Scratch addresses_;
};

}  // namespace towline::cuda
