// Products in their operands' own arithmetic: by cuBLAS where it is there and faster, and otherwise
// by Towline's kernels.
#pragma once

#include "core/backend/cuda/blas.hpp"
#include "core/backend/cuda/hardware.hpp"
#include "core/backend/cuda/scratch.hpp"

namespace towline::cuda {

class PlainProducts : Immovable {
 public:
  PlainProducts(const Hardware& hardware, const kernels::Stream& stream)
      : hardware_(hardware), stream_(stream), scratch_(stream.handle) {}

  // For when the stream has changed to one with so many multiprocessors, or zero for all.
  void follow_stream(int multiprocessors) noexcept {
    multiprocessors_ = multiprocessors;
    if (blas_) blas_->move_to(stream_.handle, multiprocessors);
  }

  // Null if cuBLAS is missing or does not start. It takes long to load, so small work never asks.
  Blas* blas();
  // The program may have added a folder, or freed some memory.
  void look_for_blas_again() { lacks_blas_ = false; }
  // Whether so many products of two entries are worth asking for it.
  static bool is_large(Type type, double products);

  void multiply_plainly(const Product& product);
  void multiply_column(const Triangular& t, Matrix x);

 protected:
  int multiprocessors() const {
    return multiprocessors_ > 0 ? multiprocessors_ : hardware_.multiprocessors;
  }

  const Hardware& hardware_;
  const kernels::Stream& stream_;

 private:
  Blas* blas_for(const Product& product);

  int multiprocessors_ = 0;
  std::optional<Blas> blas_;
  bool lacks_blas_ = false;
  Scratch scratch_;
};

}  // namespace towline::cuda
