#include "core/ops/det.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/scalar.hpp"
#include "core/ops/factors.hpp"
#include "core/ops/halves.hpp"
#include "core/ops/lu_factor.hpp"
#include "core/ops/operation.hpp"
#include "core/ops/small_stack.hpp"

namespace towline::ops {
namespace {

// From here an H100 is about twice as fast as its host's 16 cores, on host arrays.
constexpr int64_t order_for_gpu = 256;

using Numbers = std::vector<std::complex<double>>;

// Writes the values into `first`, or the signs there and the logarithms into `logarithms`.
void write(Job& job, const std::vector<Determinant>& found, const Array& first,
           const Optional& logarithms) {
  Numbers numbers(found.size());
  std::ranges::transform(found, numbers.begin(),
                         logarithms ? &Determinant::sign : &Determinant::value);
  store(job, numbers, first);
  if (!logarithms) return;
  std::ranges::transform(found, numbers.begin(), &Determinant::logarithm);
  store(job, numbers, *logarithms);
}

Determinant of_one(Job& job, const Array& a) {
  const Lu lu = factor_plainly(job, place_of(a), false);
  const Numbers pivots = fetch_entries(job, diagonals_of(alone(lu.factors.view)));
  warn_of_subnormals(job, a.type, pivots);
  return {a.type, pivots, lu.odd};
}

std::vector<Determinant> of_many(const FactoredStack& made) {
  const auto& [lu, rows, pivots, sizes] = made;
  const int64_t n = lu.first.rows;
  std::vector<Determinant> found;
  found.reserve(lu.count);
  for (int64_t i = 0; i < lu.count; ++i) {
    bool odd = false;
    for (int64_t k = 0; k < n; ++k) odd = odd != (rows[i * n + k] != k + 1);
    found.emplace_back(lu.first.type, std::span(pivots).subspan(i * n, n), odd);
  }
  return found;
}

void determine(Call& call, const Array& a, const Array& first, const Optional& logarithms) {
  const Sizes sizes = Sizes::of_square(a);
  Operation operation(call, "lu");
  operation.refuses_assumptions();
  operation.reads(a);
  operation.writes(first, a.type, {});
  operation.writes(logarithms, real_of(a.type), {});
  const SmallStack stack{a, {first, 0}, {logarithms ? *logarithms : first, 0}};
  if (stack.suits(Algebra::widest_in_each)) {
    return stack.run(call, "batched lu", stack.is_large(),
                     [&](Job& job, const Run& run, Findings& /*findings*/) {
                       factor_small(job, run.a, false, [&](Job& holder, const FactoredStack& made) {
                         write(holder, of_many(made), run.x.array(),
                               logarithms ? Optional(run.b.array()) : std::nullopt);
                       });
                     });
  }
  operation.run(sizes.reach(order_for_gpu), [&](Job& job, const Item& item) {
    write(job, {of_one(job, item[a])}, item[first], item[logarithms]);
  });
}

}  // namespace

Determinant::Determinant(Type type, std::span<const std::complex<double>> pivots, bool odd)
    : sign_(odd ? -1 : 1) {
  // A power of two comes off a factor only where the product could otherwise leave the range.
  const auto tamed = [this](double size) {
    if (size > 0x1p-400 && size < 0x1p400) return size;
    const int exponent = exponent_of(size);
    exponent_ += exponent;
    return std::ldexp(size, -exponent);
  };
  for (const std::complex<double> pivot : pivots) {
    if (pivot == 0.0) {
      sign_ = fraction_ = 0;
      return;
    }
    const double size = is_complex(type) ? modulus(pivot) : std::abs(pivot.real());
    if (is_complex(type)) {
      sign_ *= pivot / size;
    } else if (pivot.real() < 0) {
      sign_ = -sign_.real();
    }
    fraction_ = tamed(fraction_ * tamed(size));
  }
  if (is_complex(type)) sign_ /= modulus(sign_);
}

double Determinant::logarithm() const {
  return std::log(fraction_) + static_cast<double>(exponent_) * std::numbers::ln2;
}

std::complex<double> Determinant::value() const {
  const auto exponent = static_cast<int>(std::clamp<int64_t>(exponent_, -4000, 4000));
  return {std::ldexp(sign_.real() * fraction_, exponent),
          std::ldexp(sign_.imag() * fraction_, exponent)};
}

void det(Call& call, const Array& a, const Array& det) { determine(call, a, det, std::nullopt); }

void slogdet(Call& call, const Array& a, const Array& sign, const Array& logabsdet) {
  determine(call, a, sign, logabsdet);
}

}  // namespace towline::ops
