// The tensor cores make the transpose, so that a lane's neighbouring sums are neighbouring rows.
#include "kernels/hopper/byte_product.hpp"
#include "kernels/hopper/warpgroup.cuh"
#include "kernels/modulus.cuh"

namespace towline::kernels {
namespace {

constexpr int tile_rows = 256;
constexpr int tile_columns = 128;
constexpr int slice_depth = 128;
static_assert(BytePlanes::line_unit % tile_rows == 0 && BytePlanes::length_unit == slice_depth);

struct alignas(1024) Stage {
  int8_t a[tile_rows][slice_depth];
  int8_t b[tile_columns][slice_depth];
};
using Ring = warpgroup::Ring<Stage, 4>;

// Four neighbouring lanes each have two bytes of four runs, and each gets one whole run.
__device__ uint2 whole_run(uint32_t of_even_runs, uint32_t of_odd_runs) {
  const auto trade = [](int mask, uint32_t first, uint32_t second) {
    const bool upper = (threadIdx.x & mask) != 0;
    const uint32_t got = __shfl_xor_sync(all_lanes, upper ? first : second, mask);
    return upper ? uint2{got, second} : uint2{first, got};
  };
  const uint2 pair = trade(1, of_even_runs, of_odd_runs);
  return trade(2, __byte_perm(pair.x, pair.y, 0x5410), __byte_perm(pair.x, pair.y, 0x7632));
}

__device__ void store_residues(const int (&sums)[128], Modulus modulus, BytePlanes plane,
                               Corner corner) {
#pragma unroll
  for (int lower = 0; lower < 2; ++lower) {
    const int column = corner.left + threadIdx.x / 32 * 16 + 8 * lower + threadIdx.x % 32 / 4;
    auto* const runs = reinterpret_cast<uint2*>(plane.data + column * plane.length + corner.top);
#pragma unroll
    for (int first = 0; first < tile_rows / 8; first += 4) {
      const auto residue = [&](int run, int i) {
        return modulus.residue(sums[4 * (first + run) + 2 * lower + i]);
      };
      runs[first + threadIdx.x % 4] =
          whole_run(packed(residue(0, 0), residue(0, 1), residue(2, 0), residue(2, 1)),
                    packed(residue(1, 0), residue(1, 1), residue(3, 0), residue(3, 1)));
    }
  }
}

__global__ __launch_bounds__(warpgroup::threads,
                             1) void byte_product(const __grid_constant__ CUtensorMap a,
                                                  const __grid_constant__ CUtensorMap b, int slices,
                                                  Tiles tiles, Reduction reduction,
                                                  const __grid_constant__ Moduli each) {
  Ring& ring = Ring::open();
  await_earlier_kernels();
  const BytePlanes& c = reduction.residues;
  const int count = tiles.count() * static_cast<int>(c.count);
  Ring::Turn turn;
  if (warpgroup::is_feeder()) {
    warpgroup::give_registers();
    if (threadIdx.x % 128 != 0) return;
    for (int tile = blockIdx.x; tile < count; tile += gridDim.x) {
      const int plane = tile / tiles.count();
      const Corner corner = tiles.corner(tile % tiles.count());
      for (int slice = 0; slice < slices; ++slice, turn.advance()) {
        Stage& stage = ring.stages[turn.stage];
        Barrier& filled = ring.claim(turn, sizeof stage);
        copy_box(stage.a, a, slice * slice_depth, plane * c.length + corner.top, filled);
        copy_box(stage.b, b, slice * slice_depth, plane * c.lines + corner.left, filled);
      }
    }
  } else {
    warpgroup::take_registers();
    for (int tile = blockIdx.x; tile < count; tile += gridDim.x) {
      int sums[128];
      ring.multiply(turn, slices, sums, [&](const Stage& stage) {
        const uint64_t ours = warpgroup::swizzled_operand(stage.b[threadIdx.x / 128 * 64]);
        const uint64_t rows = warpgroup::swizzled_operand(stage.a);
#pragma unroll
        for (int k = 0; k < slice_depth; k += 32) {
          warpgroup::add_product(sums, ours + k / 16, rows + k / 16);
        }
      });
      if (reduction.too_small == nullptr) {
        const int plane = tile / tiles.count();
        store_residues(sums, each.all[plane / reduction.planes_for_modulus], c.plane(plane),
                       tiles.corner(tile % tiles.count()));
      } else {
        int least = INT32_MAX;
#pragma unroll
        for (const int sum : sums) least = min(least, sum);
        if (least < reduction.threshold) *reduction.too_small = 1;
      }
    }
  }
}

CUtensorMap map_of(const Stream& stream, const BytePlanes& planes, unsigned lines) {
  return map_of_units(stream, CU_TENSOR_MAP_DATA_TYPE_UINT8, planes.data,
                      {cuuint64_t(planes.length), cuuint64_t(planes.lines * planes.count)},
                      planes.length, {slice_depth, lines}, CU_TENSOR_MAP_SWIZZLE_128B);
}

}  // namespace

void multiply_planes(const Stream& stream, int multiprocessors, BytePlanes a, BytePlanes b,
                     const Reduction& reduction) {
  const Tiles tiles({.rows = a.lines, .columns = b.lines}, tile_rows, tile_columns, 8);
  launch(stream.overlapping(false), byte_product,
         warpgroup::grid<Ring>(std::min(to_int(tiles.count() * a.count), multiprocessors)),
         map_of(stream, a, tile_rows), map_of(stream, b, tile_columns),
         to_int(a.length / slice_depth), tiles, reduction, Moduli());
}

}  // namespace towline::kernels
