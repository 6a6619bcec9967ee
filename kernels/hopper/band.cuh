// A band of a matrix's rows times a few columns, on the double-precision tensor cores. The band
// passes through shared memory in square tiles, at the speed of the GPU's memory.
#pragma once

#include "kernels/hopper/bands.hpp"
#include "kernels/hopper/double_tensor.cuh"
#include "kernels/square.cuh"

namespace towline::kernels {

// A warp has 16 rows, and one half of each tile's depth. The columns are `Eights` times eight real
// ones, of which a complex one is two.
template <class T, int Eights>
class Band {
 public:
  static constexpr int parts = RealNumber<T> ? 1 : 2;
  static constexpr int columns = 8 * Eights / parts;
  static constexpr int stages = sizeof(T) == 16 ? 2 : 3;
  // Spare elements put the lanes' loads in different banks.
  static constexpr int pitch = band_rows + 4;
  static constexpr int column_pitch = band_rows + 32 / sizeof(T);
  // Of the real numbers in a Sheet, column after column, each thread moves so many.
  static constexpr int share = band_rows * 8 * Eights / band_threads;

  using Sums = double[Eights][4];
  using Tile = T[band_rows * std::max(pitch, column_pitch)];
  struct Sheet {
    __device__ double& operator()(int row, int real_column) {
      return reals[(real_column / parts * pitch + row) * parts + real_column % parts];
    }
    __device__ double& in_order(int index) {
      return reals[index + index / (band_rows * parts) * (pitch - band_rows) * parts];
    }
    __device__ Wide<T> entry(int row, int column) const {
      return reinterpret_cast<const Wide<T>*>(reals)[column * pitch + row];
    }
    alignas(16) double reals[8 * Eights * pitch];
  };
  struct Shared {
    Tile tiles[stages];
    Sheet sheets[2];
  };

  __device__ Band(Shared& shared, const Strided<T>& a, int top)
      : shared_(shared), a_(a), top_(top), down_(a.runs_down_columns()) {}

  // Of the band, for sums[e][q].
  static __device__ int row_of(int q) { return threadIdx.x % 128 / 32 * 16 + q / 2 * 8 + g(); }
  static __device__ int real_column_of(int e, int q) { return 8 * e + threadIdx.x % 4 * 2 + q % 2; }
  static __device__ int half() { return threadIdx.x / 128; }
  // Of a tile, for each of the warp's eight steps.
  static __device__ int depth_of(int step) { return 32 * half() + 4 * step + threadIdx.x % 4; }

  // Calls use(left, right) for each of the first tiles, where those are as `multiply` wants them.
  // `sides` gives the columns: it is asked to `request` a tile's rows, and later to `store` them.
  template <class Sides, class Use>
  __device__ void pass(int count, Sides& sides, const Use& use) const {
    for (int index = 0; index < stages - 1; ++index) request(index, count);
    if (count > 0) sides.request(0);
#pragma unroll 1
    for (int index = 0; index < count; ++index) {
      Sheet& sheet = shared_.sheets[index % 2];
      sides.store(index, sheet);
      asm volatile("cp.async.wait_group %0;" ::"n"(stages - 2) : "memory");
      __syncthreads();
      request(index + stages - 1, count);
      if (index + 1 < count) sides.request(index + 1);
      const int row_step = down_ ? 1 : pitch;
      const int depth_step = down_ ? column_pitch : 1;
      const T* const first =
          shared_.tiles[index % stages] + row_of(0) * row_step + depth_of(0) * depth_step;
      use([&](int step, int lower) { return first[8 * lower * row_step + 4 * step * depth_step]; },
          [&](int row, int real_column) { return sheet(row, real_column); });
    }
  }

