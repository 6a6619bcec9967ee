// Substitution with many columns, as core/small has it. A block takes a member, and a few
// neighbouring lanes share some columns of x.
#pragma once

#include "core/small/tile.hpp"
#include "kernels/small.hpp"
#include "kernels/stack.cuh"

namespace towline::kernels {

constexpr int most_for_sides = 256;  // threads

// The stored factors, or their transpose.
template <class T>
struct Entries {
  const std::byte* data;
  int64_t down;
  int64_t across;
  bool conjugated;
  const T* inverses;  // of the diagonal as it is stored; null for a diagonal of ones
};

template <class T>
__device__ T* entry_of(const Stack& operand, int row, int column) {
  const bool present = row < operand.first.rows && column < operand.first.columns;
  return present ? &Stacked<T>(operand)(blockIdx.x, row, column) : nullptr;
}

// From each lane's share of a column's size: its bit if it is zero, or all bits if it is neither
// that nor moderate.
template <class R>
__device__ int zero_bit(R size, int lanes, int column) {
#pragma unroll 1
  for (int mask = lanes / 2; mask > 0; mask /= 2) size += from_partner(size, mask);
  return size == 0 ? 1 << column : small::is_moderate(size) ? 0 : -1;
}

// Gives the row of a that each row of the factors came from, and whether a pivot is no row's.
__device__ inline bool follow_pivots(const SmallTask& task, int* pivots, int* order) {
  const int n = task.rows();
  const Stack& given = task.in[2];
  bool invalid = false;
  for (int k = threadIdx.x; k < n; k += blockDim.x) {
    const int64_t row = given.first.type == Type::int32 ? Stacked<int32_t>(given)(blockIdx.x, k, 0)
                                                        : Stacked<int64_t>(given)(blockIdx.x, k, 0);
    const bool valid = row >= task.index_base && row < n + task.index_base;
    invalid |= !valid;
    pivots[k] = valid ? static_cast<int>(row) - task.index_base : k;
  }
  __syncthreads();
  for (int start = threadIdx.x; start < n; start += blockDim.x) {
    int row = start;
#pragma unroll 4
    for (int k = 0; k < n; ++k) row = row == k ? pivots[k] : row == pivots[k] ? k : row;
    order[row] = start;
  }
  return invalid;
}

// Gives whether an entry is one that small::Substitution doubts.
template <class T>
__device__ bool invert_diagonal(const SmallTask& task, T* inverses) {
  bool doubted = false;
  for (int k = threadIdx.x; k < task.rows(); k += blockDim.x) {
    const T pivot = Stacked<T>(task.in[0])(blockIdx.x, k, k);
    const auto divisor = Divisor<T>::of(pivot, size_key(pivot));
    inverses[k] = divisor.inverse * divisor.scale;
    doubted |=
        !small::is_moderate(magnitude(pivot)) ||
        (task.factors == SmallTask::Factors::cholesky && real_part(pivot) != magnitude(pivot));
  }
  return doubted;
}

// `Sides` holds the columns of x that so many lanes share.
template <class T, class Sides>
__global__ __launch_bounds__(most_for_sides, Sides::blocks_at_once) void many_sides(
    const __grid_constant__ SmallTask task, int lanes) {
  using enum SmallTask::Factors;
  __shared__ T inverses[widest_for_many_sides];
  __shared__ int pivots[widest_for_many_sides];
  __shared__ int order[widest_for_many_sides];
  await_earlier_kernels();
  const bool is_lu = task.factors == lu;
  const bool unit = task.factors == triangle && task.unit_diagonal;
  bool doubted = !unit && invert_diagonal(task, inverses);
  if (is_lu) doubted |= follow_pivots(task, pivots, order);
  __syncthreads();

  const auto entries = [&](bool lower) {
    const bool adjoint = task.factors == cholesky && lower == task.upper;
    // A Hermitian matrix's transpose is its conjugate.
    const bool turned = task.factors == cholesky ? adjoint : task.transposed;
    const Matrix& first = task.in[0].first;
    return Entries<T>{first.data + blockIdx.x * task.in[0].stride,
                      turned ? first.column_stride : first.row_stride,
                      turned ? first.row_stride : first.column_stride,
                      task.factors == cholesky ? adjoint != (task.transposed != task.conjugated)
                                               : task.conjugated,
                      unit || (is_lu && lower != task.transposed) ? nullptr : inverses};
  };
  const bool lower = task.upper == task.transposed;
  // A warp goes on while any of its lanes has columns.
  const int in_warp = threadIdx.x % 32 / lanes * Sides::width;
  for (int left = threadIdx.x / lanes * Sides::width; left - in_warp < task.in[1].first.columns;
       left += blockDim.x / lanes * Sides::width) {
    Sides x(task, lanes, left);
    x.load(is_lu && !task.transposed ? order : nullptr);
    const int zeros = x.zero_columns();
    if (task.factors != triangle || lower) x.template solve<true>(entries(true));
    if (task.factors != triangle || !lower) x.template solve<false>(entries(false));
    // An entry that is not finite reaches x, and a zero there may be what underflow has left.
    doubted |= (zeros < 0) | (zeros != x.zero_columns());
    x.store(is_lu && task.transposed ? order : nullptr);
  }
  if (__syncthreads_or(doubted) != 0 && threadIdx.x == 0) append(task.doubts, blockIdx.x);
}

}  // namespace towline::kernels
