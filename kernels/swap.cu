// Row interchanges. A run of them is first reduced to moves that can all be made at once.
#include "kernels/launch.cuh"

namespace towline::kernels {
namespace {

constexpr int swap_threads = 128;

// Each thread follows one row through the interchanges, forwards or backwards.
__global__ void plan_moves(const int32_t* pivots, int first, int count, Moves moves) {
  __shared__ int partners[most_swaps];
  await_earlier_kernels();
  for (int k = threadIdx.x; k < count; k += swap_threads) partners[k] = pivots[k] - first;
  __syncthreads();
  const int start = blockIdx.x * swap_threads + threadIdx.x;
  if (start >= count) return;
  int row = start;
  if (blockIdx.y == 0) {
#pragma unroll 16
    for (int k = 0; k < count; ++k) row = row == k ? partners[k] : row == partners[k] ? k : row;
    moves.destinations[start] = row;
  } else {
    // A partner is never above its own step's row, so no earlier step can be met from that side.
    row = partners[start];
#pragma unroll 16
    for (int k = start - 1; k >= 0; --k) row = row == partners[k] ? k : row;
    moves.sources[start] = row;
  }
}

// A block for each column.
template <class T, int Each>
__global__ void move_rows(Columns<T> a, int count, Moves moves) {
  await_earlier_kernels();
  T* const column = &a(0, blockIdx.x);
  T arriving[Each];
  T leaving[Each];
  int destinations[Each];
#pragma unroll
  for (int i = 0; i < Each; ++i) {
    const int row = threadIdx.x + i * blockDim.x;
    destinations[i] = row < count ? moves.destinations[row] : row;
    if (destinations[i] == row) continue;
    arriving[i] = column[moves.sources[row]];
    leaving[i] = column[row];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < Each; ++i) {
    const int row = threadIdx.x + i * blockDim.x;
    if (destinations[i] == row) continue;
    column[row] = arriving[i];
    if (destinations[i] >= count) column[destinations[i]] = leaving[i];
  }
}

// A warp for `Each` columns on the same side of the leaf, and a lane for each of the leaf's rows.
template <class T, int Each, bool Probed>
__global__ __launch_bounds__(swap_threads) void spread(Columns<T> a, int64_t stride, int left,
                                                       int width, Moves moves) {
  await_earlier_kernels();
  a.data += blockIdx.y * stride;
  moves = moves.of_system(blockIdx.y);
  const int lane = threadIdx.x % 32;
  const int other = (blockIdx.x * swap_threads + threadIdx.x) / 32 * Each;
  const int remaining = a.columns - width - other;
  if (remaining <= 0) return;
  const bool on_right = other >= left;
  const bool used = lane < width;
  const int source = used ? moves.sources[lane] : 0;
  const int destination = used ? moves.destinations[lane] : 0;
  T l[Leaf::widest - 1];
  const int length = on_right && used ? lane : 0;
  const T* next = &a(lane, left);
#pragma unroll
  for (int k = 0; k < Leaf::widest - 1; ++k, next += a.leading) l[k] = k < length ? *next : T{};
  const int first = on_right ? other + width : other;
  T leaving[Each];
  T values[Each];
#pragma unroll
  for (int j = 0; j < Each; ++j) {
    leaving[j] = used && j < remaining ? a(lane, first + j) : T{};
    values[j] = used && j < remaining ? a(source, first + j) : T{};
  }
  __syncwarp();
#pragma unroll
  for (int j = 0; j < Each; ++j) {
    if (destination >= width && j < remaining) a(destination, first + j) = leaving[j];
  }
  const auto settled = [&](T unknown, int j) {
    return Probed ? nudged(unknown, j + 1 == remaining ? 1 : 0) : unknown;
  };
#pragma unroll
  for (int k = 0; k < Leaf::widest - 1; ++k) {
    if (!on_right || k + 1 >= width) break;
#pragma unroll
    for (int j = 0; j < Each; ++j) {
      const T solved = settled(from_lane(values[j], k), j);
      if (lane > k) values[j] = minus_product(values[j], l[k], solved);
    }
  }
#pragma unroll
  for (int j = 0; j < Each; ++j) {
    if (used && j < remaining) a(lane, first + j) = settled(values[j], j);
  }
}

}  // namespace

void swap_rows(const Stream& stream, Matrix a, const int32_t* pivots, int first, int count,
               Moves scratch) {
  launch(stream, plan_moves, {{blocks_for(count, swap_threads), 2}, swap_threads}, pivots, first,
         count, scratch);
  dispatch<Complex>(a.type, [&]<class T>(T) {
    const bool few = count <= swap_threads;
    launch(stream, few ? move_rows<T, 1> : move_rows<T, 4>,
           {blocks_for(a.columns, 1), 32 * blocks_for(count, few ? 32 : 128)}, Columns<T>(a), count,
           scratch);
  });
}

void spread_leaves(const Stream& stream, Stack a, int64_t left, int64_t width, Moves moves,
                   bool probed) {
  // A stack has work enough to let a warp use its triangle several times. One panel waits for the
  // slowest warp.
  constexpr int several = 4;
  const bool stacked = left == 0 && (probed || a.count > 1);
  const int in_block = swap_threads / 32 * (stacked ? several : 1);
  const dim3 blocks(blocks_for(a.first.columns - width, in_block), to_int(a.count));
  dispatch<Complex>(a.first.type, [&]<class T>(T) {
    const auto kernel = !stacked ? spread<T, 1, false>
                        : probed ? spread<T, several, true>
                                 : spread<T, several, false>;
    launch(stream, kernel, {blocks, swap_threads}, Columns<T>(a.first),
           a.stride / int64_t{sizeof(T)}, to_int(left), to_int(width), moves);
  });
}

}  // namespace towline::kernels
