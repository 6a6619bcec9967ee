// What the two kernels for LU in registers share.
#pragma once

#include <cuda/std/complex>

#include "core/small/determinant.hpp"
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

// As small::Lu, for a pivot that is not zero. `size` is the matrix's for a determinant, or else
// zero.
template <class R>
__device__ bool strains_range(R size, R pivot) {
  return (size != 0 && !small::is_moderate(size)) ||
         (pivot != 0 &&
          !(small::is_moderate(pivot) && pivot >= size * small::epsilon<R> * small::epsilon<R>));
}

// The same bits as a number that core/small can work with.
template <class T>
__device__ auto as_standard(T value) {
  return __builtin_bit_cast(std::conditional_t<RealNumber<T>, T, cuda::std::complex<Real<T>>>,
                            value);
}

template <class Number>
__device__ void write_determinant(const SmallTask& task, int64_t member,
                                  const small::Determinant<Number>& whole) {
  const bool apart = SmallTask::has(task.out[3]);
  Stacked<Number>(task.out[2])(member, 0, 0) = apart ? whole.sign() : whole.value();
  if (apart) Stacked<towline::Real<Number>>(task.out[3])(member, 0, 0) = whole.logarithm();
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
