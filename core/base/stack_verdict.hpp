// How a batched solver decides that a single solve would find nothing wrong with a system. The
// thresholds follow those of core/frame/verdicts.cpp, with a margin.
//
// The condition is estimated from a probe column that is solved along with b. Before each of its
// unknowns is used, in L and in U, it is moved 1 further from zero, as in LINPACK's estimator. So
// it cannot be orthogonal to a null vector, and it follows the growth that a triangle hides.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/type.hpp"

namespace towline {

// A random sign times a size in [1/2, 1]. The same on every run.
constexpr float stack_probe(int row) {
  uint32_t bits = (static_cast<uint32_t>(row) + 1) * 0x9E3779B1U;
  bits = (bits ^ (bits >> 15)) * 0x85EBCA6BU;
  const float centred = static_cast<float>(static_cast<int32_t>(bits)) * 0x1p-32F;
  return centred + (centred < 0 ? -0.5F : 0.5F);
}

// Checked or not, a system with a pivot outside these sizes, or a NaN, is left to the single-matrix
// solver, which scales it.
template <class R>
constexpr R least_pivot = std::numeric_limits<R>::min() / std::numeric_limits<R>::epsilon();
template <class R>
constexpr R most_pivot = 1 / least_pivot<R>;

// The thresholds for every system of one stack.
template <class R>
struct Tolerances {
  constexpr Tolerances(Type type, int order) {
    const auto n = static_cast<R>(order);
    // The single-matrix solver's norm sums moduli, which may be this much less than magnitudes.
    const R slack = is_complex(type) ? std::sqrt(R{2}) : 1;
    most_growth = 10 * std::sqrt(n) / slack;
    least_side = 4 * n * n * std::numeric_limits<R>::min();
    // On random matrices the probe gives about 5 times the norm of the inverse. It gave under 1/16
    // of it only on triangular ones, about 1 time in 1000. Single precision has little room for
    // more.
    const R margin = is_double(type) ? 1024 : std::clamp<R>(2048 / n, 16, 64);
    most_condition = 1 / (margin * std::numeric_limits<R>::epsilon());
  }

  R most_growth = 0;
  R least_side = 0;
  R most_condition = 0;
};

enum class Doubt {
  none,
  condition,  // and nothing else
  other,
};

// What was measured on one system. A size is the larger of the real and imaginary parts, and a
// magnitude is their sum. A NaN counts as infinite, or stays a NaN.
template <class R>
struct Extremes {
  R norm = 0;                                      // a's 1-norm, of magnitudes
  R b = 0;                                         // the largest size
  R least_b = std::numeric_limits<R>::infinity();  // the same, in its least column but for zeros
  R u = 0;                                         // the largest size
  R weight = 0;                                    // L's 1-norm, or a bound for it
  R probe = 0;                                     // the 1-norm of the probe's solution

  constexpr bool shows_growth(const Tolerances<R>& allowed) const {
    return !(u * weight <= allowed.most_growth * norm);
  }

  // For a system whose pivots are in range.
  constexpr Doubt doubt(const Tolerances<R>& allowed) const {
    // Inside these limits, a system whose condition passes has its pivots and x in range.
    constexpr R wide = std::numeric_limits<R>::epsilon() / std::numeric_limits<R>::min() / 4096;
    const bool in_range = norm >= 1 / wide && norm <= wide && b <= wide * (norm < 1 ? norm : 1) &&
                          least_b >= allowed.least_side * (norm > 1 ? norm : 1);
    if (!in_range || shows_growth(allowed)) return Doubt::other;
    // Growth lowers the threshold of the condition too. `update` is some 4 times the true one.
    const R update = u * weight;
    const R condition = probe * (update > 16 * norm ? update / 16 : norm);
    return condition <= allowed.most_condition ? Doubt::none : Doubt::condition;
  }
};

// Hager's method takes a second look where only the condition is in doubt, in at most these steps.
constexpr int most_review_steps = 4;

// On the CPU, whether its estimate is clear of the single-matrix solver's threshold. Two runs of
// the method may stop at different peaks: on badly scaled matrices, 1 in 10,000 differed by a
// factor of over 2.
template <class R>
constexpr bool clears_doubt(R inverse_norm, R norm, R update) {
  return inverse_norm * (update > 4 * norm ? update / 4 : norm) <=
         1 / (3 * std::numeric_limits<R>::epsilon());
}

}  // namespace towline
