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

  static TOWLINE_SMALL Determinant of(T pivot) {
    Determinant alone{pivot};
    alone.tame();
    return alone;
  }

  TOWLINE_SMALL void multiply(T pivot) { join(of(pivot)); }
  TOWLINE_SMALL void join(const Determinant& other) {
    product = times(product, other.product);
    exponent += other.exponent;
    tame();
  }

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

  // A power of two comes off only where a product, or its square, could leave the range. It does in
  // fixed steps, since CUDA 12 makes ldexp so long that kernels pay for it even if they skip it.
  TOWLINE_SMALL void tame() {
    const int step = sizeof(R) == sizeof(double) ? 200 : 30;
    const R most = by_precision<R>(0x1p200, 0x1p30F);
    R sum = magnitude(product);
    while (!(sum < most && sum * most > 1)) {
      if (sum == 0 || !std::isfinite(sum)) return;
      exponent += sum > 1 ? step : -step;
      product *= sum > 1 ? 1 / most : most;
      sum = magnitude(product);
    }
  }
};

}  // namespace towline::small
