#include "core/linalg/determinant.hpp"

#include <numbers>
#include <utility>

#include "core/base/scalar.hpp"

namespace towline {
namespace {

// The product of two such is in range.
bool is_harmless(double size) { return size > 0x1p-400 && size < 0x1p400; }

}  // namespace

Determinant::Determinant(Type type, std::span<const std::complex<double>> pivots,
                         std::span<const int32_t> interchanges, int base, const Exponents& scaled) {
  for (size_t k = 0; k < scaled.rows.size(); ++k) exponent_ -= scaled.rows[k] + scaled.columns[k];
  // Counted, since a branch on each would be mispredicted half of the time.
  int64_t flips = 0;
  for (int64_t k = 0; k < std::ssize(interchanges); ++k)
    flips += interchanges[k] != k + base ? 1 : 0;
  // A power of two comes off a factor only where the product could otherwise leave the range.
  const auto tamed = [this](double size) {
    if (is_harmless(size)) return size;
    const int exponent = exponent_of(size);
    exponent_ += exponent;
    return std::ldexp(size, -exponent);
  };
  const auto take = [&](std::complex<double> factor) {
    const double size = is_complex(type) ? modulus(factor) : std::abs(factor.real());
    if (is_complex(type)) {
      sign_ *= factor / size;
    } else {
      flips += std::signbit(factor.real()) ? 1 : 0;
    }
    fraction_ = tamed(fraction_ * tamed(size));
  };
  // A modulus takes far longer than a product, so pivots of a harmless size are taken in runs.
  std::complex<double> run = 1;
  for (const std::complex<double> pivot : pivots) {
    if (pivot == 0.0) {
      sign_ = fraction_ = 0;
      return;
    }
    if (!is_harmless(magnitude(run))) take(std::exchange(run, 1));
    if (is_harmless(magnitude(pivot))) {
      run = times(run, pivot);
    } else {
      take(pivot);
    }
  }
  take(run);
  const auto flip = static_cast<double>(1 - flips % 2 * 2);
  // Adding zero keeps a real determinant's imaginary part from being minus zero.
  sign_ = {flip * sign_.real(), flip * sign_.imag() + 0.0};
  if (is_complex(type)) sign_ /= modulus(sign_);
}

Determinant Determinant::not_a_number(Type type) {
  Determinant result(type, {}, {}, 0);
  result.sign_ = result.fraction_ = NAN;
  return result;
}

double Determinant::logarithm() const {
  return std::log(fraction_) + static_cast<double>(exponent_) * std::numbers::ln2;
}

std::complex<double> Determinant::value() const {
  const auto exponent = static_cast<int>(std::clamp<int64_t>(exponent_, -4000, 4000));
  return {std::ldexp(sign_.real() * fraction_, exponent),
          std::ldexp(sign_.imag() * fraction_, exponent)};
}

}  // namespace towline
