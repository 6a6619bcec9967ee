// Each number is a high and a low half-precision part, and three products of parts stand for one.
// A complex product is three real ones: of the real parts, the imaginary parts, and their sums.
//
// a is split in registers as it is used. b, which is the small one in a panel, is split beforehand
// into the very bytes that each stage holds.
#include <cuda_fp16.h>

#include "kernels/hopper/split_product.hpp"
#include "kernels/hopper/warpgroup.cuh"

namespace towline::kernels {
namespace {

constexpr int tile_rows = 128;
constexpr int group_columns = 128;
constexpr int slice_depth = 16;

// A group of sums is one of the real products, or half of a real tile.
template <class T>
struct Shape {
  static constexpr int groups = RealNumber<T> ? 2 : 3;
  static constexpr int columns = RealNumber<T> ? 2 * group_columns : group_columns;
  // The spare rows put the lanes' loads in different banks.
  static constexpr int pitch = tile_rows + 16 / sizeof(T);

  // For each group, part and half of the depth, eight numbers of each column.
  using Slice = uint4[groups][2][2][group_columns];
  struct alignas(128) Stage {
    Slice b;
    T a[slice_depth][pitch];
  };
  using Ring = warpgroup::Ring<Stage, (208 << 10) / sizeof(Stage)>;
};

template <class T>
struct SplitColumns {
  typename Shape<T>::Slice* slices;  // tile after tile
  float* units;                      // of each column's sums
  int count;                         // of slices in a tile
};

template <class T>
__device__ float term_of(T value, int group) {
  if constexpr (RealNumber<T>) {
    return value;
  } else {
    return group == 0 ? value.re : group == 1 ? value.im : value.re + value.im;
  }
}

// Of two numbers, each times 1 + gain.
__device__ void split(float first, float second, float gain, uint32_t& high, uint32_t& low) {
  const __half2 rounded = __floats2half2_rn(first, second);
  const float2 kept = __half22float2(rounded);
  float2 rest{first - kept.x, second - kept.y};
  if (gain != 0) rest = {fma(first, gain, rest.x), fma(second, gain, rest.y)};
  high = __builtin_bit_cast(uint32_t, static_cast<__half2_raw>(rounded));
  low = __builtin_bit_cast(uint32_t, static_cast<__half2_raw>(__float22half2_rn(rest)));
}

constexpr int splitting_threads = 256;

// A block scales 8 columns to the top of the range. A thread takes 8 rows at a time.
template <class T>
__global__ __launch_bounds__(splitting_threads) void split_right(Columns<T> b, float a_unit,
                                                                 SplitColumns<T> to, float loss) {
  __shared__ uint32_t exponents[8];
  if (threadIdx.x < 8) exponents[threadIdx.x] = 40;
  __syncthreads();
  await_earlier_kernels();
  const int column = blockIdx.x * 8 + threadIdx.x % 8;
  const auto entry = [&](int row) {
    return row < b.rows && column < b.columns ? b(row, column) : T{};
  };
  float largest = 0;
#pragma unroll 8
  for (int row = threadIdx.x / 8; row < b.rows; row += splitting_threads / 8) {
    largest = fmax(largest, largest_part(entry(row)));
  }
  atomicMax(&exponents[threadIdx.x % 8], __float_as_uint(largest) >> 23);
  __syncthreads();
  const float scale = __uint_as_float(267 - exponents[threadIdx.x % 8] << 23);
  if (threadIdx.x < 8) to.units[column] = -a_unit / scale;

  for (int run = threadIdx.x / 8; run < 2 * to.count; run += splitting_threads / 8) {
    T values[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) values[i] = entry(8 * run + i) * scale;
    auto& slice = to.slices[column / Shape<T>::columns * to.count + run / 2];
    // Tensor cores round towards zero, and so each product takes `loss` of the sum, on average. A
    // term gets back in advance what its own and the later ones will take.
    const float gain = loss * static_cast<float>(3 * (to.count - run / 2) - 2);
#pragma unroll
    for (int term = 0; term < (RealNumber<T> ? 1 : 3); ++term) {
      uint32_t parts[2][4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        split(term_of(values[2 * i], term), term_of(values[2 * i + 1], term), gain, parts[0][i],
              parts[1][i]);
      }
      const int group = term + column % Shape<T>::columns / group_columns;
#pragma unroll
      for (int p = 0; p < 2; ++p) {
        slice[group][p][run % 2][column % group_columns] = {parts[p][0], parts[p][1], parts[p][2],
                                                            parts[p][3]};
      }
    }
  }
}

// One warpgroup's half of a tile. A lane's two rows are neighbours in the matrix.
template <class T>
class Sums {
 public:
  static constexpr int groups = Shape<T>::groups;

