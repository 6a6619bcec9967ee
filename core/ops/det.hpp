#pragma once

#include <complex>
#include <span>

#include "core/runtime/call.hpp"

namespace towline::ops {

void det(Call& call, const Array& a, const Array& det);
void slogdet(Call& call, const Array& a, const Array& sign, const Array& logabsdet);

// A product of pivots, held so that it neither overflows nor underflows on the way.
class Determinant {
 public:
  // `odd` is the parity of the row interchanges.
  Determinant(Type type, std::span<const std::complex<double>> pivots, bool odd);

  std::complex<double> sign() const { return sign_; }
  double logarithm() const;
  std::complex<double> value() const;

 private:
  std::complex<double> sign_;
  double fraction_ = 1;
  int64_t exponent_ = 0;
};

}  // namespace towline::ops
