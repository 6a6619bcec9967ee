// Sums of integers may come in any order. So a lane reads 16 neighbouring bytes of a line whatever
// an instruction takes them for, and lines are dealt out so that it sums 16 neighbouring rows.
#include "kernels/byte_planes.hpp"
#include "kernels/hopper/tiles.cuh"
#include "kernels/modulus.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 256;
constexpr int tile_rows = 256;
constexpr int tile_columns = 128;
constexpr int warp_side = 64;
constexpr int runs = 4;  // of 16 bytes, in a slice of one line
constexpr int lines_at_once = threads / runs;
static_assert(BytePlanes::line_unit % tile_rows == 0 && BytePlanes::length_unit % (16 * runs) == 0);

// The lines of a, and then those of b.
using Slice = int4[tile_rows + tile_columns][runs];

// Lane 4 g + t has rows 16 t to 16 t + 15 of its warp's square, in every eighth column from g.
class Sums {
 public:
  __device__ void add_in_fours(const Slice& slice) {
#pragma unroll 1
    for (int turn = 0; turn < runs; ++turn) {
      const int run = (turn + t()) % runs;  // which keeps the lanes off each other's banks
      int4 b[8];
#pragma unroll
      for (int j = 0; j < 8; ++j) b[j] = slice[tile_rows + left() + 8 * j + g()][run];
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const int4 a = slice[top() + 16 * t() + i][run];
#pragma unroll
        for (int j = 0; j < 8; ++j) {
          int& sum = sums_[j][i];
          sum = __dp4a(a.w, b[j].w,
                       __dp4a(a.z, b[j].z, __dp4a(a.y, b[j].y, __dp4a(a.x, b[j].x, sum))));
        }
      }
    }
  }

  // An instruction's rows are the tile's columns.
  __device__ void add_on_tensor_cores(const Slice& slice) {
#if __CUDA_ARCH__ >= 750
    int4 a[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) a[i] = slice[top() + g() / 2 * 16 + 2 * i + g() % 2][t()];
#pragma unroll
    for (int j = 0; j < 8; j += 2) {
      const int4 upper = slice[tile_rows + left() + 8 * j + g()][t()];
      const int4 lower = slice[tile_rows + left() + 8 * j + 8 + g()][t()];
#pragma unroll
      for (int i = 0; i < 8; ++i)
        add_product(j, 2 * i, {upper.x, lower.x, upper.y, lower.y}, {a[i].x, a[i].y});
#pragma unroll
      for (int i = 0; i < 8; ++i)
        add_product(j, 2 * i, {upper.z, lower.z, upper.w, lower.w}, {a[i].z, a[i].w});
    }
#else
    add_in_fours(slice);
#endif
  }

  __device__ void store_residues(Modulus modulus, BytePlanes plane, Corner corner) const {
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const auto word = [&](int i) {
        return packed(modulus.residue(sums_[j][i]), modulus.residue(sums_[j][i + 1]),
                      modulus.residue(sums_[j][i + 2]), modulus.residue(sums_[j][i + 3]));
      };
      int8_t* const column = plane.data + (corner.left + left() + 8 * j + g()) * plane.length;
      reinterpret_cast<uint4*>(column + corner.top + top())[t()] = {word(0), word(4), word(8),
                                                                    word(12)};
    }
  }

  __device__ int least() const {
    int found = INT32_MAX;
#pragma unroll
    for (int e = 0; e < 8 * 16; ++e) found = min(found, sums_[e / 16][e % 16]);
    return found;
  }

 private:
  static __device__ int g() { return threadIdx.x % 32 / 4; }
  static __device__ int t() { return threadIdx.x % 4; }
  static __device__ int top() { return threadIdx.x / 32 * warp_side % tile_rows; }
  static __device__ int left() { return threadIdx.x / 32 * warp_side / tile_rows * warp_side; }

#if __CUDA_ARCH__ >= 750
  __device__ void add_product(int j, int i, int4 b, int2 a) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
        " {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
#else
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1},{%4},{%8},{%0,%1};\n\t"
        "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%2,%3},{%5},{%8},{%2,%3};\n\t"
        "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1},{%6},{%9},{%0,%1};\n\t"
        "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%2,%3},{%7},{%9},{%2,%3};"
#endif
        : "+r"(sums_[j][i]), "+r"(sums_[j][i + 1]), "+r"(sums_[j + 1][i]), "+r"(sums_[j + 1][i + 1])
        : "r"(b.x), "r"(b.y), "r"(b.z), "r"(b.w), "r"(a.x), "r"(a.y));
  }
#endif

  int sums_[8][16]{};
};

// A grid's second dimension counts the planes.
template <bool OnTensorCores>
__global__ __launch_bounds__(threads) void plane_product(BytePlanes a, BytePlanes b, Tiles tiles,
                                                         Reduction reduction,
                                                         const __grid_constant__ Moduli each) {
  constexpr int of_a = tile_rows / lines_at_once;
  constexpr int count = of_a + tile_columns / lines_at_once;
  __shared__ Slice slices[2];
  const Corner corner = tiles.corner(blockIdx.x);
  const int line = threadIdx.x / runs;
  const int length = static_cast<int>(a.length / 16);
  const auto start_of = [&](const BytePlanes& planes, int first) {
    return reinterpret_cast<const int4*>(planes.plane(blockIdx.y).data) + (first + line) * length +
           threadIdx.x % runs;
  };
  const int4* const rows = start_of(a, corner.top);
  const int4* const columns = start_of(b, corner.left);
  int4 next[count];
  const auto fetch = [&](int run) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      next[i] = (i < of_a ? rows : columns)[i % of_a * lines_at_once * length + run];
    }
  };
  Sums sums;
  await_earlier_kernels();
  fetch(0);
#pragma unroll 1
  for (int run = 0; run < length; run += runs) {
    Slice& slice = slices[run / runs % 2];
#pragma unroll
    for (int i = 0; i < count; ++i) slice[i * lines_at_once + line][threadIdx.x % runs] = next[i];
    __syncthreads();
    if (run + runs < length) fetch(run + runs);
    OnTensorCores ? sums.add_on_tensor_cores(slice) : sums.add_in_fours(slice);
  }
  if (reduction.too_small == nullptr) {
    sums.store_residues(each.all[blockIdx.y / reduction.planes_for_modulus],
                        reduction.residues.plane(blockIdx.y), corner);
  } else if (sums.least() < reduction.threshold) {
    *reduction.too_small = 1;
  }
}

}  // namespace

void multiply_byte_planes(const Stream& stream, bool on_tensor_cores, BytePlanes a, BytePlanes b,
                          const Reduction& reduction) {
  const Tiles tiles({.rows = a.lines, .columns = b.lines}, tile_rows, tile_columns, 4);
  launch(stream.overlapping(false), on_tensor_cores ? plane_product<true> : plane_product<false>,
         {{blocks_for(tiles.count(), 1), blocks_for(a.count, 1)}, threads}, a, b, tiles, reduction,
         Moduli());
}

}  // namespace towline::kernels
