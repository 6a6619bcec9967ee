// A StridedProduct as a kernel takes it.
#pragma once

#include "kernels/launch.cuh"
#include "kernels/product.hpp"

namespace towline::kernels {

// The rows of a stack's matrices.
template <class T>
struct StackedLines {
  explicit StackedLines(const Stack& stack, bool conjugate = false)
      : first(stack.first), stride(stack.stride), sign(conjugate ? INT32_MIN : 0) {}

  __device__ std::byte* at(int64_t member, int64_t line, int64_t place) const {
    return reinterpret_cast<std::byte*>(&first(line, place)) + member * stride;
  }
  // It flips a bit, since a negation would take a turn of the unit for double precision.
  __device__ T applied(T value) const {
    if constexpr (std::is_same_v<T, Complex<double>>) {
      value.im = __hiloint2double(__double2hiint(value.im) ^ sign, __double2loint(value.im));
    } else if constexpr (!RealNumber<T>) {
      value.im = __int_as_float(__float_as_int(value.im) ^ sign);
    }
    return value;
  }

  Strided<T> first;
  int64_t stride;
  int sign;
};

// How a sum goes into c.
template <class T>
struct ProductTerms {
  ProductTerms(std::complex<double> of_sum, std::complex<double> of_old)
      : alpha(rounded(of_sum)),
        beta(rounded(of_old)),
        reads(of_old != 0.0),
        adds(of_old == 1.0),
        is_real(of_sum.imag() == 0) {}

  static T rounded(std::complex<double> number) {
    if constexpr (RealNumber<T>) {
      return static_cast<T>(number.real());
    } else {
      return {static_cast<Real<T>>(number.real()), static_cast<Real<T>>(number.imag())};
    }
  }
  // `old` is zero unless it `reads`. An infinity meets no zero that only a complex factor has.
  __device__ T combined(T sum, T old) const {
    if (reads && !adds) old = beta * old;
    return (is_real ? sum * real_part(alpha) : sum * alpha) + old;
  }

  T alpha;
  T beta;
  bool reads;
  bool adds;
  bool is_real;
};

template <RealNumber R>
__device__ R plus_product(R c, R a, R b) {
  return fma(a, b, c);
}
template <class R>
__device__ Complex<R> plus_product(Complex<R> c, Complex<R> a, Complex<R> b) {
  return {fma(-a.im, b.im, fma(a.re, b.re, c.re)), fma(a.im, b.re, fma(a.re, b.im, c.im))};
}

}  // namespace towline::kernels
