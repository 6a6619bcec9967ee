// Demmel and Kahan's iteration for the singular values of an upper bidiagonal matrix. Each choice
// is made as LAPACK makes it, so the signs of the vectors are its too.
#pragma once

#include "core/small/rotations.hpp"

namespace towline::small {

template <class R>
class BidiagonalSweeps {
 public:
  using Turn = Rotation<R>;

  TOWLINE_SMALL BidiagonalSweeps(Line<R> d, Line<R> e, int n, Line<Turn> left, Line<Turn> right)
      : d_(d), e_(e), n_(n), left_(left), right_(right), last_(n - 1), allowed_(6 * n * n) {}

  TOWLINE_SMALL Sweep next() {
    if (floor_ == 0) find_floor();
    TOWLINE_ROLLED
    while (last_ > 0 && !(std::abs(e_[last_ - 1]) > floor_)) --last_;
    if (last_ <= 0) return {.state = Sweep::done};
    int first = last_;
    R largest = std::abs(d_[last_]);
    TOWLINE_ROLLED
    for (; first > 0 && std::abs(e_[first - 1]) > floor_; --first) {
      largest = std::max(largest, std::max(std::abs(d_[first - 1]), std::abs(e_[first - 1])));
    }
    if (first == last_ - 1) return solve_pair();
    if (first > swept_last_ || last_ < swept_first_)
      upwards_ = std::abs(d_[first]) < std::abs(d_[last_]);

    // A chase upwards is one downwards in the reversed transpose.
    const int step = upwards_ ? -1 : 1;
    const Block block{{&d_[upwards_ ? last_ : first], step},
                      {&e_[upwards_ ? last_ - 1 : first], step},
                      last_ - first,
                      upwards_ ? right_ : left_,
                      upwards_ ? left_ : right_};
    R least = 0;
    if (split(block, least)) return {};
    swept_first_ = first;
    swept_last_ = last_;
    allowed_ -= block.count;
    if (allowed_ < 0) return {.state = Sweep::failed};
    // A shift would cost the smallest values their relative accuracy.
    const bool graded =
        static_cast<R>(n_) * tolerance * least <= std::max(rounding, tolerance / 100) * largest;
    const R shift = graded ? 0
                           : smaller_value(block.d[block.count - 1], block.e[block.count - 1],
                                           block.d[block.count]);
    const R ratio = shift / block.d[0];
    ratio* ratio >= rounding ? chase(block, shift) : chase_without_shift(block);
    return {upwards_ ? last_ : first, step, block.count};
  }

 private:
  static constexpr R rounding = epsilon<R> / 2;
  static constexpr R tolerance = by_precision<R>(98.7, 10) * rounding;

  struct Block {
    Line<R> d;
    Line<R> e;
    int count;  // of e
    Line<Turn> left;
    Line<Turn> right;
  };

  TOWLINE_SMALL static R hypotenuse(R f, R g) {
    R r = 0;
    Turn::clearing(f, g, r);
    return std::abs(r);
  }

  // Of [f g; 0 h].
  TOWLINE_SMALL static R smaller_value(R f, R g, R h) {
    const R larger =
        (hypotenuse(std::abs(f) + std::abs(h), g) + hypotenuse(std::abs(f) - std::abs(h), g)) / 2;
    return std::abs(f / larger * h);
  }

  // Below it, an entry of e changes no singular value.
  TOWLINE_SMALL void find_floor() {
    R bound = std::abs(d_[0]);
    R least = bound;
    TOWLINE_ROLLED
    for (int i = 1; i < n_ && least > 0; ++i) {
      bound = std::abs(d_[i]) * (bound / (bound + std::abs(e_[i - 1])));
      least = std::min(least, bound);
    }
    const auto n = static_cast<R>(n_);
    floor_ = std::max(tolerance * least / std::sqrt(n), 6 * n * n * std::numeric_limits<R>::min());
  }

