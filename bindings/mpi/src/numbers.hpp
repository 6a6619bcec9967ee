// The four element types.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <span>
#include <type_traits>

#include "towline.h"

namespace towline::mpi {

template <class T>
using Real = decltype(std::abs(T{}));

template <class T>
constexpr bool is_complex = !std::is_floating_point_v<T>;

// Norms and their products are kept in this, whose range holds the square of any double.
using Wide = long double;

template <class T>
using Widened = std::conditional_t<is_complex<T>, std::complex<Wide>, Wide>;

constexpr int64_t size_of(tow_dtype type) {
  return type == TOW_FLOAT32 ? 4 : type == TOW_COMPLEX128 ? 16 : 8;
}

template <class T>
bool is_finite(T value) {
  return std::isfinite(std::real(value)) && std::isfinite(std::imag(value));
}

// Unlike hypot, this gives the same bits whatever C library a node has.
template <class T>
Wide modulus(T value) {
  const Wide re = std::real(value);
  const Wide im = std::imag(value);
  return is_complex<T> ? std::sqrt(re * re + im * im) : std::abs(re);
}

template <class T>
Wide norm_1(std::span<T> values) {
  Wide sum = 0;
  for (const T value : values) sum += modulus(value);
  return sum;
}

// SplitMix64's finaliser.
constexpr uint64_t scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// A random sign times a size in [1/2, 3/2), the same on every rank and run.
inline double random_weight(uint64_t sequence, uint64_t row) {
  const uint64_t bits = scramble(((sequence << 32) + row + 1) * 0x9E3779B97F4A7C15);
  const double size = 0.5 + static_cast<double>(bits >> 11) * 0x1p-53;
  return (bits & 1) != 0 ? size : -size;
}

}  // namespace towline::mpi
