// What a GPU can do.
#pragma once

#include "core/backend/cuda/api.hpp"
#include "core/backend/tuning.hpp"
#include "core/base/type.hpp"

namespace towline::cuda {

struct Hardware {
  CUdevice device = 0;
  int capability = 0;  // 90 for 9.0
  int multiprocessors = 0;
  int shared_bytes = 0;    // the most that a block may have
  int cluster_blocks = 0;  // the most that a leaf may have; 0 without clusters
  bool overlaps_launches = false;
  bool has_tensor_cores = true;
  // Whether six bfloat16 products take less time than one in single precision.
  bool has_fast_bfloats = false;
  bool has_slow_doubles = false;

  // Whether the kernels of kernels/hopper serve it.
  bool is_hopper() const {
    return capability == 90 && cluster_blocks > 0 && !tuning.portable_products;
  }
  // Whether subtract_complex_product does a factorization's plain products, and cuBLAS none.
  bool has_own_products(Type type) const { return type == Type::complex128 && is_hopper(); }
};

}  // namespace towline::cuda
