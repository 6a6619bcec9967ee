// A thread's sums in a tile of a product. It has `down` x `across` of them, and sum (i, j) is that
// of row top() + row(i) and column left() + column(j).
#pragma once

#include "kernels/product_terms.cuh"

namespace towline::kernels {

constexpr int product_threads = 128;

// Some of the depth of a's rows, or of b's columns. The spare places keep lanes off each other's
// banks.
template <class T, int Lines, int Depth>
struct alignas(16) Slice {
  static constexpr int pitch = Lines + (words_in<T> == 4 ? 2 : 4);
  __device__ const T& operator()(int line, int k) const { return all[k * pitch + line]; }

  T all[Depth * pitch];
};

// Threads lie 16 down and 8 across, and read their lines in runs of up to 16 bytes.
template <class T, int Rows, int Columns>
class PlainSums {
  static constexpr int run_down = std::min(4 / words_in<T>, Rows / 16);
  static constexpr int run_across = 4 / words_in<T>;

 public:
  static constexpr int down = Rows / 16;
  static constexpr int across = Columns / 8;

  static __device__ int top() { return threadIdx.x % 16 * run_down; }
  static __device__ int left() { return threadIdx.x / 16 * run_across; }
  static constexpr int row(int i) { return i / run_down * run_down * 16 + i % run_down; }
  static constexpr int column(int j) { return j / run_across * run_across * 8 + j % run_across; }
  __device__ T operator()(int i, int j) const { return sums_[i][j]; }

  template <int Depth>
  __device__ void add(const Slice<T, Rows, Depth>& a, const Slice<T, Columns, Depth>& b) {
    constexpr int unrolled = RealNumber<T> ? 8 : 4;
#pragma unroll unrolled
    for (int k = 0; k < Depth; ++k) {
      Run<run_down> ours[down / run_down];
#pragma unroll
      for (int i = 0; i < down; i += run_down) {
        ours[i / run_down] = reinterpret_cast<const Run<run_down>&>(a(top() + row(i), k));
      }
#pragma unroll
      for (int first = 0; first < across; first += run_across) {
        const auto run = reinterpret_cast<const Run<run_across>&>(b(left() + column(first), k));
#pragma unroll
        for (int e = 0; e < run_across * down; ++e) {
          const int i = e % down;
          T& sum = sums_[i][first + e / down];
          sum = plus_product(sum, ours[i / run_down].of[i % run_down], run.of[e / down]);
        }
      }
    }
  }

 private:
  template <int Length>
  struct alignas(Length * sizeof(T)) Run {
    T of[Length];
  };

  T sums_[down][across]{};
};

// Each warp has a quarter of the tile. In an instruction, lane 4 g + t holds a(g, t), a(g + 8, t)
// and b(t, g); and of the sums, columns 2 t and 2 t + 1 in row g and then in row g + 8.
template <class T, int Rows, int Columns>
class TensorSums {
 public:
  static constexpr int down = Rows / 16;
  static constexpr int across = Columns / 8;

  static __device__ int top() { return threadIdx.x / 32 % 2 * (Rows / 2) + threadIdx.x % 32 / 4; }
  static __device__ int left() { return threadIdx.x / 64 * (Columns / 2) + threadIdx.x % 4 * 2; }
  static constexpr int row(int i) { return 8 * i; }
  static constexpr int column(int j) { return j / 2 * 8 + j % 2; }
  __device__ T operator()(int i, int j) const {
    const auto& parts = sums_[i / 2][j / 2];
    T sum{parts[0][i % 2 * 2 + j % 2]};
    if constexpr (!RealNumber<T>) sum.im = parts[1][i % 2 * 2 + j % 2];
    return sum;
  }

  template <int Depth>
  __device__ void add(const Slice<T, Rows, Depth>& a, const Slice<T, Columns, Depth>& b) {
    const int first_column = threadIdx.x / 64 * (Columns / 2) + threadIdx.x % 32 / 4;
#pragma unroll
    for (int start = 0; start < Depth; start += 4) {
      const int k = start + threadIdx.x % 4;
      T ours[down];
#pragma unroll
      for (int i = 0; i < down; ++i) ours[i] = a(top() + row(i), k);
#pragma unroll
      for (int j = 0; j < across / 2; ++j) {
        const T right = b(first_column + 8 * j, k);
#pragma unroll
        for (int i = 0; i < down / 2; ++i) step(sums_[i][j], ours[2 * i], ours[2 * i + 1], right);
      }
    }
  }

 private:
  static __device__ void step(double (&sums)[1][4], double upper, double lower, double b) {
    add_product(sums[0], upper, lower, b);
  }
  static __device__ void step(double (&sums)[2][4], Complex<double> upper, Complex<double> lower,
                              Complex<double> b) {
    const double negated = __hiloint2double(__double2hiint(b.im) ^ INT32_MIN, __double2loint(b.im));
    add_product(sums[0], upper.re, lower.re, b.re);
    add_product(sums[1], upper.re, lower.re, b.im);
    add_product(sums[0], upper.im, lower.im, negated);
    add_product(sums[1], upper.im, lower.im, b.re);
  }

  static __device__ void add_product(double (&sums)[4], double upper, double lower, double b) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(upper), "d"(lower), "d"(b));
#else
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%4},{%6},{%0,%1};\n\t"
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2,%3},{%5},{%6},{%2,%3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(upper), "d"(lower), "d"(b));
#endif
  }

  double sums_[down / 2][across / 2][words_in<T> / 2][4]{};
};

// Code for a capability without such tensor cores may yet run on a GPU that has them.
#if __CUDA_ARCH__ >= 800
template <class T, int Rows, int Columns, bool OnTensorCores>
using TileSums =
    std::conditional_t<OnTensorCores, TensorSums<T, Rows, Columns>, PlainSums<T, Rows, Columns>>;
#else
template <class T, int Rows, int Columns, bool>
using TileSums = PlainSums<T, Rows, Columns>;
#endif

}  // namespace towline::kernels
