// A block that reduces some lines of a matrix, each shared among several threads. The order of the
// additions is fixed, so the result has the same bits every time.
#pragma once

#include "kernels/launch.cuh"

namespace towline::kernels {

// `Along` says that a line is contiguous, so that neighbouring lanes should take the same one.
template <int Lines, int Slices, bool Along>
struct Sharing {
  static constexpr int lines = Lines;
  static constexpr int slices = Slices;
  static constexpr int threads = Lines * Slices;

  static Grid grid(int64_t count) { return {blocks_for(count, Lines), threads}; }
  static __device__ int slice() { return Along ? threadIdx.x % Slices : threadIdx.x / Lines; }
  static __device__ int64_t line() {
    return int64_t{blockIdx.x} * Lines + (Along ? threadIdx.x / Slices : threadIdx.x % Lines);
  }

  // The whole block calls this once for each type of value. The result is in slice 0.
  template <class Value, class Combine>
  static __device__ Value reduce(Value value, const Combine& combine) {
    __shared__ Value values[threads];
    for (int distance = Slices / 2; distance > 0; distance /= 2) {
      if (slice() >= distance && slice() < 2 * distance) values[threadIdx.x] = value;
      __syncthreads();
      if (slice() < distance) {
        value = combine(value, values[threadIdx.x + distance * (Along ? 1 : Lines)]);
      }
    }
    return value;
  }
};

using BlockForEachLine = Sharing<1, 256, true>;
using WarpForEachLine = Sharing<16, 32, true>;
using LaneForEachLine = Sharing<32, 16, false>;

}  // namespace towline::kernels
