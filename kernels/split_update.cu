// The product of hopper/split_product.cu for any GPU with tensor cores. Both operands are split as
// they go to shared memory, so it needs no workspace.
//
// A complex product is a real one of twice the height and depth, in which each column of a is
// followed by i times itself.
#include <cuda_fp16.h>
#include <mma.h>

#include "kernels/launch.cuh"
#include "kernels/split.hpp"

namespace towline::kernels {
namespace {

namespace wmma = nvcuda::wmma;

constexpr int threads = 256;
constexpr int tile = 128;
constexpr int slice = 32;
constexpr int unit = 16;  // a fragment's side
constexpr int warp_rows = 64;
constexpr int warp_columns = 32;
constexpr int pairs_each = tile * slice / 2 / threads;

// b's low parts are scaled up to keep them from underflowing, and their partners down to match.
constexpr float lift = 0x1p11F;
constexpr float b_scale = 0x1p3F;

template <class Use>
using Operand = wmma::fragment<Use, unit, unit, unit, __half, wmma::col_major>;
using Sums = wmma::fragment<wmma::accumulator, unit, unit, unit, float>;

// The high parts, and then the low. The spare rows put the lanes' loads in different banks.
struct Slice {
  __half a[2][slice][tile + 8];
  __half b[2][tile][slice + 8];
};

union alignas(32) Shared {
  Slice slice;
  float sums[threads / 32][unit][warp_rows + 4];
};

__device__ void put(float2 pair, float scale, float low_scale, __half& high, __half& low) {
  const __half2 rounded = __floats2half2_rn(pair.x * scale, pair.y * scale);
  const float2 kept = __half22float2(rounded);
  reinterpret_cast<__half2&>(high) = rounded;
  reinterpret_cast<__half2&>(low) = __floats2half2_rn(fma(pair.x, scale, -kept.x) * low_scale,
                                                      fma(pair.y, scale, -kept.y) * low_scale);
}

// A thread's share of a slice, on its way from global memory: pairs of neighbouring rows.
template <bool Paired>
class Delivery {
 public:
  __device__ void fetch(const Columns<float>& a, const Columns<float>& b, int top, int left,
                        int first) {
#pragma unroll
    for (int i = 0; i < pairs_each; ++i) {
      if (i < a_pairs) a_[i] = pair(a, top + a_row(), first / parts + a_column(i));
      b_[i] = pair(b, first + b_row(), left + b_column(i));
    }
  }

  __device__ void split(Slice& to, float a_scale) const {
    const auto put_a = [&](float2 pair, int column) {
      put(pair, a_scale, 1, to.a[0][column][a_row()], to.a[1][column][a_row()]);
    };
#pragma unroll
    for (int i = 0; i < pairs_each; ++i) {
      put(b_[i], b_scale, lift, to.b[0][b_column(i)][b_row()], to.b[1][b_column(i)][b_row()]);
      if (i >= a_pairs) continue;
      put_a(a_[i], parts * a_column(i));
      if (Paired) put_a({-a_[i].y, a_[i].x}, 2 * a_column(i) + 1);
    }
  }

 private:
  static constexpr int parts = Paired ? 2 : 1;
  static constexpr int a_pairs = pairs_each / parts;

  static __device__ int a_row() { return 2 * threadIdx.x % tile; }
  static __device__ int a_column(int i) { return 2 * (threadIdx.x + i * threads) / tile; }
  static __device__ int b_row() { return 2 * threadIdx.x % slice; }
  static __device__ int b_column(int i) { return 2 * (threadIdx.x + i * threads) / slice; }

  static __device__ float2 pair(const Columns<float>& m, int row, int column) {
    if (row >= m.rows || column >= m.columns) return {};
    if (Paired) return reinterpret_cast<const float2&>(m(row, column));
    return {m(row, column), row + 1 < m.rows ? m(row + 1, column) : 0};
  }

  float2 a_[pairs_each];
  float2 b_[pairs_each];
};

// One warp's part of a tile.
class Part {
 public:
  __device__ Part() {
    each([&](int i, int j) { wmma::fill_fragment(sums_[i][j], 0); });
  }

