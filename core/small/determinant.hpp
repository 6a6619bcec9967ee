// The product of a small matrix's pivots.
#pragma once

#include <numbers>

#include "core/small/tile.hpp"

namespace towline::small {

// Whether an entry of this size is too near 1 to have left a zero pivot through underflow.
template <class R>
TOWLINE_SMALL bool is_tame(R size) {
  const R most = by_precision<R>(0x1p340, 0x1p42F);
  return size == 0 || (size < most && size * most > 1);
}

// product times 2^exponent
template <class T>
struct Determinant {
  using R = Real<T>;

  TOWLINE_SMALL void multiply(T factor) { product = tamed(times(product, tamed(factor))); }

  // Adding zero takes the sign off a zero.
  TOWLINE_SMALL T value() const {
    return (exponent == 0 ? product : times_power_of_two(product, exponent)) + T{};
  }
  TOWLINE_SMALL T sign() const { return size() > 0 ? product / size() + T{} : T{}; }
  TOWLINE_SMALL R logarithm() const {
    return static_cast<R>(std::log(size()) + exponent * std::numbers::ln2);
  }

  T product{1};
  int exponent = 0;

 private:
  TOWLINE_SMALL R size() const {
    return is_complex_v<T> ? std::sqrt(squared(product)) : magnitude(product);
  }

  // A power of two comes off only where a product, or its square, could leave the range.
  TOWLINE_SMALL T tamed(T value) {
    const R most = by_precision<R>(0x1p200, 0x1p30F);
    if (magnitude(value) < most && magnitude(value) * most > 1) return value;
    const int own = exponent_of(magnitude(value));
    exponent += own;
    return times_power_of_two(value, -own);
  }
};

}  // namespace towline::small
