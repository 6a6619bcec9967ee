// The leaves of a symmetric or Hermitian factorization in single precision.
#include "kernels/launch.cuh"
#include "kernels/symmetric.hpp"

namespace towline::kernels {
namespace {

constexpr int side = 32;
constexpr int threads = 128;
constexpr int warps = threads / 32;
static_assert(side == widest_leaf);

template <class T>
__device__ T as_pivot(bool hermitian, T value) {
  if constexpr (!RealNumber<T>) value.im = hermitian ? 0 : value.im;
  return value;
}

// Lane i has row i, and each warp some of the columns. A pivot's column stays as it was then.
// Gives lane k the row and the value of pivot k.
template <class T>
__device__ void eliminate(T (&square)[side][side + 1], int width, bool hermitian, int& own_row,
                          T& own_pivot) {
  const int lane = threadIdx.x % 32;
  const int first = threadIdx.x / 32 * (side / warps);
  T diagonal = square[lane][lane];
  T entries[side / warps];
#pragma unroll
  for (int j = 0; j < side / warps; ++j) entries[j] = square[first + j][lane];
  uint32_t left = all_lanes >> (side - width);
  for (int k = 0; k < width; ++k) {
    diagonal = as_pivot(hermitian, diagonal);
    const uint32_t key = (size_key(diagonal) & ~63U) | (63 - lane);
    const int row = 31 - largest_among<32>(left >> lane & 1 ? key : 0) % 32;
    left &= ~(1U << row);
    const T pivot = from_lane(diagonal, row);
    if (lane == k) {
      own_row = row;
      own_pivot = pivot;
    }
#pragma unroll
    for (int j = 0; j < side / warps; ++j) {
      if (first + j == row && k > 0) square[row][lane] = entries[j];
    }
    const T inverse = reciprocal(pivot);
    __syncthreads();
    const T multiplier = square[row][lane] * inverse;
    diagonal = minus_product(diagonal, multiplier, conjugate_if(hermitian, square[row][lane]));
#pragma unroll
    for (int j = 0; j < side / warps; ++j) {
      entries[j] =
          minus_product(entries[j], multiplier, conjugate_if(hermitian, square[row][first + j]));
    }
  }
}

// Every block factors the square at the top for itself, so that none waits for another. A thread
// then takes one of the rows below, and the first warp takes the same rows in every block. The last
// block to have read what they share writes it.
template <class T>
__global__ __launch_bounds__(threads) void leaf(Columns<T> a, bool hermitian, float least_pivot,
                                                int32_t* order, uint32_t* ticket) {
  __shared__ T square[side][side + 1];  // by columns
  __shared__ T rows[side][threads + 1];
  __shared__ bool writes_top;
  __shared__ T last_inverse;
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  const int width = min(side, a.columns);
  const int top = side * (1 + warp) + (warp > 0 ? blockIdx.x * (threads - side) : 0);
  const int row = top + lane;
  await_earlier_kernels();
#pragma unroll
  for (int i = 0; i < side / warps; ++i) {
    const int j = i * warps + warp;
    if (lane < j) continue;
    const T entry = lane < width ? a(lane, j) : T{};
    square[lane][j] = conjugate_if(hermitian, entry);
    square[j][lane] = entry;
  }
#pragma unroll
  for (int j = 0; j < side; ++j) rows[j][threadIdx.x] = row < a.rows ? a(row, j) : T{};
  __syncthreads();
  if (threadIdx.x == 0) writes_top = atomicInc(ticket, gridDim.x - 1) == gridDim.x - 1;

  int own_row = lane;
  T own_pivot{};
  eliminate(square, width, hermitian, own_row, own_pivot);
  const T own_inverse = reciprocal(own_pivot);

  // The square becomes U by rows, in the order of the pivots.
  T entries[side];
#pragma unroll
  for (int i = 0; i < side / warps; ++i) {
    entries[i] = square[__shfl_sync(all_lanes, own_row, i * warps + warp)][own_row];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < side / warps; ++i) {
    const int k = i * warps + warp;
    const T multiplier = entries[i] * from_lane(own_inverse, k);
    square[k][lane] = conjugate_if(hermitian, entries[i]);
    if (!writes_top || lane < k || lane >= width) continue;
    a(k, lane) = lane == k ? own_pivot : square[k][lane];
    if (lane > k) a(lane, k) = multiplier;
  }
  if (writes_top && threadIdx.x < width) order[lane] = own_row;
  if (a.rows <= side) return;
#pragma unroll
  for (int k = 0; k < side; ++k) entries[k] = rows[__shfl_sync(all_lanes, own_row, k)][threadIdx.x];
  __syncthreads();

  const bool writes = warp > 0 || writes_top;
#pragma unroll
  for (int k = 0; k < side; ++k) {
    if (k == side - 1) {
      if (warp == 0) {
        const float largest = __uint_as_float(largest_among<32>(size_key(entries[k])));
        const T pivot = nudged(own_pivot, fmax(least_pivot * largest - magnitude(own_pivot), 0.0F));
        if (lane == k) last_inverse = reciprocal(pivot);
        if (lane == k && writes) a(k, k) = pivot;
      }
      __syncthreads();
    }
    const T multiplier = entries[k] * (k == side - 1 ? last_inverse : from_lane(own_inverse, k));
    if (writes && row < a.rows) a(row, k) = multiplier;
    rows[k][threadIdx.x] = conjugate_if(hermitian, entries[k]);
#pragma unroll
    for (int j = k + 1; j < side; ++j) {
      entries[j] = minus_product(entries[j], multiplier, square[k][j]);
    }
  }
  __syncwarp();
#pragma unroll 8
  for (int j = 0; j < side; ++j) {
    if (writes && top + j < a.columns) a(lane, top + j) = rows[lane][side * warp + j];
  }
}

// A warp takes a square of the leaves' size.
template <class T>
__global__ __launch_bounds__(threads) void reorder(Columns<T> a, const int32_t* in_leaves,
                                                   int32_t* orders) {
  const int lane = threadIdx.x % 32;
  const int top = (blockIdx.x * warps + threadIdx.x / 32) * side;
  const int left = blockIdx.y * side;
  if (top >= a.rows) return;
  await_earlier_kernels();
  const int later = max(top, left);
  const int from = later + lane < a.rows ? later + in_leaves[later + lane] : later;
  if (top == left) {
    if (top + lane >= a.rows) return;
    orders[top + lane] = from;
    orders[a.rows + from] = top + lane;
    return;
  }
  T entries[side];
#pragma unroll
  for (int j = 0; j < side; ++j) {
    const int column = __shfl_sync(all_lanes, from, j);
    entries[j] = top > left ? a(from, left + j) : a(top + lane, column);
  }
  __syncwarp();
#pragma unroll
  for (int j = 0; j < side; ++j) {
    if (top + lane < a.rows && left + j < a.columns) a(top + lane, left + j) = entries[j];
  }
}

}  // namespace

void symmetric_leaf(const Stream& stream, Matrix a, bool hermitian, float least_pivot,
                    int32_t* order, uint32_t* ticket) {
  const unsigned blocks = blocks_for(std::max<int64_t>(a.rows - 2 * side, 1), threads - side);
  in_single(a.type, [&]<class T>(T) {
    launch(stream, leaf<T>, {blocks, threads}, Columns<T>(a), hermitian, least_pivot, order,
           ticket);
  });
}

void order_by_leaves(const Stream& stream, Matrix a, const int32_t* in_leaves, int32_t* orders) {
  const dim3 blocks(blocks_for(a.rows, warps * side), blocks_for(a.columns, side));
  in_single(a.type, [&]<class T>(T) {
    launch(stream, reorder<T>, {blocks, threads}, Columns<T>(a), in_leaves, orders);
  });
}

}  // namespace towline::kernels
