// Plane rotations, in the sweeps of a QR iteration. One thread works a sweep out, and then each
// takes it through its own rows of the vectors.
#pragma once

#include "core/small/tile.hpp"

namespace towline::small {

// Takes (p, q) to (c p + s q, c q - s p).
template <class R>
struct alignas(2 * sizeof(R)) Rotation {
  // The one with no negative c that takes (f, g) to (r, 0).
  TOWLINE_SMALL static Rotation clearing(R f, R g, R& r) {
    R square = f * f + g * g;
    R unit = 1;
    if (square < least_square<R>) [[unlikely]] {
      r = f;
      if (g == 0) return {1, 0};
      const R scale = rescue<R>;
      f *= scale;
      g *= scale;
      unit = 1 / scale;
      square = f * f + g * g;
    }
    const R root = inverse_root(square);
    const R inverse = f < 0 ? -root : root;
    r = square * inverse * unit;
    return {f * inverse, g * inverse};
  }

  template <class T>
  TOWLINE_SMALL void apply(T& p, T& q) const {
    const T first = p * c + q * s;
    q = q * c - p * s;
    p = first;
  }

  R c;
  R s;
};

// Rotation t is of the columns first + t step, and the one after it in that direction.
struct Sweep {
  int first = 0;
  int step = 1;
  int count = 0;
  enum { going, done, failed } state = going;
};

template <class Team, class T>
TOWLINE_SMALL void rotate(const Team& team, Tile<T> a, Sweep sweep, Line<Rotation<Real<T>>> turns) {
  if (sweep.count == 0) return;
  team.rotate(Tile<T>{&a(0, sweep.first), a.rows, sweep.count + 1, a.down, sweep.step * a.across},
              sweep.count, turns);
}

// Calls next() on one thread and apply(its sweep) on all, until it is done. False if it failed.
template <class Team, class Next, class Apply>
TOWLINE_SMALL bool iterate(const Team& team, Sweep& shared, bool vectors, const Next& next,
                           const Apply& apply) {
  Sweep sweep;
  while (team.any(sweep.state == Sweep::going)) {
    if (team.lane == 0) {
      do {
        sweep = sweep.state == Sweep::going ? next() : Sweep{.state = sweep.state};
      } while (sweep.state == Sweep::going && (!vectors || sweep.count == 0));
      shared = sweep;
    }
    team.sync();
    sweep = shared;
    if (vectors) apply(sweep);
    team.sync();
  }
  return sweep.state == Sweep::done;
}

}  // namespace towline::small
