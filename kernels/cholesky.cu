// The leaves of a Cholesky factorization, and copies of triangles.
#include "kernels/cholesky.hpp"
#include "kernels/launch.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 128;
constexpr int rows_in_block = threads - widest_leaf;

template <class T>
struct Stacked {
  explicit Stacked(const Stack& stack) : first(stack.first), stride(stack.stride) {}
  __device__ T& operator()(int64_t index, int64_t row, int64_t column) const {
    return *reinterpret_cast<T*>(reinterpret_cast<std::byte*>(&first(row, column)) +
                                 index * stride);
  }

  Strided<T> first;
  int64_t stride;
};

template <class T>
__device__ T real_number(Real<T> value) {
  if constexpr (RealNumber<T>) {
    return value;
  } else {
    return {value, 0};
  }
}

__device__ inline float reciprocal_root(float value) { return 1 / sqrtf(value); }
__device__ inline double reciprocal_root(double value) { return rsqrt(value); }

// A thread holds a row. The first warp of every block factors the square at the top for itself, so
// that no block waits for another, and the last block to finish writes that square.
template <class T>
__global__ __launch_bounds__(threads) void leaves(Stacked<T> a, unsigned blocks_each,
                                                  uint32_t* tickets) {
  static_assert(widest_leaf == 32);
  __shared__ T columns[2][widest_leaf];
  __shared__ Real<T> scales[2];
  await_earlier_kernels();
  const unsigned index = blockIdx.x / blocks_each;
  const int width = static_cast<int>(a.first.columns);
  const int lane = threadIdx.x % 32;
  const bool on_top = threadIdx.x < 32;
  const int64_t row =
      on_top ? lane : width + int64_t{blockIdx.x % blocks_each} * rows_in_block + threadIdx.x - 32;
  const int length = on_top ? (lane < width ? lane + 1 : 0) : (row < a.first.rows ? width : 0);
  T entries[widest_leaf];
#pragma unroll
  for (int j = 0; j < widest_leaf; ++j) entries[j] = j < length ? a(index, row, j) : T{};

  Real<T> own_pivot = 0;
#pragma unroll
  for (int k = 0; k < widest_leaf; ++k) {
    if (k >= width) break;
    if (on_top) {
      const Real<T> pivot = from_lane(real_part(entries[k]), k);
      if (lane == k) own_pivot = pivot;
      const Real<T> scale = reciprocal_root(pivot);
      columns[k % 2][lane] = conjugate_if(true, entries[k] * scale);
      if (lane == 0) scales[k % 2] = scale;
    }
    __syncthreads();
    entries[k] = entries[k] * scales[k % 2];
#pragma unroll
    for (int j = k + 1; j < widest_leaf; ++j) {
      entries[j] = minus_product(entries[j], entries[k], columns[k % 2][j]);
    }
  }

  if (on_top && blocks_each > 1) {
    unsigned earlier = 0;
    if (lane == 0) earlier = atomicInc(tickets + index, blocks_each - 1);
    if (__shfl_sync(all_lanes, earlier, 0) != blocks_each - 1) return;
  }
  const T diagonal = real_number<T>(own_pivot > 0 ? sqrt(own_pivot) : own_pivot);
#pragma unroll
  for (int j = 0; j < widest_leaf; ++j) {
    if (j < length) a(index, row, j) = j == row ? diagonal : entries[j];
  }
}

// Neighbouring threads write neighbouring elements.
template <class T>
__global__ void lower_halves(Stacked<T> source, Stacked<T> destination, int64_t elements,
                             bool by_rows, UpperHalf upper) {
  await_earlier_kernels();
  const int64_t n = source.first.rows;
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t at = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; at < elements; at += step) {
    const int64_t line = at / n;
    const int64_t index = line / n;
    const int64_t i = by_rows ? line - index * n : at - line * n;
    const int64_t j = by_rows ? at - line * n : line - index * n;
    const bool adjoint = upper == UpperHalf::adjoint;
    if (i == j && adjoint) {
      destination(index, i, j) = real_number<T>(real_part(source(index, i, j)));
    } else if (i >= j || upper == UpperHalf::copied) {
      destination(index, i, j) = source(index, i, j);
    } else if (upper == UpperHalf::zero) {
      destination(index, i, j) = T{};
    } else if (upper != UpperHalf::kept) {
      destination(index, i, j) = conjugate_if(adjoint, source(index, j, i));
    }
  }
}

}  // namespace

void cholesky_leaves(const Stream& stream, Stack a, uint32_t* tickets) {
  const int64_t below = a.first.rows - a.first.columns;
  const unsigned blocks_each = std::max(blocks_for(below, rows_in_block), 1U);
  const auto used = static_cast<unsigned>(std::min<int64_t>(32 + round_up(below, 32), threads));
  dispatch<Complex>(a.first.type, [&]<class T>(T) {
    launch(stream, leaves<T>, {blocks_for(a.count * blocks_each, 1), used}, Stacked<T>(a),
           blocks_each, tickets);
  });
}

void copy_lower(const Stream& stream, Stack source, Stack destination, UpperHalf upper) {
  constexpr int wide = 256;
  const int64_t elements = destination.count * source.first.rows * source.first.rows;
  const unsigned blocks = blocks_for(std::min<int64_t>(elements, 1 << 28), wide);
  dispatch<Complex>(source.first.type, [&]<class T>(T) {
    launch(stream, lower_halves<T>, {blocks, wide}, Stacked<T>(source), Stacked<T>(destination),
           elements, !destination.first.runs_down_columns(), upper);
  });
}

}  // namespace towline::kernels
