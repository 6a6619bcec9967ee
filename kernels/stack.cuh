// What the kernels for stacks of systems share.
#pragma once

#include "core/base/stack_verdict.hpp"
#include "kernels/launch.cuh"
#include "kernels/stacks.hpp"

namespace towline::kernels {

template <class T>
struct Stacked {
  constexpr explicit Stacked(const Stack& stack)
      : data(stack.first.data),
        stride(stack.stride),
        row_stride(stack.first.row_stride),
        column_stride(stack.first.column_stride) {}
  __device__ T& operator()(int64_t system, int row, int64_t column) const {
    return *reinterpret_cast<T*>(data + system * stride + row * row_stride +
                                 column * column_stride);
  }

  std::byte* data;
  int64_t stride;
  int64_t row_stride;
  int64_t column_stride;
};

template <class T>
struct StackTask {
  explicit StackTask(const Systems& systems)
      : a(systems.a),
        b(systems.b),
        x(systems.x),
        count(systems.x.count),
        order(to_int(systems.a.first.rows)),
        sides(to_int(systems.x.first.columns)),
        check(systems.check),
        tolerances(systems.a.first.type, order),
        doubts(systems.doubts),
        reviews(systems.reviews),
        first_place(systems.first_place) {}

  __device__ bool writes_x(Doubt doubt) const {
    return doubt == Doubt::none || (reviews.length != nullptr && doubt == Doubt::condition);
  }
  __device__ void report(int64_t system, Doubt doubt) const {
    if (doubt == Doubt::none) return;
    append(writes_x(doubt) ? reviews : doubts, first_place + system);
  }

  Stacked<T> a;
  Stacked<T> b;
  Stacked<T> x;
  int64_t count;
  int order;
  int sides;
  bool check;
  Tolerances<Real<T>> tolerances;
  PlaceList doubts;
  PlaceList reviews;
  int32_t first_place;
};

// A row's entries in a right-hand side and in the probe, which travel together.
template <class T>
struct alignas(std::min<size_t>(2 * sizeof(T), 16)) Pair {
  T side;
  T probe;
};

// The leading 31 bits of the larger part. They sort as sizes do, with NaN above infinity.
template <class T>
__device__ uint32_t leading_bits(T value) {
  if constexpr (!RealNumber<T>) {
    return max(leading_bits(value.re), leading_bits(value.im));
  } else if constexpr (sizeof(T) == 4) {
    return __float_as_uint(value) & 0x7FFFFFFFU;
  } else {
    return __double2hiint(value) & 0x7FFFFFFF;
  }
}

// The same, but only zero gives zero.
template <class T>
__device__ uint32_t nonzero_bits(T value) {
  return max(leading_bits(value), largest_part(value) != 0 ? 1U : 0U);
}

// For the leading bits of a pivot.
template <class T>
__device__ bool is_out_of_range(uint32_t key) {
  const uint32_t least = leading_bits(least_pivot<Real<T>>);
  return key - least > leading_bits(most_pivot<Real<T>>) - least;
}

// Extremes, as leading bits.
struct ExtremeBits {
  uint32_t norm;
  uint32_t b;
  uint32_t negated_least_b;  // so that the largest wins here too, and zero never does
  uint32_t u;
  uint32_t weight;
  uint32_t probe;
  uint32_t bad_pivot;

  // For the largest nonzero_bits in a column of b.
  __device__ void note_side(uint32_t bits) {
    b = max(b, bits);
    negated_least_b = max(negated_least_b, -bits);
  }

  template <class R>
  __device__ Extremes<R> values() const {
    const auto number = [](uint32_t bits) {
      if constexpr (sizeof(R) == 4) {
        return __uint_as_float(bits);
      } else {
        return __hiloint2double(static_cast<int>(bits), 0);
      }
    };
    Extremes<R> extremes{.norm = number(norm),
                         .b = number(b),
                         .u = number(u),
                         .weight = number(weight),
                         .probe = number(probe)};
    if (negated_least_b != 0) extremes.least_b = number(-negated_least_b);
    return extremes;
  }

  template <class T>
  __device__ Doubt doubt(const StackTask<T>& task, bool checked) const {
    if (bad_pivot != 0) return Doubt::other;
    return checked ? values<Real<T>>().doubt(task.tolerances) : Doubt::none;
  }

  // What the last corner of a larger system has found.
  __device__ void give_to(ExtremeBits& whole) const {
    whole.u = u;
    whole.weight = weight;
    whole.bad_pivot = bad_pivot;
  }
};

// The largest 1-norm that L can have. A complex multiplier has a magnitude of up to 2, which would
// put even the identity in doubt, so complex columns are weighed.
template <class T>
__device__ uint32_t weight_bound(int order) {
  return leading_bits(static_cast<Real<T>>(RealNumber<T> ? order : 2 * order));
}

template <class R>
__device__ R sum_in_warp(R value) {
#pragma unroll
  for (int mask = 16; mask > 0; mask /= 2) value += __shfl_xor_sync(all_lanes, value, mask);
  return value;
}

// Sums each of several values over the warp, and gives each lane one of those sums. At every step a
// lane trades half of the values that it still has.
template <class T, int Count>
__device__ T one_sum_each(T (&values)[Count]) {
  static_assert(32 % Count == 0);
#pragma unroll
  for (int mask = 16; mask > 0; mask /= 2) {
    const int half = Count * mask / 32;
    const bool upper = (threadIdx.x & mask) != 0;
    if (half == 0) values[0] = values[0] + from_partner(values[0], mask);
#pragma unroll
    for (int i = 0; i < Count / 2; ++i) {
      if (i >= half) break;
      const T kept = upper ? values[half + i] : values[i];
      values[i] = kept + from_partner(upper ? values[i] : values[half + i], mask);
    }
  }
  return values[0];
}

// Raises the extreme to the largest that this warp has.
__device__ inline void lift(uint32_t& extreme, uint32_t bits) {
  bits = largest_among<32>(bits);
  if (threadIdx.x % 32 == 0 && bits > 0) atomicMax(&extreme, bits);
}

}  // namespace towline::kernels
