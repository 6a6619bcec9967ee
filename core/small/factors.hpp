// Cholesky's factor and LU of one small matrix. A team with a library of its own may do the
// elimination with that.
#pragma once

#include "core/small/determinant.hpp"
#include "core/small/member.hpp"

namespace towline::small {

// An upper triangle's columns without gaps, as in LAPACK's packed form. Twice as many then fit.
template <class T>
struct PackedUpper {
  TOWLINE_SMALL T& operator()(int i, int j) const { return column(j)[i]; }
  TOWLINE_SMALL Line<T> column(int j) const { return {data + (j * (j + 1) >> 1)}; }

  T* data;
  int rows;
  int columns;
};

template <class T>
class Cholesky {
 public:
  template <class Room>
  TOWLINE_SMALL Cholesky(const SmallTask& task, Room& room)
      : n_(task.rows()),
        u_{room.template line<T>(n_ * (n_ + 1) / 2).data, n_, n_},
        roots_(room.template line<R>(n_)) {}

  template <class Team>
  TOWLINE_SMALL void run(const SmallTask& task, Member<Team>& team) const {
    team.load(task.in[0], u_, Band::upper());
    for (int k = 0; k < n_; ++k) {
      share(team, k, n_, [&](int j) { u_(k, j) -= dot(u_.column(k), u_.column(j), k); });
      team.sync();
      const R pivot = real_part(u_(k, k));
      team.doubt_if(!is_moderate(pivot));
      const R root = std::sqrt(pivot);
      const R inverse = 1 / root;
      if (team.lane == 0) roots_[k] = root;
      share(team, k + 1, n_, [&](int j) { u_(k, j) *= inverse; });
      team.sync();
    }
    team.template store<T>(
        task.out[0], [&](int i, int j) { return i < j ? u_(i, j) : T{i == j ? roots_[i] : 0}; },
        task.other_half == UpperHalf::kept ? Band::upper() : Band{});
  }

 private:
  using R = Real<T>;

  int n_;
  PackedUpper<T> u_;
  Line<R> roots_;
};

template <class T>
class Lu {
 public:
  template <class Room>
  TOWLINE_SMALL Lu(const SmallTask& task, Room& room)
      : a_(room.template tile<T>(task.rows(), task.columns())),
        steps_(std::min(a_.rows, a_.columns)),
        pivots_(room.template line<int>(steps_)) {}

  template <class Team>
  TOWLINE_SMALL void run(const SmallTask& task, Member<Team>& team) const {
    const bool determines = SmallTask::has(task.out[2]);
    team.load(task.in[0], a_);
    // In a square matrix, an entry that is not finite reaches a pivot.
    const R size =
        determines || a_.rows != a_.columns
            ? team.largest(a_.columns, [&](int j) { return largest_in(a_.column(j), a_.rows); })
            : 1;
    team.doubt_if(size != 0 && !is_moderate(size));
    if (!team.factor_by_library(a_, pivots_)) factor(team);
    // A pivot as small as this is no rounding error: the rows are far apart.
    const R least = determines ? size * epsilon<R> * epsilon<R> : 0;
    const float worst = team.largest(steps_, [&](int k) {
      const R pivot = magnitude(a_(k, k));
      return pivot == 0 ? 1.0F : is_moderate(pivot) && pivot >= least ? 0.0F : 2.0F;
    });
    team.doubt_if(worst > (determines ? 1 : 0));
    // A zero may also come from underflow.
    if (team.any(worst == 1)) {
      const Home<T> given = team.template home<T>(task.in[0]);
      const float wild = team.largest(a_.columns, [&](int j) {
        bool tame = true;
        for (int i = 0; i < a_.rows; ++i)
          tame = tame && is_tame(magnitude(a_(i, j))) && is_tame(magnitude(given(i, j)));
        return tame ? 0.0F : 1.0F;
      });
      team.doubt_if(worst == 1 && wild > 0);
      team.sync();
    }
    team.template store<T>(task.out[0], a_);
    team.store_integers(task.out[1], [&](int k, int) { return pivots_[k] + task.index_base; });
    if (!determines || team.lane > 0) return;
    Determinant<T> whole;
    for (int k = 0; k < steps_; ++k) whole.multiply(pivots_[k] == k ? a_(k, k) : -a_(k, k));
    const bool apart = SmallTask::has(task.out[3]);
    team.template store<T>(task.out[2],
                           [&](int, int) { return apart ? whole.sign() : whole.value(); });
    team.template store<R>(task.out[3], [&](int, int) { return whole.logarithm(); });
  }

 private:
  using R = Real<T>;

  template <class Team>
  TOWLINE_SMALL void factor(const Team& team) const {
    for (int first = 0; first < steps_; first += at_once) {
      const int end = std::min(first + at_once, steps_);
      for (int k = first; k < end; ++k) eliminate(team, k, end);
      const Steps<T> steps{a_.from(first, first), end - first};
      share(team, end, a_.columns, [&](int j) {
        const Line<T> column = a_.column(j, first);
        const auto known = steps.solve(column, [](T value, int) { return value; });
        steps.put(known, column);
        team.change(column.from(steps.count), a_.rows - end,
                    [&](int i, T old) { return steps.less(old, steps.count + i, known); });
      });
      team.sync();
    }
  }

  // In the columns before `end`. A zero pivot is left in place.
  template <class Team>
  TOWLINE_SMALL void eliminate(const Team& team, int k, int end) const {
    const int row =
        k + team.place_of_largest(a_.rows - k, [&](int i) { return magnitude(a_(k + i, k)); });
    const T pivot = a_(row, k);
    const T inverse = magnitude(pivot) != 0 ? inverse_of(pivot) : T{1};
    team.sync();
    if (team.lane == 0) pivots_[k] = row;
    share(team, 0, a_.columns, [&](int j) {
      const T above = a_(row, j);
      a_(row, j) = a_(k, j);
      a_(k, j) = above;
    });
    team.sync();
    share(team, k + 1, a_.rows, [&](int i) {
      const T multiplier = a_(i, k) = times(a_(i, k), inverse);
      TOWLINE_ROLLED
      for (int j = k + 1; j < end; ++j) a_(i, j) = less_product(a_(i, j), multiplier, a_(k, j));
    });
    team.sync();
  }

  Tile<T> a_;
  int steps_;
  Line<int> pivots_;
};

}  // namespace towline::small
