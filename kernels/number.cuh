// Arithmetic on one element, real or complex, in a kernel.
#pragma once

#include <cstdint>
#include <type_traits>

namespace towline::kernels {

constexpr unsigned all_lanes = 0xFFFFFFFFU;

template <class R>
struct alignas(2 * sizeof(R)) Complex {
  R re;
  R im;
};

template <class T>
concept RealNumber = std::is_floating_point_v<T>;

template <class T>
constexpr int words_in = sizeof(T) / 4;

template <class R>
__device__ Complex<R> operator+(Complex<R> a, Complex<R> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class R>
__device__ Complex<R> operator-(Complex<R> a, Complex<R> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class R>
__device__ Complex<R> operator*(Complex<R> a, R b) {
  return {a.re * b, a.im * b};
}
template <class R>
__device__ Complex<R> operator*(Complex<R> a, Complex<R> b) {
  return {fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re)};
}

// c - a b
template <RealNumber R>
__device__ R minus_product(R c, R a, R b) {
  return fma(-a, b, c);
}
template <class R>
__device__ Complex<R> minus_product(Complex<R> c, Complex<R> a, Complex<R> b) {
  return {fma(a.im, b.im, fma(-a.re, b.re, c.re)), fma(-a.im, b.re, fma(-a.re, b.im, c.im))};
}

template <class T>
__device__ auto real_part(T value) {
  if constexpr (RealNumber<T>) {
    return value;
  } else {
    return value.re;
  }
}

template <class T>
using Real = std::conditional_t<sizeof(T) == (RealNumber<T> ? 4 : 8), float, double>;

template <class T>
__device__ Real<T> imaginary_part(T value) {
  if constexpr (RealNumber<T>) {
    return 0;
  } else {
    return value.im;
  }
}

// The same kind of number in double precision.
template <class T>
using Wide = std::conditional_t<RealNumber<T>, double, Complex<double>>;

template <class To, class From>
__device__ To converted(From value) {
  if constexpr (RealNumber<From>) {
    return static_cast<To>(value);
  } else {
    return {static_cast<Real<To>>(value.re), static_cast<Real<To>>(value.im)};
  }
}

template <class T>
__device__ T conjugate_if(bool wanted, T value) {
  if constexpr (!RealNumber<T>) value.im = wanted ? -value.im : value.im;
  return value;
}

// |re| + |im|
template <class T>
__device__ Real<T> magnitude(T value) {
  if constexpr (RealNumber<T>) {
    return fabs(value);
  } else {
    return fabs(value.re) + fabs(value.im);
  }
}

template <class T>
__device__ Real<T> largest_part(T value) {
  if constexpr (RealNumber<T>) {
    return fabs(value);
  } else {
    return fmax(fabs(value.re), fabs(value.im));
  }
}

// With its real part further from zero.
template <class T>
__device__ T nudged(T value, Real<T> by = 1) {
  if constexpr (RealNumber<T>) {
    return value + copysign(by, value);
  } else {
    return {nudged(value.re, by), value.im};
  }
}

// 31 bits that sort as the magnitude does, to 20 bits of it at least. Only zero gives zero.
template <class T>
__device__ uint32_t size_key(T value) {
  const auto size = magnitude(value);
  if constexpr (sizeof(size) == 4) {
    return __float_as_uint(size) & 0x7FFFFFFFU;
  } else {
    const uint32_t high = __double2hiint(size) & 0x7FFFFFFF;
    return high == 0 && __double2loint(size) != 0 ? 1 : high;
  }
}

// For values in the normal range, without the branch that a division has.
__device__ inline float reciprocal(float value) {
  float guess;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(value));
  return fma(guess, fma(-value, guess, 1.0F), guess);
}
__device__ inline double reciprocal(double value) {
  double guess;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(value));
  const double error = fma(-value, guess, 1.0);
  guess = fma(guess, fma(error, error, error), guess);
  return fma(guess, fma(-value, guess, 1.0), guess);
}
template <class R>
__device__ Complex<R> reciprocal(Complex<R> value) {
  const R factor = reciprocal(fma(value.re, value.re, value.im * value.im));
  return {value.re * factor, -value.im * factor};
}

// Divides by a value of any size. A power of two first brings it near 1, so that neither its square
// nor its reciprocal leaves the range.
template <class T>
struct Divisor {
  Real<T> scale;
  T inverse;

  static __device__ Real<T> scale_for(uint32_t key) {
    if constexpr (sizeof(Real<T>) == 4) {
      return __int_as_float(max(254 - static_cast<int>(key >> 23), 1) << 23);
    } else {
      return __hiloint2double(max(2046 - static_cast<int>(key >> 20), 1) << 20, 0);
    }
  }
  static __device__ Divisor of(T value, uint32_t key) {
    return {scale_for(key), reciprocal(value * scale_for(key))};
  }
  __device__ T divide(T value) const { return value * scale * inverse; }
};

template <class T>
__device__ T from_lane(T value, int lane) {
  if constexpr (RealNumber<T>) {
    return __shfl_sync(all_lanes, value, lane);
  } else {
    return {from_lane(value.re, lane), from_lane(value.im, lane)};
  }
}

// From the lane whose number differs in these bits.
template <class T>
__device__ T from_partner(T value, int mask) {
  if constexpr (RealNumber<T>) {
    return __shfl_xor_sync(all_lanes, value, mask);
  } else {
    return {from_partner(value.re, mask), from_partner(value.im, mask)};
  }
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

}  // namespace towline::kernels
