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

// An atomic addition would flush what is below the normal range.
__device__ void subtract(const float (&sums)[128], float unit, const Columns<float>& c,
                         Corner corner) {
  constexpr int ahead = 32;
  const int top = corner.top + 2 * (threadIdx.x % 4);
  const int left = corner.left + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  const auto place = [&](int i) {
    const int row = top + i / 4 * 8 + i % 2;
    const int column = left + i % 4 / 2 * 8;
    return row < c.rows && column < c.columns ? &c(row, column) : nullptr;
  };
  // Each entry is fetched so many places before its turn.
  float old[ahead];
#pragma unroll
  for (int i = -ahead; i < 128; ++i) {
    float& kept = old[(i + ahead) % ahead];
    if (i >= 0 && place(i) != nullptr) *place(i) = fma(-unit, sums[i], kept);
    if (i + ahead < 128) kept = place(i + ahead) != nullptr ? *place(i + ahead) : 0;
  }
}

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
    if (threadIdx.x % 128 != 0) return;
    for (int slice = 0; slice < slices; ++slice, turn.advance()) {
      Stage& stage = ring.stages[turn.stage];
      Barrier& filled = ring.claim(turn, sizeof stage);
      for (int i = 0; i < tile_rows / line; ++i)
        copy_box(stage.a[i], a, corner.top + i * line, slice * line, filled);
      copy_box(stage.b, b, slice * line, corner.left, filled);
    }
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
    subtract(sums, unit, c, corner);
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
  // A block for each tile leaves a more urgent stream a way in.
  launch(stream.overlapping(false), bfloat_product, warpgroup::grid<Ring>(tiles.count()),
         map(a, c.rows, depth, a_leading, line), map(b, depth, c.columns, depth, tile_columns),
         to_int(divide_up(depth, line)), 1 / a_scale, Columns<float>(c), tiles);
}

}  // namespace towline::kernels
