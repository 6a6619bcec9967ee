// The copy engine brings slices of a and b into a ring of stages in shared memory, and fills what
// lies beyond their edges with zeros. Each warp sums its part of one tile of c in registers.
#include "kernels/hopper/complex_product.hpp"
#include "kernels/hopper/complex_tile.cuh"
#include "kernels/hopper/tiles.cuh"

namespace towline::kernels {
namespace {

using namespace complex_tile;

template <class T>
__global__ __launch_bounds__(T::warps * 32, T::resident) void complex_product(
    const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, Columns<Entry> c,
    Tiles tiles, int slices) {
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<typename T::Shared*>(memory);
  const Corner corner = tiles.corner(blockIdx.x);
  // The shuffle tells the compiler that this is the same in every lane.
  const int warp = __shfl_sync(all_lanes, threadIdx.x / 32, 0);
  const auto fetch = [&](int slice, int stage) {
    Barrier& filled = shared.filled[stage];
    filled.expect(sizeof shared.a[0] + sizeof shared.b[0]);
#pragma unroll
    for (int i = 0; i < T::rows / T::a_box_rows; ++i) {
      copy_box(shared.a[stage][i], a, 2 * (corner.top + i * T::a_box_rows), slice * T::depth,
               filled);
    }
#pragma unroll
    for (int i = 0; i < T::depth / T::b_box_rows; ++i) {
      copy_box(shared.b[stage][i], b, 2 * (slice * T::depth + i * T::b_box_rows), corner.left,
               filled);
    }
  };
  if (threadIdx.x < T::stages) {
    shared.filled[threadIdx.x].start(1);
    shared.read[threadIdx.x].start(T::warps);
    show_to_copy_engine();
  }
  __syncthreads();
  await_earlier_kernels();
  if (warp == 0 && is_elected()) {
    for (int slice = 0; slice < T::stages && slice < slices; ++slice) fetch(slice, slice);
  }

  Part<T> part(warp);
#pragma unroll 1
  for (int slice = 0, stage = 0, phase = 0; slice < slices; ++slice) {
    shared.filled[stage].wait(phase);
    part.add(shared, stage);
    if (is_elected()) {
      shared.read[stage].arrive();
      // The warps take turns to refill the stage before, which the others have seldom yet to leave.
      if (warp == slice % T::warps && slice > 0 && slice - 1 + T::stages < slices) {
        const int before = (stage == 0 ? T::stages : stage) - 1;
        shared.read[before].wait(stage == 0 ? phase ^ 1 : phase);
        fetch(slice - 1 + T::stages, before);
      }
    }
    __syncwarp();
    if (++stage == T::stages) {
      stage = 0;
      phase ^= 1;
    }
  }

  // The copy engine adds the tile to c while the next block starts. Each entry gets one addition,
  // so the bits do not depend on timing.
  __syncthreads();
  part.store_negated(shared);
  show_to_copy_engine();
  __syncthreads();
  if (threadIdx.x < T::columns && corner.left + threadIdx.x < c.columns) {
    add_doubles(&c(corner.top, corner.left + threadIdx.x), shared.c[threadIdx.x],
                sizeof(Entry) * min(int{T::rows}, c.rows - corner.top));
  }
}

template <class T>
void launch_tiles(const Stream& stream, Matrix a, Matrix b, Matrix c) {
  const Tiles tiles(c, T::rows, T::columns, 1024 / T::rows);
  launch(stream, complex_product<T>,
         {.blocks = unsigned(tiles.count()),
          .threads = T::warps * 32,
          .shared_bytes = sizeof(typename T::Shared)},
         map_of(stream, a, T::a_pitch, T::depth, CU_TENSOR_MAP_SWIZZLE_NONE),
         map_of(stream, b, T::b_box_rows, T::columns, CU_TENSOR_MAP_SWIZZLE_128B),
         Columns<Entry>(c), tiles, blocks_for(a.columns, T::depth));
}

}  // namespace

void subtract_complex_product(const Stream& stream, RealProducts count, Matrix a, Matrix b,
                              Matrix c) {
  using Small = Tile<4, 2, 1, 2>;
  if (a.columns <= widest_leaf) return launch_tiles<Small>(stream, a, b, c);
  // Blocks that wait for the kernel before would keep those of other streams out.
  const Stream in_turn = stream.overlapping(false);
  // Where the larger tiles start to pay, measured on an H100.
  const int64_t squares = divide_up(c.rows, 64) * divide_up(c.columns, 64);
  if (squares < 300) return launch_tiles<Small>(in_turn, a, b, c);
  if (count == RealProducts::four) return launch_tiles<Tile<4, 2, 2, 4>>(in_turn, a, b, c);
  if (squares < 1500 || a.columns < 1024) return launch_tiles<Tile<3, 2, 2, 4>>(in_turn, a, b, c);
  launch_tiles<Tile<3, 4, 2, 4>>(in_turn, a, b, c);
}

}  // namespace towline::kernels
