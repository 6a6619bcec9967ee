// What the kernels for stacks of systems share.
#pragma once

#include "kernels/launch.cuh"

namespace towline::kernels {

template <class T>
struct Stacked {
  explicit Stacked(const Stack& stack)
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
        codes(systems.codes),
        trouble(systems.trouble) {}

  Stacked<T> a;
  Stacked<T> b;
  Stacked<T> x;
  int64_t count;
  int order;
  int sides;
  bool check;
  int32_t* codes;
  int32_t* trouble;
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
__device__ uint32_t pivot_bits(T pivot) {
  return max(leading_bits(pivot), size_key(pivot) != 0 ? 1U : 0U);
}

// Extremes, as leading bits.
struct ExtremeBits {
  uint32_t a;
  uint32_t b;
  uint32_t u;
  uint32_t x;
  uint32_t inverted_pivot;  // the complement, so that the largest wins here too

  template <class T>
  __device__ tow_status verdict(const StackTask<T>& task) const {
    const auto number = [](uint32_t bits) {
      if constexpr (sizeof(Real<T>) == 4) {
        return __uint_as_float(bits);
      } else {
        return __hiloint2double(static_cast<int>(bits), 0);
      }
    };
    return Extremes<Real<T>>{number(a), number(b), number(u), number(x), number(~inverted_pivot)}
        .verdict(task.order, task.check);
  }
};

template <class T>
__device__ T not_a_number() {
  T value;
  memset(&value, 0xFF, sizeof value);
  return value;
}

// Over each aligned group of lanes.
template <int Lanes>
__device__ uint32_t largest_among(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  constexpr int first = Lanes >= 16 ? 0 : Lanes / 2;
  if (Lanes == 32) value = __reduce_max_sync(all_lanes, value);
  if (Lanes == 16) {
    const bool low = threadIdx.x % 32 < 16;
    const uint32_t of_low = __reduce_max_sync(all_lanes, low ? value : 0);
    const uint32_t of_high = __reduce_max_sync(all_lanes, low ? 0 : value);
    value = low ? of_low : of_high;
  }
#else
  constexpr int first = Lanes / 2;
#endif
#pragma unroll
  for (int mask = first; mask > 0; mask /= 2) {
    value = max(value, __shfl_xor_sync(all_lanes, value, mask));
  }
  return value;
}

// Raises the extreme to the largest that this warp has.
__device__ inline void lift(uint32_t& extreme, uint32_t bits) {
  bits = largest_among<32>(bits);
  if (threadIdx.x % 32 == 0 && bits > 0) atomicMax(&extreme, bits);
}

}  // namespace towline::kernels
