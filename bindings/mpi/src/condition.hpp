// Lower bounds on the 1-norm of a matrix's inverse, each from a solved random probe and further
// solves. `solve(vector, adjoint)` works in place. A bound is infinite if a solve overflows.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "numbers.hpp"

namespace towline::mpi {

class InverseNorm {
 public:
  Wide value() const { return value_; }
  bool is_infinite() const { return std::isinf(value_); }

  void observe(Wide image, Wide source) {
    value_ = std::isfinite(image) ? std::max(value_, image / source)
                                  : std::numeric_limits<Wide>::infinity();
  }

 private:
  Wide value_ = 0;
};

// Hager's method. It takes one step, and more only while the bound is near `critical`.
template <class T, class Solve>
Wide climb_to_largest_column(std::span<const T> probe, std::span<const T> solved, Wide critical,
                             const Solve& solve) {
  constexpr int most_steps = 5;
  constexpr Wide doubt = 1000;
  const auto size = static_cast<Real<T>>(modulus(probe[0]));
  std::vector<T> z(solved.begin(), solved.end());
  InverseNorm bound;
  bound.observe(norm_1(solved), norm_1(probe));
  for (int step = 0; step < most_steps && !bound.is_infinite(); ++step) {
    for (T& value : z) {
      const Wide length = modulus(value);
      value = length > 0 ? static_cast<T>(Widened<T>(value) * (size / length)) : T{size};
    }
    solve(std::span(z), true);
    T& peak = *std::ranges::max_element(z, {}, modulus<T>);
    const Wide before = bound.value();
    bound.observe(std::ranges::all_of(z, is_finite<T>) ? modulus(peak) : HUGE_VALL, size);
    if (bound.value() > critical || bound.value() * doubt < critical) break;
    if (step > 0 && bound.value() < 1.01 * before) break;
    std::ranges::fill(z, T{});
    peak = size;
    solve(std::span(z), false);
    bound.observe(norm_1(std::span(z)), size);
  }
  return bound.value();
}

// For an engine that cannot solve with the adjoint. It halves the probe until one entry is left,
// each time keeping the half with the larger image. One solve gives both images.
template <class T, class Solve>
Wide bisect_to_large_column(std::span<const T> probe, std::span<const T> solved,
                            const Solve& solve) {
  std::vector<T> image(solved.begin(), solved.end());
  std::vector<T> lower(probe.size());
  InverseNorm bound;
  bound.observe(norm_1(solved), norm_1(probe));
  for (size_t begin = 0, end = probe.size(); end - begin > 1 && !bound.is_infinite();) {
    const size_t middle = begin + (end - begin) / 2;
    std::ranges::fill(lower, T{});
    std::copy(probe.begin() + begin, probe.begin() + middle, lower.begin() + begin);
    solve(std::span(lower), false);
    for (size_t i = 0; i < image.size(); ++i) image[i] -= lower[i];
    if (norm_1(std::span(image)) > norm_1(std::span(lower))) {
      begin = middle;
    } else {
      end = middle;
      image.swap(lower);
    }
    bound.observe(norm_1(std::span(image)), norm_1(probe.subspan(begin, end - begin)));
  }
  return bound.value();
}

}  // namespace towline::mpi