  // Tensor cores truncate as they add. So they start each slice from zero, with the small terms.
  __device__ void add(const Slice& from) {
    constexpr int steps = slice / unit;
    Operand<wmma::matrix_b> b[2][steps][columns];
#pragma unroll
    for (int k = 0; k < 2 * steps * columns; ++k) {
      const int part = k % 2;
      const int step = k / 2 % steps;
      const int j = k / 2 / steps;
      wmma::load_matrix_sync(b[part][step][j], &from.b[part][left() + j * unit][step * unit],
                             slice + 8);
    }
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      Sums fresh[columns];
      for (Sums& sums : fresh) wmma::fill_fragment(sums, 0);
      const auto add_term = [&](int of_a, int of_b) {
#pragma unroll
        for (int step = 0; step < steps; ++step) {
          Operand<wmma::matrix_a> a;
          wmma::load_matrix_sync(a, &from.a[of_a][step * unit][top() + i * unit], tile + 8);
#pragma unroll
          for (int e = 0; e < a.num_elements * of_b; ++e) a.x[e] *= __half{1 / lift};
#pragma unroll
          for (int j = 0; j < columns; ++j) wmma::mma_sync(fresh[j], a, b[of_b][step][j], fresh[j]);
        }
      };
      add_term(1, 0);
      add_term(0, 1);
      add_term(0, 0);
#pragma unroll
      for (int e = 0; e < Sums::num_elements * columns; ++e) {
        sums_[i][e % columns].x[e / columns] += fresh[e % columns].x[e / columns];
      }
    }
  }

  __device__ void subtract_from(const Columns<float>& c, int tile_top, int tile_left, float scale,
                                float (&room)[unit][warp_rows + 4]) const {
    each([&](int i, int j) {
      wmma::store_matrix_sync(&room[0][i * unit], sums_[i][j], warp_rows + 4, wmma::mem_col_major);
      if (i + 1 < rows) return;
      __syncwarp();
      float old[unit * warp_rows / 32];
      const auto visit = [&](const auto& body) {
#pragma unroll
        for (int e = 0; e < unit * warp_rows / 32; ++e) {
          const int down = 32 * e % warp_rows + threadIdx.x % 32;
          const int row = tile_top + top() + down;
          const int column = tile_left + left() + j * unit + 32 * e / warp_rows;
          if (row < c.rows && column < c.columns)
            body(c(row, column), old[e], room[32 * e / warp_rows][down]);
        }
      };
      visit([](float entry, float& kept, float) { kept = entry; });
      visit([&](float& entry, float kept, float sum) { entry = fma(-scale, sum, kept); });
      __syncwarp();
    });
  }

 private:
  static constexpr int rows = warp_rows / unit;
  static constexpr int columns = warp_columns / unit;

  static __device__ int top() { return threadIdx.x / 32 * warp_rows % tile; }
  static __device__ int left() { return threadIdx.x / 32 * warp_rows / tile * warp_columns; }

  template <class Body>
  static __device__ void each(const Body& body) {
#pragma unroll
    for (int k = 0; k < rows * columns; ++k) body(k % rows, k / rows);
  }

  Sums sums_[rows][columns];
};

template <bool Paired>
__global__ __launch_bounds__(threads) void split_update(Columns<float> a, float a_scale,
                                                        Columns<float> b, Columns<float> c) {
  __shared__ Shared shared;
  await_earlier_kernels();
  const int top = blockIdx.y * tile;
  const int left = blockIdx.x * tile;
  Part part;
  Delivery<Paired> next;
  next.fetch(a, b, top, left, 0);
  for (int first = 0; first < b.rows; first += slice) {
    next.split(shared.slice, a_scale);
    __syncthreads();
    next.fetch(a, b, top, left, first + slice);
    part.add(shared.slice);
    __syncthreads();
  }
  part.subtract_from(c, top, left, 1 / (a_scale * b_scale), shared.sums[threadIdx.x / 32]);
}

}  // namespace

void subtract_split_update(const Stream& stream, Matrix a, float largest, Matrix b, Matrix c) {
  const Columns<float> sums(real_parts_of(c));
  launch(stream, is_complex(c.type) ? split_update<true> : split_update<false>,
         {{blocks_for(sums.columns, tile), blocks_for(sums.rows, tile)}, threads},
         Columns<float>(real_parts_of(a)), 0x1p15F / largest, Columns<float>(real_parts_of(b)),
         sums);
}

}  // namespace towline::kernels
