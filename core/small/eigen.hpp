// The eigenvalues and vectors of one small Hermitian matrix: reflectors make it tridiagonal, and
// the implicit QL iteration diagonal. Each choice is made as LAPACK makes it, so the signs are its
// too.
#pragma once

#include "core/small/reflectors.hpp"
#include "core/small/rotations.hpp"

namespace towline::small {

template <class R>
class TridiagonalSweeps {
 public:
  // d and e each have a spare place before them and after them.
  TOWLINE_SMALL TridiagonalSweeps(Line<R> d, Line<R> e, int n)
      : all_d_(d), all_e_(e), n_(n), d_(d), e_(e), allowed_(30 * n) {}

  TOWLINE_SMALL Sweep next(Line<Rotation<R>> turns) {
    while (top_ >= length_ || is_negligible(top_)) {
      if (top_ < length_ - 1) {
        ++top_;
      } else if (!take_block()) {
        return {.state = Sweep::done};
      }
    }
    if (bottom_ <= top_) {
      for (bottom_ = top_ + 1; !is_negligible(bottom_);) ++bottom_;
    }
    if (bottom_ == top_ + 1) return solve_pair(turns);
    return --allowed_ < 0 ? Sweep{.state = Sweep::failed} : chase(turns);
  }

 private:
  TOWLINE_SMALL static bool is_negligible(R e, R above, R below) {
    constexpr R rounding = epsilon<R> / 2;
    return !(e * e > rounding * rounding * std::abs(above * below) + std::numeric_limits<R>::min());
  }
  TOWLINE_SMALL bool is_negligible(int k) const {
    return k == length_ - 1 || is_negligible(e_[k], d_[k], d_[k + 1]);
  }

  // The next one that nothing splits, seen from its smaller end.
  TOWLINE_SMALL bool take_block() {
    const int first = end_;
    if (first == n_) return false;
    int last = first;
    while (last + 1 < n_ && !is_negligible(all_e_[last], all_d_[last], all_d_[last + 1])) ++last;
    const bool reversed = std::abs(all_d_[last]) < std::abs(all_d_[first]);
    origin_ = reversed ? last : first;
    d_ = {&all_d_[origin_], reversed ? -1 : 1};
    e_ = {&all_e_[reversed ? last - 1 : first], d_.step};
    length_ = last + 1 - first;
    top_ = bottom_ = 0;
    end_ = last + 1;
    return true;
  }

  TOWLINE_SMALL Sweep solve_pair(Line<Rotation<R>> turns) {
    const int first = origin_ + d_.step * top_ - (d_.step < 0 ? 1 : 0);
    const R a = all_d_[first];
    const R b = all_e_[first];
    const R c = all_d_[first + 1];
    const R root = std::sqrt((a - c) * (a - c) + 4 * b * b);
    const R larger = (a + c + (a + c < 0 ? -root : root)) / 2;
    const bool a_is_larger = std::abs(a) > std::abs(c);
    all_d_[first] = larger;
    all_d_[first + 1] = (a_is_larger ? a : c) / larger * (a_is_larger ? c : a) - b / larger * b;
    const R gap = a - c + (a - c < 0 ? -root : root);
    const bool steep = std::abs(gap) > std::abs(2 * b);
    R unused = 0;
    Rotation<R> turn = Rotation<R>::clearing(steep ? gap : -2 * b, steep ? -2 * b : gap, unused);
    if (steep) turn = {turn.s, turn.c};
    turns[0] = (a + c < 0) == (a - c < 0) ? Rotation<R>{-turn.s, turn.c} : turn;
    top_ += 2;
    return {first, 1, 1};
  }

  // Wilkinson's shift goes in at the bottom, and is chased to the top.
  TOWLINE_SMALL Sweep chase(Line<Rotation<R>> turns) {
    const int bottom = bottom_;
    const R slope = (d_[top_ + 1] - d_[top_]) / (2 * e_[top_]);
    const R root = std::abs(slope) < 1 / epsilon<R> ? std::sqrt(slope * slope + 1) : slope;
    R g = d_[bottom] - d_[top_] + e_[top_] / (slope + std::copysign(root, slope));
    Rotation<R> turn{1, 1};
    R p = 0;
    R lower = d_[bottom];
    R settled = 0;
    R next_d = d_[bottom - 1];
    R next_e = e_[bottom - 1];
    TOWLINE_ROLLED
    for (int i = bottom - 1; i >= top_; --i) {
      const R upper = next_d;
      const R f = turn.s * next_e;
      const R b = turn.c * next_e;
      // These are read ahead, to keep them out of the chain of rotations.
      next_d = d_[i - 1];
      next_e = e_[i - 1];
      const R shifted = lower - p;
      // Rotation::clearing, with as little as can be left until after the root.
      const R square = f * f + g * g;
      const R sign = g < 0 ? -1 : 1;
      const R root_inverse = inverse_root(square);
      R r = sign * square * root_inverse;
      R t = sign * ((upper - shifted) * f + 2 * b * g) * root_inverse;
      turn = {std::abs(g) * root_inverse, sign * f * root_inverse};
      if (square < least_square<R>) [[unlikely]] {
        turn = Rotation<R>::clearing(g, f, r);
        t = (upper - shifted) * turn.s + 2 * turn.c * b;
      }
      turns[bottom - 1 - i] = turn;
      p = turn.s * t;
      g = turn.c * t - b;
      e_[i + 1] = r;
      bottom_ = is_negligible(r, shifted + p, settled) ? i + 1 : bottom_;
      d_[i + 1] = settled = shifted + p;
      lower = upper;
    }
    d_[top_] = lower - p;
    e_[top_] = g;
    e_[bottom] = 0;
    return {origin_ + d_.step * bottom, -d_.step, bottom - top_};
  }