  __device__ void add(const typename Shape<T>::Stage& stage, float scale) {
    T values[4][2];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int k = i / 2 * 8 + 2 * (threadIdx.x % 4) + i % 2;
      const Rows rows = *reinterpret_cast<const Rows*>(&stage.a[k][row()]);
      for (int r = 0; r < 2; ++r) values[i / 2 * 2 + r][i % 2] = rows.of[r] * scale;
    }
    const uint64_t b = warpgroup::operand(stage.b, sizeof stage.b[0][0][0], 8 * sizeof(uint4));
    constexpr int part = 2 * group_columns;  // in the operand's unit of 16 bytes
#pragma unroll
    for (int g = 0; g < groups; ++g) {
      uint32_t high[4];
      uint32_t low[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        split(term_of(values[i][0], g), term_of(values[i][1], g), 0, high[i], low[i]);
      }
      warpgroup::begin_products();
      warpgroup::add_product(sums_[g], low, b + 2 * g * part);
      warpgroup::add_product(sums_[g], high, b + (2 * g + 1) * part);
      warpgroup::add_product(sums_[g], high, b + 2 * g * part);
      // There are registers for the parts of two groups.
      g + 1 < groups ? warpgroup::end_products<1>() : warpgroup::end_products<0>();
    }
#pragma unroll
    for (auto& group : sums_) warpgroup::settle(group);
  }

  // In an elimination the terms largely cancel, but only once the three products are combined. Each
  // on its own would grow, and its rounding errors with it.
  // So a quarter of the sums are combined after each slice, while the other warpgroup multiplies.
  __device__ void fold(int slice) {
    if constexpr (!RealNumber<T>) {
#pragma unroll
      for (int first = 0; first < 64; first += 16) {
        if (slice % 4 != first / 16) continue;
#pragma unroll
        for (int i = first; i < first + 16; ++i) {
          sums_[0][i] -= sums_[1][i];
          sums_[2][i] = fma(-2.0F, sums_[1][i], sums_[2][i]);
          sums_[1][i] = 0;
        }
      }
    }
  }

  // Each entry gets one addition, so the bits do not depend on timing.
  template <bool Whole>
  __device__ void add_to(const Columns<T>& c, Corner corner, const float* units) const {
    float unit[Shape<T>::columns / 32];
#pragma unroll
    for (int i = 0; i < Shape<T>::columns / 32; ++i) {
      unit[i] = units[corner.left + 32 * i + threadIdx.x % 32];
    }
    const int pair = 2 * (threadIdx.x % 4);
    const int rows = c.rows - corner.top - row();
    const int columns = c.columns - corner.left - pair;
    T* place = &c(corner.top + row(), corner.left + pair);
#pragma unroll
    for (int j = 0; j < Shape<T>::columns; j += 8, place += 8 * c.leading) {
#pragma unroll
      for (int next = 0; next < 2; ++next) {
        const float factor = from_lane(unit[j / 32], j % 32 + pair + next);
        add_rows(place + next * c.leading,
                 {total(j / 2 + next) * factor, total(j / 2 + next + 2) * factor},
                 Whole                ? 2
                 : j + next < columns ? rows
                                      : 0);
      }
    }
  }

 private:
  struct alignas(2 * sizeof(T)) Rows {
    T of[2];
  };

  static __device__ int row() { return threadIdx.x / 4 * 2; }

  __device__ T total(int i) const {
    if constexpr (RealNumber<T>) {
      return sums_[i / 64][i % 64];
    } else {
      return {sums_[0][i] - sums_[1][i], sums_[2][i] - sums_[0][i] - sums_[1][i]};
    }
  }

