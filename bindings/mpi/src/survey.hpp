// What is remembered of the matrix as it is filled, since the factors then take its place: its
// norm, and w^T a for a few random w. As w^T (b - a x) is about as large as the 2-norm of the
// residual, that tests a solution against the matrix itself, for a few operations on each entry.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "layout.hpp"
#include "numbers.hpp"
#include "team.hpp"

namespace towline::mpi {

template <class T>
class Survey {
 public:
  explicit Survey(const Layout& layout)
      : layout_(layout), weights_(samples * layout.rows), columns_(layout.columns) {
    for (int s = 0; s < samples; ++s) {
      for (int64_t i = 0; i < layout.rows; ++i) {
        weights_[s * layout.rows + i] = random_weight(s + 1, layout.down.global(i));
      }
    }
  }

  // Takes in this rank's part of a column. False if that holds a NaN or an infinity.
  bool add(int64_t column, const T* entries) {
    // Short runs keep the sums' own rounding below that of a good solution.
    constexpr int64_t run = 128;
    Sums& sums = columns_[column];
    for (int64_t begin = 0; begin < layout_.rows; begin += run) {
      const int64_t end = std::min(begin + run, layout_.rows);
      Sums part = add_up<double>(entries, begin, end);
      const bool in_range = part.size > 1e-140 && part.size < 1e150;
      if (!in_range && std::any_of(entries + begin, entries + end, [](T v) { return v != T{}; })) {
        if (!std::all_of(entries + begin, entries + end, is_finite<T>)) return false;
        part = add_up<Wide>(entries, begin, end);
      }
      sums.size += part.size;
      for (int s = 0; s < samples; ++s) sums.weighted[s] += part.weighted[s];
    }
    return true;
  }

  // The matrix's 1-norm.
  Wide norm(Team& team) const {
    std::vector<Wide> sizes(layout_.order);
    for (int64_t j = 0; j < layout_.columns; ++j) {
      sizes[layout_.across.global(j)] = columns_[j].size;
    }
    team.add(std::span(sizes));
    return std::ranges::max(sizes);
  }

  // An estimate of the 2-norm of each column of b - a x.
  std::vector<Wide> residuals(Team& team, std::span<const T> b, std::span<const T> x) const {
    const int64_t n = layout_.order;
    const int64_t sides = std::ssize(b) / n;
    std::vector<Widened<T>> sampled(sides * samples);
    for (int64_t k = 0; k < sides; ++k) {
      Widened<T>* const sample = &sampled[k * samples];
      for (int64_t j = 0; j < layout_.columns; ++j) {
        const Widened<T> unknown = x[k * n + layout_.across.global(j)];
        for (int s = 0; s < samples; ++s) sample[s] -= columns_[j].weighted[s] * unknown;
      }
      if (k % layout_.across.parts != layout_.across.part) continue;
      for (int64_t i = 0; i < layout_.rows; ++i) {
        const Widened<T> side = b[k * n + layout_.down.global(i)];
        for (int s = 0; s < samples; ++s) sample[s] += Wide{weights_[s * layout_.rows + i]} * side;
      }
    }
    team.add(std::span(sampled));
    std::vector<Wide> result(sides);
    for (int64_t k = 0; k < sides; ++k) {
      for (int s = 0; s < samples; ++s) result[k] += std::norm(sampled[k * samples + s]);
      result[k] = std::sqrt(result[k] / samples);
    }
    return result;
  }

 private:
  static constexpr int samples = 4;

  struct Sums {
    Wide size = 0;
    std::array<Widened<T>, samples> weighted{};
  };

  template <class Number>
  Sums add_up(const T* entries, int64_t begin, int64_t end) const {
    const auto* const parts = reinterpret_cast<const Real<T>*>(entries);
    const double* const w0 = weights_.data();
    const double* const w1 = w0 + layout_.rows;
    const double* const w2 = w1 + layout_.rows;
    const double* const w3 = w2 + layout_.rows;
    // Named one by one, since the compiler keeps no array of sums in vector registers.
    Number size = 0, re0 = 0, re1 = 0, re2 = 0, re3 = 0, im0 = 0, im1 = 0, im2 = 0, im3 = 0;
#pragma omp simd reduction(+ : size, re0, re1, re2, re3, im0, im1, im2, im3)
    for (int64_t i = begin; i < end; ++i) {
      const Number re = parts[is_complex<T> ? 2 * i : i];
      re0 += w0[i] * re, re1 += w1[i] * re, re2 += w2[i] * re, re3 += w3[i] * re;
      if constexpr (is_complex<T>) {
        const Number im = parts[2 * i + 1];
        im0 += w0[i] * im, im1 += w1[i] * im, im2 += w2[i] * im, im3 += w3[i] * im;
        size += std::sqrt(re * re + im * im);
      } else {
        size += std::abs(re);
      }
    }
    if constexpr (is_complex<T>) {
      return {size, {{{re0, im0}, {re1, im1}, {re2, im2}, {re3, im3}}}};
    } else {
      return {size, {re0, re1, re2, re3}};
    }
  }

  Layout layout_;
  std::vector<double> weights_;
  std::vector<Sums> columns_;
};

}  // namespace towline::mpi
