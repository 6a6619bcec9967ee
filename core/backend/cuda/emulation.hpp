// Double-precision products from products of bytes; see kernels/residues.hpp.
#pragma once

#include "core/backend/cuda/blas.hpp"
#include "core/backend/cuda/hardware.hpp"

namespace towline::cuda {

constexpr int64_t most_emulation_workspace = int64_t{2} << 30;

// The bytes that such a product would like. Zero where a plain one is as fast.
int64_t emulation_workspace(const Hardware& hardware, const ProductSize& size);

struct Emulator {
  // False, with c as it was, where a plain product is as fast or would be more accurate. It waits
  // for the stream to find out the latter.
  bool multiply(const Product& product) const;

  const Hardware& hardware;
  const kernels::Stream& stream;
  int multiprocessors;
  FunctionRef<Blas*()> blas;  // null for Towline's own kernel
};

}  // namespace towline::cuda