  // The first `count` of the two.
  static __device__ void add_rows(T* place, Rows rows, int count) {
    using One = std::conditional_t<RealNumber<T>, float, float2>;
    using Two = std::conditional_t<RealNumber<T>, float2, float4>;
    if (count > 1) atomicAdd(reinterpret_cast<Two*>(place), __builtin_bit_cast(Two, rows));
    if (count == 1) atomicAdd(reinterpret_cast<One*>(place), __builtin_bit_cast(One, rows.of[0]));
  }

  float sums_[groups][64] = {};
};

template <class T>
__global__ __launch_bounds__(warpgroup::threads,
                             1) void split_product(const __grid_constant__ CUtensorMap a,
                                                   float scale, SplitColumns<T> b, Columns<T> c,
                                                   Tiles tiles) {
  using Ring = typename Shape<T>::Ring;
  Ring& ring = Ring::open();
  await_earlier_kernels();
  typename Ring::Turn turn;
  if (warpgroup::is_feeder()) {
    warpgroup::give_registers();
    if (threadIdx.x % 128 != 0) return;
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
      const Corner corner = tiles.corner(tile);
      const auto* const slices = b.slices + corner.left / Shape<T>::columns * b.count;
      const int bytes = min(tile_rows, c.rows - corner.top) * sizeof(T) / 16 * 16;
      const int end = bytes > 0 ? min(corner.left + Shape<T>::columns, c.columns) : 0;
      for (int slice = 0, column = corner.left; slice < b.count; ++slice, turn.advance()) {
        auto& stage = ring.stages[turn.stage];
        Barrier& filled = ring.claim(turn, sizeof stage.a + sizeof stage.b);
        copy_box(stage.a, a, corner.top, slice * slice_depth, filled);
        copy_bytes(stage.b, slices + slice, sizeof stage.b, filled);
        // The last slices bring the tile of c into the cache.
        for (; column < end - (b.count - 1 - slice) * 8; ++column) {
          prefetch_bytes(&c(corner.top, column), bytes);
        }
      }
    }
  } else {
    warpgroup::take_registers();
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
      Sums<T> sums;
#pragma unroll 1
      for (int slice = 0; slice < b.count; ++slice, turn.advance()) {
        sums.add(ring.await(turn), scale);
        ring.release(turn);
        sums.fold(slice);
      }
      const Corner corner = tiles.corner(tile);
      corner.top + tile_rows <= c.rows&& corner.left + Shape<T>::columns <= c.columns
          ? sums.template add_to<true>(c, corner, b.units)
          : sums.template add_to<false>(c, corner, b.units);
    }
  }
}

template <class T>
int64_t slice_bytes(int64_t depth, int64_t columns) {
  return divide_up(depth, slice_depth) * divide_up(columns, Shape<T>::columns) *
         int64_t{sizeof(typename Shape<T>::Slice)};
}

}  // namespace

int64_t split_product_bytes(Type type, int64_t depth, int64_t columns) {
  columns = round_up(columns, split_column_unit);
  return in_single(type, [&]<class T>(T) {
    return slice_bytes<T>(depth, columns) + columns * int64_t{sizeof(float)};
  });
}

void subtract_split_product(const Stream& stream, Matrix a, float largest, Matrix b, Matrix c,
                            std::byte* workspace) {
  in_single(c.type, [&]<class T>(T) {
    const SplitColumns<T> split{
        reinterpret_cast<typename Shape<T>::Slice*>(workspace),
        reinterpret_cast<float*>(workspace + slice_bytes<T>(b.rows, b.columns)),
        to_int(divide_up(b.rows, slice_depth))};
    const float scale = 0x1p15F / largest;
    launch(stream, split_right<T>,
           {blocks_for(round_up(b.columns, Shape<T>::columns), 8), splitting_threads},
           Columns<T>(b), 1 / scale, split, 0.27F * 0x1p-23F);
    const Tiles tiles(c, tile_rows, Shape<T>::columns, 12);
    // A block for each tile leaves a more urgent stream a way in.
    launch(stream.overlapping(false), split_product<T>,
           warpgroup::grid<typename Shape<T>::Ring>(tiles.count()),
           map_of(stream, a, Shape<T>::pitch, slice_depth, CU_TENSOR_MAP_SWIZZLE_NONE), scale,
           split, Columns<T>(c), tiles);
  });
}

}  // namespace towline::kernels
