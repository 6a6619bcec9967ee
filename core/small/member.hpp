// One member's operands: how they come into tiles, are measured there, and go back.
#pragma once

#include "core/small/tile.hpp"

namespace towline::small {

// The entries of a block whose row less their column is from `least` to `most`.
struct Band {
  TOWLINE_SMALL static Band lower(int from = 0) { return {from, everything}; }
  TOWLINE_SMALL static Band upper(int to = 0) { return {-everything, to}; }

  static constexpr int everything = 1 << 28;
  int least = -everything;
  int most = everything;
};

// A member's part of an operand.
template <class T>
struct Home {
  TOWLINE_SMALL T& operator()(int64_t i, int64_t j) const {
    return *reinterpret_cast<T*>(data + i * down + j * across);
  }
  TOWLINE_SMALL Home from(int i, int j) const {
    return {data + i * down + j * across, down, across};
  }
  TOWLINE_SMALL Home transposed() const { return {data, across, down}; }

  std::byte* data;
  int64_t down;
  int64_t across;
};

template <class Team>
class Member : public Team {
 public:
  // One that is not `real` only keeps in step with its neighbours.
  TOWLINE_SMALL Member(const Team& team, int64_t index, bool real)
      : Team(team), index_(index), real_(real) {}

  // All of the team's threads must agree.
  TOWLINE_SMALL void doubt_if(bool doubted) { doubted_ = doubted_ || doubted; }
  TOWLINE_SMALL bool is_doubted() const { return doubted_; }

  template <class T>
  TOWLINE_SMALL Home<T> home(const Stack& operand) const {
    return {operand.first.data + index_ * operand.stride, operand.first.row_stride,
            operand.first.column_stride};
  }

  // Starts the copy.
  template <class T, class Place>
  TOWLINE_SMALL void request(Home<T> from, Place to, Band band = {}) const {
    visit(from, to.rows, to.columns, band,
          [&](T& entry, int i, int j) { this->fetch(to(i, j), entry); });
  }
  template <template <class> class Place, class T>
  TOWLINE_SMALL void load(const Stack& from, Place<T> to, Band band = {}) const {
    request(home<T>(from), to, band);
    this->await();
  }

  // Writes value(i, j), unless the member is doubted.
  template <class T, class Value>
  TOWLINE_SMALL void store(Home<T> to, int rows, int columns, const Value& value,
                           Band band = {}) const {
    if (doubted_ || !real_) return;
    visit(to, rows, columns, band, [&](T& entry, int i, int j) { entry = value(i, j); });
  }
  // For the whole of an operand, which may be absent.
  template <class T, class Value>
  TOWLINE_SMALL void store(const Stack& to, const Value& value, Band band = {}) const {
    if (!SmallTask::has(to)) return;
    store(home<T>(to), static_cast<int>(to.first.rows), static_cast<int>(to.first.columns), value,
          band);
  }
  template <class Value>
  TOWLINE_SMALL void store_integers(const Stack& to, const Value& value) const {
    to.first.type == Type::int32 ? store<int32_t>(to, value) : store<int64_t>(to, value);
  }