  Line<R> all_d_;
  Line<R> all_e_;
  int n_;
  // The block in hand, which has its first entry at `origin_` and is followed by `end_`.
  Line<R> d_;
  Line<R> e_;
  int origin_ = 0;
  int end_ = 0;
  int length_ = 0;
  // The part of it that is being swept, once the bottom is below the top.
  int top_ = 0;
  int bottom_ = 0;
  int allowed_;
};

template <class T>
class Eigen {
 public:
  template <class Room>
  TOWLINE_SMALL Eigen(const SmallTask& task, Room& room)
      : n_(task.rows()),
        wide_(room.template tile<T>(n_, n_ + 1)),
        taus_(room.template line<T>(n_)),
        turns_(room.template line<Rotation<R>>(n_)),
        d_(room.template line<R>(n_ + 2)),
        e_(room.template line<R>(n_ + 2)),
        sweep_(room.template line<Sweep>(1)) {}

  template <class Team>
  TOWLINE_SMALL void run(const SmallTask& task, Member<Team>& team) const {
    const R unit = make_tridiagonal(task, team);
    TridiagonalSweeps<R> sweeps(d(), e(), n_);
    team.doubt_if(!iterate(
        team, sweep_[0], SmallTask::has(task.out[1]), [&] { return sweeps.next(turns_); },
        [&](Sweep sweep) { rotate(team, z(), sweep, turns_); }));
    deliver(task, team, unit);
  }

  // The steps of that, for a device that does the sweeps elsewhere. The first gives the values'
  // unit.
  template <class Team>
  TOWLINE_SMALL Real<T> make_tridiagonal(const SmallTask& task, Member<Team>& team) const {
    const Tile<T> a = wide_.from(0, 1);
    load_whole(task, team, a);
    const R unit = normalise(team, a, d_);
    for (int k = 0; k + 1 < n_; ++k) reduce(team, a, k);
    share(team, 0, n_, [&](int k) { d()[k] = real_part(a(k, k)); });
    team.sync();
    if (SmallTask::has(task.out[1])) form_bordered(team, z(), taus_);
    return unit;
  }
  template <class Team>
  TOWLINE_SMALL void deliver(const SmallTask& task, const Member<Team>& team, Real<T> unit) const {
    const Line<int> order{reinterpret_cast<int*>(e_.data)};
    sort(team, d(), n_, R{1}, order);
    team.template store<R>(task.out[0], [&](int k, int) { return d()[order[k]] * unit; });
    team.template store<T>(task.out[1], [&](int i, int k) { return z()(i, order[k]); });
  }

  // The vectors start a column before the matrix, so that each reflector is already in its place.
  TOWLINE_SMALL Tile<T> z() const { return wide_.first(n_, n_); }
  TOWLINE_SMALL Line<Real<T>> d() const { return d_.from(1); }
  TOWLINE_SMALL Line<Real<T>> e() const { return e_.from(1); }
  TOWLINE_SMALL Line<Rotation<Real<T>>> turns() const { return turns_; }

 private:
  using R = Real<T>;

  // Both halves are kept up, so that each thread needs only its own column.
  template <class Team>
  TOWLINE_SMALL void reduce(const Team& team, Tile<T> a, int k) const {
    const Line<T> v = a.column(k, k + 1);
    const Tile<T> rest = a.from(k + 1, k + 1);
    const Line<T> w = wide_.column(0);
    make_reflector(team, v, rest.rows, taus_[k], e_[k + 1]);
    const T tau = taus_[k];
    share(team, 0, rest.rows, [&](int j) { w[j] = times(tau, dot(rest.column(j), v, rest.rows)); });
    team.sync();
    const T excess =
        times(tau, team.sum(rest.rows, [&](int i) { return times(conjugate(w[i]), v[i]); })) *
        R{0.5};
    team.sync();
    share(team, 0, rest.rows, [&](int i) { w[i] = less_product(w[i], excess, v[i]); });
    team.sync();
    share(team, 0, rest.rows, [&](int j) {
      const T of_v = conjugate(w[j]);
      const T of_w = conjugate(v[j]);
      team.change(rest.column(j), rest.rows, [&](int i, T old) {
        return less_product(less_product(old, v[i], of_v), w[i], of_w);
      });
    });
    team.sync();
  }

  int n_;
  Tile<T> wide_;
  Line<T> taus_;
  Line<Rotation<R>> turns_;
  Line<R> d_;
  Line<R> e_;
  Line<Sweep> sweep_;
};

// What those steps leave for each other in a member's far room.
template <class T>
struct EigenRecord {
  template <class Room>
  TOWLINE_SMALL EigenRecord(const SmallTask& task, Room& room)
      : n(task.rows()),
        vectors(SmallTask::has(task.out[1])),
        z(room.template tile<T>(n, vectors ? n : 0)),
        turns(room.template line<Rotation<Real<T>>>(vectors ? most_turns() + 2 * n : 0)),
        sweeps(room.template line<Sweep>(vectors ? most_sweeps() + 1 : 1)),
        d(room.template line<Real<T>>(n)),
        e(room.template line<Real<T>>(n)),
        unit(room.template line<Real<T>>(1)) {}

  // About twice what a random matrix takes. One that needs more is doubted.
  TOWLINE_SMALL int most_turns() const { return 2 * n * n; }
  TOWLINE_SMALL int most_sweeps() const { return 5 * n; }

  int n;
  bool vectors;
  Tile<T> z;
  Line<Rotation<Real<T>>> turns;  // of one sweep after another
  Line<Sweep> sweeps;             // up to one that is done or has failed
  Line<Real<T>> d;
  Line<Real<T>> e;
  Line<Real<T>> unit;  // zero for a member that is doubted
};

}  // namespace towline::small
