// Householder's reflectors 1 - tau v v^H with LAPACK's signs, and QR.
#pragma once

#include "core/small/member.hpp"

namespace towline::small {

// Turns x into the v, with its leading 1, whose reflector's adjoint takes x to (beta, 0, ...).
template <class Team, class T>
TOWLINE_SMALL void make_reflector(const Team& team, Line<T> x, int length, T& tau, Real<T>& beta) {
  using R = Real<T>;
  const auto tail_with = [&](R scale) {
    return team.sum(length - 1, [&](int i) { return squared(x[i + 1] * scale); });
  };
  R scale = 1;
  R tail = tail_with(scale);
  // What is left of a matrix of low rank shrinks at each step, until its squares underflow.
  const bool tiny = tail + squared(x[0]) < least_square<R>;
  if (team.any(tiny)) {
    scale = tiny ? rescue<R> : 1;
    tail = tail_with(scale);
  }
  const T alpha = x[0] * scale;
  const bool idle = tail == 0 && alpha == T{real_part(alpha)};
  const R size =
      idle ? real_part(alpha) : -std::copysign(std::sqrt(tail + squared(alpha)), real_part(alpha));
  const T gap = alpha - size;
  const T factor = idle ? T{} : conjugate(gap) * (1 / squared(gap));
  team.sync();
  share(team, 0, length, [&](int i) { x[i] = i == 0 ? T{1} : times(x[i] * scale, factor); });
  if (team.lane == 0) {
    tau = idle ? T{} : gap * (-1 / size);
    beta = scale == 1 ? size : size / scale;
  }
  team.sync();
}

// c = (1 - tau v v^H) c
template <class Team, class T>
TOWLINE_SMALL void reflect(const Team& team, Line<T> v, T tau, Tile<T> c) {
  // A tall matrix has too few columns to give each thread its own.
  const bool together = team.lanes > 1 && c.rows > 16 * c.columns;
  for (int j = 0; together && j < c.columns; ++j) {
    const T weight =
        times(tau, team.sum(c.rows, [&](int i) { return times(conjugate(v[i]), c(i, j)); }));
    team.sync();
    share(team, 0, c.rows, [&](int i) { c(i, j) = less_product(c(i, j), v[i], weight); });
  }
  share(team, 0, together ? 0 : c.columns, [&](int j) {
    subtract(team, c.column(j), v, times(tau, dot(v, c.column(j), c.rows)), c.rows);
  });
  team.sync();
}

template <class Team, class T>
  requires requires(Line<T> v, T tau, Tile<T> c) { Team::reflect(v, tau, c); }
TOWLINE_SMALL void reflect(const Team& /*team*/, Line<T> v, T tau, Tile<T> c) {
  Team::reflect(v, tau, c);
}

// Clears a's first column below its top.
template <class Team, class T>
TOWLINE_SMALL void reduce_column(const Team& team, Tile<T> a, T& tau, Real<T>& beta) {
  make_reflector(team, a.column(0), a.rows, tau, beta);
  reflect(team, a.column(0), conjugate(tau), a.from(0, 1));
}

// Turns the reflectors in q's first `count` columns into the first columns of their product.
template <class Team, class T>
TOWLINE_SMALL void form_product(const Team& team, Tile<T> q, Line<T> taus, int count) {
  for (int k = q.columns - 1; k >= 0; --k) {
    const T tau = k < count ? taus[k] : T{};
    if (k < count) reflect(team, q.column(k, k), tau, q.from(k, k + 1));
    share(team, 0, q.rows, [&](int i) {
      const T unit{i == k ? Real<T>{1} : Real<T>{0}};
      q(i, k) = i < k || k >= count ? unit : less_product(unit, tau, q(i, k));
    });
    team.sync();
  }
}

// The same for a square q whose first row and column are the identity's.
template <class Team, class T>
TOWLINE_SMALL void form_bordered(const Team& team, Tile<T> q, Line<T> taus) {
  share(team, 0, q.rows, [&](int i) { q(i, 0) = q(0, i) = T{i == 0 ? Real<T>{1} : Real<T>{0}}; });
  team.sync();
  form_product(team, q.from(1, 1), taus, q.rows - 1);
}

template <class T>
class Qr {
 public:
  template <class Room>
  TOWLINE_SMALL Qr(const SmallTask& task, Room& room)
      : basis_(SmallTask::has(task.out[0]) ? static_cast<int>(task.out[0].first.columns) : 0),
        steps_(std::min(task.rows(), task.columns())),
        whole_(room.template tile<T>(task.rows(), std::max(task.columns(), basis_))),
        taus_(room.template line<T>(steps_)),
        diagonal_(room.template line<Real<T>>(task.columns())) {}

  template <class Team>
  TOWLINE_SMALL void run(const SmallTask& task, Member<Team>& team) const {
    const Tile<T> a = whole_.first(task.rows(), task.columns());
    team.load(task.in[0], a);
    const Real<T> unit = normalise(team, a, diagonal_);
    for (int k = 0; k < steps_; ++k) reduce_column(team, a.from(k, k), taus_[k], diagonal_[k]);
    const auto upper = [&](int i, int j) { return (i == j ? T{diagonal_[i]} : a(i, j)) * unit; };
    team.template store<T>(task.out[1], [&](int i, int j) { return i <= j ? upper(i, j) : T{}; });
    team.template store<T>(task.out[2],
                           [&](int i, int j) { return i <= j ? upper(i, j) : a(i, j); });
    team.template store<T>(task.out[3], [&](int k, int) { return taus_[k]; });
    team.sync();
    form_product(team, whole_.first(a.rows, basis_), taus_, steps_);
    team.template store<T>(task.out[0], whole_);
  }

 private:
  int basis_;  // q's columns
  int steps_;
  Tile<T> whole_;
  Line<T> taus_;
  Line<Real<T>> diagonal_;
};

}  // namespace towline::small
