// The tensor cores make the transpose, so that a lane's neighbouring sums are neighbouring rows.
#include "kernels/hopper/bfloat_product.hpp"
#include "kernels/hopper/warpgroup.cuh"

namespace towline::kernels {
namespace {

constexpr int tile_rows = 256;
constexpr int tile_columns = 128;
constexpr int line = 64;  // numbers in the 128 bytes that are swizzled, and a slice's depth

struct alignas(1024) Stage {
  uint16_t a[tile_rows / line][line][line];
  uint16_t b[tile_columns][line];
};
using Ring = warpgroup::Ring<Stage, 4>;

// So many neighbouring rows, which are read and written as one.
template <int Length>
struct alignas(Length * sizeof(float)) Run {
  float of[Length];
};

// An atomic addition would flush what is below the normal range.
template <int Length>
__device__ void subtract(const float (&sums)[128], float unit, const Columns<float>& c,
                         Corner corner) {
  constexpr int ahead = 64;  // each entry is fetched so many places before its turn
  const int top = corner.top + 2 * (threadIdx.x % 4);
  const int left = corner.left + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  const auto place = [&](int i) {
    const int row = top + i / 4 * 8 + i % 2;
    const int column = left + i % 4 / 2 * 8;
    return row < c.rows && column < c.columns ? reinterpret_cast<Run<Length>*>(&c(row, column))
                                              : nullptr;
  };
  Run<Length> old[ahead / Length];
#pragma unroll
  for (int i = -ahead; i < 128; i += Length) {
    Run<Length>& kept = old[(i + ahead) % ahead / Length];
    if (i >= 0) {
#pragma unroll
      for (int k = 0; k < Length; ++k) kept.of[k] = fma(-unit, sums[i + k], kept.of[k]);
      if (place(i) != nullptr) *place(i) = kept;
    }
    if (i + ahead < 128) kept = place(i + ahead) != nullptr ? *place(i + ahead) : Run<Length>{};
  }
}

// For one warp.
__device__ void prefetch(const Columns<float>& c, Corner corner) {
  const int row = min(corner.top + static_cast<int>(threadIdx.x % 8) * 32, c.rows - 1);
  const int end = min(corner.left + tile_columns, c.columns);
#pragma unroll 1
  for (int column = corner.left + threadIdx.x % 32 / 8; column < end; column += 4)
    asm volatile("prefetch.global.L2 [%0];" ::"l"(&c(row, column)));
}

template <int Length>
__global__ __launch_bounds__(warpgroup::threads,
                             1) void bfloat_product(const __grid_constant__ CUtensorMap a,
                                                    const __grid_constant__ CUtensorMap b,
                                                    int slices, float unit, Columns<float> c,
                                                    Tiles tiles) {
  Ring& ring = Ring::open();
  await_earlier_kernels();
  const Corner corner = tiles.corner(blockIdx.x);
  Ring::Turn turn;
  if (warpgroup::is_feeder()) {
    warpgroup::give_registers();
    if (threadIdx.x % 128 >= 32) return;
    for (int slice = 0; slice < slices && threadIdx.x % 32 == 0; ++slice, turn.advance()) {
      Stage& stage = ring.stages[turn.stage];
      Barrier& filled = ring.claim(turn, sizeof stage);
      for (int i = 0; i < tile_rows / line; ++i)
        copy_box(stage.a[i], a, corner.top + i * line, slice * line, filled);
      copy_box(stage.b, b, slice * line, corner.left, filled);
    }
    __syncwarp();
    prefetch(c, corner);
  } else {
    warpgroup::take_registers();
    float sums[128];
    ring.multiply(turn, slices, sums, [&](const Stage& stage) {
      const uint64_t ours = warpgroup::swizzled_operand(stage.b[threadIdx.x / 128 * 64]);
      const uint64_t rows = warpgroup::swizzled_operand(stage.a, sizeof stage.a[0]);
#pragma unroll
      for (int k = 0; k < line; k += 16)
        warpgroup::add_product(sums, ours + k / 8, rows + k * line / 8);
    });
    subtract<Length>(sums, unit, c, corner);
  }
}

}  // namespace

void subtract_bfloat_product(const Stream& stream, float a_scale, uint16_t* a, int64_t a_leading,
                             uint16_t* b, int64_t depth, Matrix c) {
  const auto map = [&](uint16_t* terms, int64_t rows, int64_t columns, int64_t leading,
                       unsigned box_columns) {
    return map_of_units(stream, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, terms,
                        {cuuint64_t(rows), cuuint64_t(columns)}, leading * sizeof *terms,
                        {line, box_columns}, CU_TENSOR_MAP_SWIZZLE_128B);
  };
  const Tiles tiles(c, tile_rows, tile_columns, 8);
  const bool in_pairs = (reinterpret_cast<intptr_t>(c.data) / 4 | c.leading() | c.rows) % 2 == 0;
  // A block for each tile leaves a more urgent stream a way in.
  launch(stream.overlapping(false), in_pairs ? bfloat_product<2> : bfloat_product<1>,
         warpgroup::grid<Ring>(tiles.count()), map(a, c.rows, depth, a_leading, line),
         map(b, depth, c.columns, depth, tile_columns), to_int(divide_up(depth, line)), 1 / a_scale,
         Columns<float>(c), tiles);
}

}  // namespace towline::kernels
