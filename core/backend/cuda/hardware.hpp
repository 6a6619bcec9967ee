// What a GPU can do. Every choice of a route follows from this.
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
  int single_to_double_speed = 2;
  bool overlaps_launches = false;
  bool has_tensor_cores = true;
  // Whether the driver ends a kernel that runs for about 2 s, as it does where there is a display.
  bool has_time_limit = false;

  bool has_slow_doubles() const { return single_to_double_speed > 4; }
  // Whether six bfloat16 products take less time than one in single precision.
  bool has_fast_bfloats() const { return capability >= 80 && !has_slow_doubles(); }
  bool has_double_tensor_cores() const { return capability >= 80 && !has_slow_doubles(); }
  bool has_byte_tensor_cores() const { return capability >= 75 && has_tensor_cores; }
  // Whether the kernels of kernels/hopper serve it.
  bool is_hopper() const {
    return capability == 90 && cluster_blocks > 0 && !tuning.portable_products;
  }
  // Whether subtract_complex_product does a factorization's plain products, and cuBLAS none.
  bool has_own_products(Type type) const { return type == Type::complex128 && is_hopper(); }

  // Whether so many products of two entries, without tensor cores, are too many for one launch. A
  // multiprocessor has at least 64 lanes, of which 2 or 32 take double precision, at 1 GHz or more.
  bool is_too_long(Type type, double products) const {
    const double seconds = tuning.longest_launch > 0 ? tuning.longest_launch : 0.25;
    const double lanes = !is_double(type) ? 64 : has_slow_doubles() ? 2 : 32;
    return (has_time_limit || has_slow_doubles() || tuning.longest_launch > 0) &&
           products * (is_complex(type) ? 4 : 1) > seconds * lanes * multiprocessors * 1e9;
  }
};

}  // namespace towline::cuda
