// The solve with a small unit triangle and many columns, which gives the rows of U.
#include "kernels/launch.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 256;

// A warp holds `Each` whole columns. The triangle passes through shared memory in strips, and the
// next strip is on its way while one is in use.
template <class T, int Each>
__global__ __launch_bounds__(threads) void unit_lower(Columns<T> l, Columns<T> b) {
  constexpr int order = widest_unit_lower;
  constexpr int parts = order / 32;
  constexpr int strip_width = 16;
  constexpr int fetched = order * strip_width / threads;
  __shared__ T strip[strip_width][order];
  await_earlier_kernels();
  const int lane = threadIdx.x % 32;
  const int left = (blockIdx.x * threads + threadIdx.x) / 32 * Each;
  const auto inside = [&](int p, int c) { return 32 * p + lane < b.rows && left + c < b.columns; };
  T next[fetched];
  const auto fetch = [&](int start) {
#pragma unroll
    for (int i = 0; i < fetched; ++i) {
      const int row = threadIdx.x % order;
      const int column = start + threadIdx.x / order * fetched + i;
      next[i] = column < row && row < l.rows ? l(row, column) : T{};
    }
  };
  fetch(0);
  T x[parts][Each];
#pragma unroll
  for (int p = 0; p < parts; ++p) {
#pragma unroll
    for (int c = 0; c < Each; ++c) x[p][c] = inside(p, c) ? b(32 * p + lane, left + c) : T{};
  }

#pragma unroll
  for (int part = 0; part < parts; ++part) {
#pragma unroll 1
    for (int start = 32 * part; start < min(32 * part + 32, l.rows); start += strip_width) {
      __syncthreads();
#pragma unroll
      for (int i = 0; i < fetched; ++i) {
        strip[threadIdx.x / order * fetched + i][threadIdx.x % order] = next[i];
      }
      __syncthreads();
      fetch(start + strip_width);
#pragma unroll 8
      for (int k = 0; k < strip_width; ++k) {
#pragma unroll
        for (int c = 0; c < Each; ++c) {
          const T solved = from_lane(x[part][c], start % 32 + k);
#pragma unroll
          for (int p = part; p < parts; ++p) {
            x[p][c] = minus_product(x[p][c], strip[k][32 * p + lane], solved);
          }
        }
      }
    }
  }
#pragma unroll
  for (int p = 0; p < parts; ++p) {
#pragma unroll
    for (int c = 0; c < Each; ++c) {
      if (inside(p, c)) b(32 * p + lane, left + c) = x[p][c];
    }
  }
}

}  // namespace

void solve_unit_lower(const Stream& stream, Matrix l, Matrix b) {
  dispatch<Complex>(l.type, [&]<class T>(T) {
    constexpr int several = words_in<T> == 4 ? 2 : 4;
    const bool few = b.columns <= 2048;
    Grid grid{blocks_for(b.columns, threads / 32 * (few ? 1 : several)), threads};
    // Shared memory that they do not use keeps the blocks apart.
    const bool apart = b.columns <= 256 && stream.overlaps_launches;
    if (apart) grid.shared_bytes = grid.most_shared_bytes = 64 << 10;
    launch(stream.overlapping(apart || !few), few ? unit_lower<T, 1> : unit_lower<T, several>, grid,
           Columns<T>(l), Columns<T>(b));
  });
}

}  // namespace towline::kernels
