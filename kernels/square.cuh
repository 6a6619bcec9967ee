// The square on the diagonal that ends a band of a triangle. It lies in shared memory.
#pragma once

#include "kernels/launch.cuh"

namespace towline::kernels {

constexpr int band_rows = 64;
constexpr int band_threads = 256;

// A lane holds two rows of each column: its own number, and 32 more.
template <class T>
class Square {
 public:
  // Of the inverse's columns, for each warp.
  static constexpr int run = band_rows / (band_threads / 32);

  // The whole block calls this.
  __device__ void load(const Strided<T>& t, int top, TriangleShape shape) {
    const auto entry = [&](int row, int column) {
      return top + row < t.rows ? conjugate_if(shape.conjugated, t(top + row, top + column)) : T{};
    };
    const bool down = t.runs_down_columns();
#pragma unroll
    for (int start = 0; start < band_rows; start += band_threads / band_rows) {
      const int along = threadIdx.x % band_rows;
      const int across = start + threadIdx.x / band_rows;
      const int row = down ? along : across;
      const int column = down ? across : along;
      if (column < row) below_[place(row, column)] = entry(row, column);
    }
    if (threadIdx.x == 0) divided_ = false;
    if (threadIdx.x < band_rows && !shape.unit) {
      const T pivot = top + threadIdx.x < t.rows ? entry(threadIdx.x, threadIdx.x) : T{1};
      divisors_[threadIdx.x] = Divisor<T>::of(pivot, size_key(pivot));
    }
  }

  // Divides each column by its pivot, unless an entry would leave the range. That takes the
  // divisions out of the chain of steps. The whole block calls this, and a barrier must follow.
  __device__ void divide_columns() {
    using Limits = std::numeric_limits<Real<T>>;
    constexpr int at_once = band_threads / band_rows;
    const int row = threadIdx.x % band_rows;
    T quotients[band_rows / at_once];
    bool in_range = true;
    __syncthreads();
#pragma unroll
    for (int column = threadIdx.x / band_rows, i = 0; i < band_rows / at_once;
         ++i, column += at_once) {
      const T entry = column < row ? below_[place(row, column)] : T{};
      quotients[i] = divisors_[column].divide(entry);
      const Real<T> size = magnitude(quotients[i]);
      in_range &= size <= Limits::max() && (size >= Limits::min() || magnitude(entry) == 0);
    }
    if (!__syncthreads_and(in_range)) return;
    if (threadIdx.x == 0) divided_ = true;
#pragma unroll
    for (int column = threadIdx.x / band_rows, i = 0; i < band_rows / at_once;
         ++i, column += at_once) {
      if (column < row) below_[place(row, column)] = quotients[i];
    }
  }

  template <int Count>
  __device__ void solve(bool unit, T (&values)[Count][2]) const {
    unit || divided_ ? substitute<true>(values) : substitute<false>(values);
    if (!divided_) return;
#pragma unroll
    for (auto& column : values) {
      for (int half = 0; half < 2; ++half) {
        column[half] = divisors_[32 * half + threadIdx.x % 32].divide(column[half]);
      }
    }
  }

  __device__ void invert(bool unit, T (&inverse)[run][2]) const {
#pragma unroll
    for (int c = 0; c < run; ++c) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        inverse[c][half] = 32 * half + threadIdx.x % 32 == threadIdx.x / 32 * run + c ? T{1} : T{};
      }
    }
    solve(unit, inverse);
  }

 private:
  static __device__ int place(int row, int column) {
    return column * (2 * band_rows - 3 - column) / 2 + row - 1;
  }

  template <bool Unit, int Count>
  __device__ void substitute(T (&values)[Count][2]) const {
    constexpr int unrolled = Count == 1 ? 32 : Count < run ? 8 : 2;
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Divisor<T> divisor = Unit ? Divisor<T>{} : divisors_[32 * half + lane];
      const auto unknown = [&](T value) { return Unit ? value : divisor.divide(value); };
#pragma unroll unrolled
      for (int k = 32 * half; k < 32 * half + 32; ++k) {
#pragma unroll
        for (auto& column : values) {
          const T solved = from_lane(unknown(column[half]), k % 32);
#pragma unroll
          for (int h = half; h < 2; ++h) {
            const bool below = 32 * h + lane > k;
            const T factor = below_[below ? place(32 * h + lane, k) : 0];
            if (below) column[h] = minus_product(column[h], factor, solved);
          }
        }
      }
#pragma unroll
      for (auto& column : values) column[half] = unknown(column[half]);
    }
  }

  T below_[band_rows * (band_rows - 1) / 2];  // column after column
  Divisor<T> divisors_[band_rows];
  bool divided_;
};

}  // namespace towline::kernels