  // Clears an entry of e that is negligible, or else estimates the least singular value.
  TOWLINE_SMALL static bool split(const Block& b, R& least) {
    int found = std::abs(b.e[b.count - 1]) <= tolerance * std::abs(b.d[b.count]) ? b.count - 1 : -1;
    R bound = least = std::abs(b.d[0]);
    TOWLINE_ROLLED
    for (int i = 0; i < b.count && found < 0; ++i) {
      if (std::abs(b.e[i]) <= tolerance * bound) found = i;
      bound = std::abs(b.d[i + 1]) * (bound / (bound + std::abs(b.e[i])));
      least = std::min(least, bound);
    }
    if (found >= 0) b.e[found] = 0;
    return found >= 0;
  }

  TOWLINE_SMALL static void chase(const Block& b, R shift) {
    R d = b.d[0];
    R e = b.e[0];
    R f = (std::abs(d) - shift) * (std::copysign(R{1}, d) + shift / d);
    R g = e;
    TOWLINE_ROLLED
    for (int i = 0; i < b.count; ++i) {
      const R next_d = b.d[i + 1];
      const R next_e = i + 1 < b.count ? b.e[i + 1] : 0;
      R r = 0;
      const Turn right = b.right[i] = Turn::clearing(f, g, r);
      if (i > 0) b.e[i - 1] = r;
      const R above = right.c * e - right.s * d;
      const R below = right.c * next_d;
      const Turn left = b.left[i] = Turn::clearing(right.c * d + right.s * e, right.s * next_d, r);
      b.d[i] = r;
      f = left.c * above + left.s * below;
      d = left.c * below - left.s * above;
      g = left.s * next_e;
      e = left.c * next_e;
    }
    b.d[b.count] = d;
    b.e[b.count - 1] = f;
  }

  TOWLINE_SMALL static void chase_without_shift(const Block& b) {
    Turn right{1, 0};
    Turn left{1, 0};
    TOWLINE_ROLLED
    for (int i = 0; i < b.count; ++i) {
      R r = 0;
      right = b.right[i] = Turn::clearing(b.d[i] * right.c, b.e[i], r);
      if (i > 0) b.e[i - 1] = left.s * r;
      left = b.left[i] = Turn::clearing(left.c * r, b.d[i + 1] * right.s, b.d[i]);
    }
    const R corner = b.d[b.count] * right.c;
    b.d[b.count] = corner * left.c;
    b.e[b.count - 1] = corner * left.s;
  }

  // The last two rows, by formulas in which nothing cancels.
  TOWLINE_SMALL Sweep solve_pair() {
    const int first = last_ - 1;
    last_ -= 2;
    const bool mirrored = std::abs(d_[first + 1]) > std::abs(d_[first]);
    const R f = d_[first + (mirrored ? 1 : 0)];
    const R h = d_[first + (mirrored ? 0 : 1)];
    const R g = e_[first];
    Turn left{1, h / g};
    Turn right{f / g, 1};
    d_[first] = g;
    d_[first + 1] = right.c * h;
    if (std::abs(right.c) >= rounding) {
      const R gap = (std::abs(f) - std::abs(h)) / std::abs(f);
      const R slope = g / f;
      const R of_sum = hypotenuse(2 - gap, slope);
      const R of_gap = hypotenuse(gap, slope);
      const R gain = (of_sum + of_gap) / 2;
      R unused = 0;
      right = Turn::clearing(2, (slope / (of_sum + 2 - gap) + slope / (of_gap + gap)) * (1 + gain),
                             unused);
      left = {(right.c + right.s * slope) / gain, h / f * right.s / gain};
      d_[first] = f * gain;
      d_[first + 1] = h / gain;
    }
    left_[0] = mirrored ? Turn{right.s, right.c} : left;
    right_[0] = mirrored ? Turn{left.s, left.c} : right;
    return {first, 1, 1};
  }

  Line<R> d_;
  Line<R> e_;
  int n_;
  Line<Turn> left_;
  Line<Turn> right_;
  int last_;  // the rows below it are done
  int allowed_;
  R floor_ = 0;
  int swept_first_ = -1;
  int swept_last_ = -1;
  bool upwards_ = false;
};

}  // namespace towline::small
