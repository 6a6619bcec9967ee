// Arithmetic on one element, real or complex. What is constexpr serves core/small on a GPU too.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <type_traits>

#include "core/base/type.hpp"

namespace towline {

template <class T>
constexpr bool is_complex_v = !std::is_arithmetic_v<T>;

template <class T>
constexpr auto real_part(T value) {
  if constexpr (is_complex_v<T>) {
    return value.real();
  } else {
    return value;
  }
}

template <class T>
using Real = decltype(real_part(T{}));

template <class T>
using Single = std::conditional_t<is_complex_v<T>, std::complex<float>, float>;

// A real type takes the real part.
template <class T>
T number_as(std::complex<double> value) {
  if constexpr (is_complex_v<T>) {
    return static_cast<T>(value);
  } else {
    return static_cast<T>(value.real());
  }
}

template <class T>
constexpr T conjugate(T value) {
  if constexpr (is_complex_v<T>) value.imag(-value.imag());
  return value;
}

// Written out, since std::complex's product checks for infinities and is not vectorized.
template <class T>
constexpr T times(T a, T b) {
  if constexpr (is_complex_v<T>) {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  } else {
    return a * b;
  }
}

// |re| + |im|: within a factor of 1.5 of the modulus, at a fraction of its cost.
template <class T>
constexpr Real<T> magnitude(T value) {
  if constexpr (is_complex_v<T>) {
    return std::abs(value.real()) + std::abs(value.imag());
  } else {
    return std::abs(value);
  }
}

template <class T>
constexpr Real<T> largest_part(T value) {
  if constexpr (is_complex_v<T>) {
    return std::max(std::abs(value.real()), std::abs(value.imag()));
  } else {
    return std::abs(value);
  }
}

// std::abs, without the cost of hypot where the squares are in range.
template <class T>
constexpr double modulus(T value) {
  if constexpr (is_complex_v<T>) {
    const double re = value.real();
    const double im = value.imag();
    const double square = re * re + im * im;
    return square > 1e-300 && square < 1e300 ? std::sqrt(square) : std::hypot(re, im);
  } else {
    return std::abs(value);
  }
}

template <class T>
bool is_finite(T value) {
  return std::isfinite(std::real(value)) && std::isfinite(std::imag(value));
}

template <class T>
constexpr T times_power_of_two(T value, int exponent) {
  if constexpr (is_complex_v<T>) {
    return {std::ldexp(value.real(), exponent), std::ldexp(value.imag(), exponent)};
  } else {
    return std::ldexp(value, exponent);
  }
}

// The e for which value / 2^e lies in [1/2, 1); 0 for zero and for values that are not finite.
template <class R>
constexpr int exponent_of(R value) {
  int exponent = 0;
  if (std::isfinite(value)) std::frexp(value, &exponent);
  return exponent;
}

}  // namespace towline