 private:
  // Neighbouring threads take neighbouring elements.
  template <class T, class Body>
  TOWLINE_SMALL void visit(Home<T> home, int rows, int columns, Band band, const Body& body) const {
    const bool by_rows = columns > 1 && (rows == 1 || std::abs(home.across) < std::abs(home.down));
    const int length = by_rows ? columns : rows;
    const int lines = by_rows ? rows : columns;
    if (by_rows) home = home.transposed();
    if (by_rows) band = {-band.most, -band.least};
    if (this->lanes == 1) {
      TOWLINE_ROLLED
      for (int line = 0; line < lines; ++line) {
        const int end = std::min(length, line + band.most + 1);
        TOWLINE_ROLLED
        for (int k = std::max(0, line + band.least); k < end; ++k) {
          body(home(k, line), by_rows ? line : k, by_rows ? k : line);
        }
      }
      return;
    }
    // A team that is longer than a line takes several.
    int width = this->lanes;
    int step = 1;
    int first = 0;
    int place = this->lane;
    TOWLINE_ROLLED
    for (; width > 1 && width >= 2 * length; step *= 2) {
      width /= 2;
      first = 2 * first + (place >= width ? 1 : 0);
      place -= place >= width ? width : 0;
    }
    TOWLINE_ROLLED
    for (int k = place; k < length; k += width) {
      auto* entry = reinterpret_cast<std::byte*>(&home(k, first));
      const int from = k - band.most;
      const int end = std::min(lines, k - band.least + 1);
      int i = by_rows ? first : k;
      int j = by_rows ? k : first;
      TOWLINE_ROLLED
      for (int line = first; line < end; line += step, entry += step * home.across) {
        if (line >= from) body(*reinterpret_cast<T*>(entry), i, j);
        i += by_rows ? step : 0;
        j += by_rows ? 0 : step;
      }
    }
  }

  int64_t index_;
  bool real_;
  bool doubted_ = false;
};

// The matrix that the task's first input stands for.
template <class Team, class T>
TOWLINE_SMALL void load_whole(const SmallTask& task, const Member<Team>& team, Tile<T> a) {
  const bool whole = task.other_half == UpperHalf::copied;
  team.load(task.in[0], a, whole ? Band{} : task.upper ? Band::upper() : Band::lower());
  if (whole) return;
  const bool adjoint = task.other_half == UpperHalf::adjoint;
  const Tile<T> lower = task.upper ? a.transposed() : a;
  share(team, 0, a.columns, [&](int j) {
    if (adjoint) a(j, j) = T{real_part(a(j, j))};
    for (int i = j + 1; i < a.rows; ++i) lower(j, i) = conjugate_if(adjoint, lower(i, j));
  });
  team.sync();
}

// The largest part in a line, where a NaN counts as infinite.
template <class T>
TOWLINE_SMALL Real<T> largest_in(Line<T> line, int length) {
  Real<T> largest = 0;
  Real<T> nans = 0;
  TOWLINE_UNROLLED
  for (int i = 0; i < length; ++i) {
    largest = std::max(largest, largest_part(line[i]));
    nans += magnitude(line[i] * Real<T>{0});
  }
  return nans == 0 ? largest : infinite<Real<T>>;
}

// Brings a's entries near 1 if their squares might leave the range, and gives the power of two that
// this took off. It doubts a matrix that is not finite, or whose columns need units of their own,
// and makes that one zero. `sizes` is room for a number for each column.
template <class Team, class T>
TOWLINE_SMALL Real<T> normalise(Member<Team>& team, Tile<T> a, Line<Real<T>> sizes) {
  using R = Real<T>;
  share(team, 0, a.columns, [&](int j) { sizes[j] = largest_in(a.column(j), a.rows); });
  team.sync();
  const R largest = team.largest(a.columns, [&](int j) { return sizes[j]; });
  const R least =
      -team.largest(a.columns, [&](int j) { return sizes[j] > 0 ? -sizes[j] : -largest; });
  team.doubt_if(largest != 0 &&
                !(is_moderate(largest) && least >= largest * by_precision<R>(0x1p-200, 0x1p-30F)));
  const R harmless = by_precision<R>(0x1p100, 0x1p8F);
  const bool strained = largest != 0 && (largest > harmless || largest * harmless < 1);
  const R unit = strained && !team.is_doubted() ? std::ldexp(R{1}, exponent_of(largest)) : 1;
  if (unit != 1 || team.is_doubted()) {
    const R factor = 1 / unit;
    share(team, 0, a.columns, [&](int j) {
      for (int i = 0; i < a.rows; ++i) a(i, j) = team.is_doubted() ? T{} : a(i, j) * factor;
    });
  }
  team.sync();
  return unit;
}

}  // namespace towline::small
