// What the two kernels for LU in registers share.
#pragma once

#include "core/small/tile.hpp"
#include "kernels/small.hpp"
#include "kernels/stack.cuh"

namespace towline::kernels {

// To 20 bits, which is plenty for an estimate of the condition.
template <class R>
__device__ R rough_modulus(Complex<R> value) {
  const double square = fma(value.re, value.re, value.im * value.im);
  double inverse;
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(square + 0x1p-1000));
  return static_cast<R>(square * inverse);
}

// As the batched solver judges, and also where those squares may have left the range.
template <class T>
__device__ bool doubts_factors(const Extremes<Real<T>>& extremes, Type type, int order) {
  const bool squares_in_range =
      RealNumber<T> || (extremes.norm > 0x1p-450 && extremes.norm < 0x1p450);
  return !squares_in_range || extremes.doubt(Tolerances<Real<T>>(type, order)) != Doubt::none;
}

// If the task has pivots.
__device__ inline void write_pivot(const SmallTask& task, int64_t member, int step, int row) {
  const Stack& pivots = task.out[1];
  if (!SmallTask::has(pivots)) return;
  row += task.index_base;
  if (pivots.first.type == Type::int32) Stacked<int32_t>(pivots)(member, step, 0) = row;
  if (pivots.first.type == Type::int64) Stacked<int64_t>(pivots)(member, step, 0) = row;
}

}  // namespace towline::kernels