  // Adds this warp's part of a tile's product, and the same of the magnitudes if there are bounds.
  // The two real columns of a complex bound are still to be added.
  template <class Left, class Right, class... Bounds>
  static __device__ void multiply(const Left& left, bool conjugated, const Right& right, Sums& sums,
                                  Bounds&... bounds) {
#pragma unroll
    for (int step = 0; step < 8; ++step) {
      const Wide<T> a[2]{converted<Wide<T>>(left(step, 0)), converted<Wide<T>>(left(step, 1))};
#pragma unroll
      for (int e = 0; e < Eights; ++e) {
        const double b = right(depth_of(step), 8 * e + g());
        add_product(sums[e], {real_part(a[0]), real_part(a[1])}, b);
        (add_product(bounds[e], {magnitude(a[0]), magnitude(a[1])}, without_sign(b)), ...);
      }
#pragma unroll
      for (int e = 0; e < Eights * (parts - 1); ++e) {
        add_product(sums[e], {imaginary_part(a[0]), imaginary_part(a[1])},
                    negated(right(depth_of(step), 8 * e + (g() ^ 1)), g() % 2 == conjugated));
      }
    }
  }

  // The whole block calls this. Each half of the depth then has its sums in a sheet.
  __device__ void lay_out(const Sums& sums) const {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4 * Eights; ++i) {
      shared_.sheets[half()](row_of(i % 4), real_column_of(i / 4, i % 4)) = sums[i / 4][i % 4];
    }
    __syncthreads();
  }
  __device__ Wide<T> total(int row, int column) const {
    return shared_.sheets[0].entry(row, column) + shared_.sheets[1].entry(row, column);
  }
  // Shares the entries of so many columns among the threads.
  template <class Body>
  static __device__ void for_each_entry(int count, const Body& body) {
#pragma unroll
    for (int start = 0; start < columns; start += band_threads / band_rows) {
      const int column = start + threadIdx.x / band_rows;
      if (column < count) body(threadIdx.x % band_rows, column);
    }
  }

 private:
  static __device__ int g() { return threadIdx.x % 32 / 4; }

  // Neighbouring lanes read neighbouring elements. What lies beyond the matrix becomes zeros.
  __device__ void request(int index, int count) const {
    constexpr int at_once = band_threads / band_rows;
    if (index < count) {
      const int along = threadIdx.x % band_rows;
      const int across = threadIdx.x / band_rows;
      const int64_t row = top_ + (down_ ? along : across);
      const int64_t column = int64_t{index} * band_rows + (down_ ? across : along);
      const int64_t left_over = row >= a_.rows || column >= a_.columns ? 0
                                : down_                                ? a_.columns - column
                                                                       : a_.rows - row;
      const int present = static_cast<int>(min(left_over, int64_t{band_rows}));
      const int lines = down_ ? column_pitch : pitch;
      const auto* from = reinterpret_cast<const std::byte*>(&a_(row, column));
      const int64_t stride = at_once * (down_ ? a_.column_stride : a_.row_stride);
      T* to = shared_.tiles[index % stages] + across * lines + along;
#pragma unroll
      for (int line = 0; line < band_rows; line += at_once, from += stride, to += at_once * lines) {
        copy_or_clear(to, from, line < present);
      }
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  }

  static __device__ void copy_or_clear(T* to, const std::byte* from, bool present) {
    const uint32_t place = __cvta_generic_to_shared(to);
    const uint32_t bytes = present ? sizeof(T) : 0;
    if constexpr (sizeof(T) == 16) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place), "l"(from),
                   "r"(bytes)
                   : "memory");
    } else {
      asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(place), "l"(from),
                   "r"(bytes), "n"(sizeof(T))
                   : "memory");
    }
  }

  Shared& shared_;
  const Strided<T>& a_;
  int top_;
  bool down_;
};

// Calls `body` with a zero of the type, and the plan's `eights` as a constant.
template <class Body>
void dispatch_band(Type type, const BandPlan& plan, const Body& body) {
  dispatch<Complex>(type, [&]<class T>(T zero) {
    if (plan.eights == 1) return body(zero, std::integral_constant<int, 1>{});
    if (plan.eights == 3) return body(zero, std::integral_constant<int, 3>{});
    body(zero, std::integral_constant<int, RealNumber<T> ? 3 : 5>{});
  });
}

}  // namespace towline::kernels
