// Solves with one triangle or with a pair of factors, and judges those as the batched solver does.
// A triangle passes through in panels, so it need not fit.
#pragma once

#include "core/base/stack_verdict.hpp"
#include "core/small/member.hpp"

namespace towline::small {

// These gain from few threads with many rows each, and narrow panels.
constexpr bool has_deep_lanes(const SmallTask& task) {
  return task.factors == SmallTask::Factors::lu && task.in[0].first.type == Type::complex128 &&
         task.in[1].first.columns == 1 && task.rows() > 16 && task.rows() <= 64;
}

template <class T>
class Substitution {
 public:
  template <class Room>
  TOWLINE_SMALL Substitution(const SmallTask& task, Room& room)
      : n_(task.rows()),
        sides_(SmallTask::has(task.in[1]) ? static_cast<int>(task.in[1].first.columns) : 0),
        judges_(task.check && task.factors != Factors::triangle),
        panel_(room.template tile<T>(n_, std::min(n_, panel_width(task, Room::is_scarce)))),
        x_(room.template tile<T>(n_,
                                 std::min(sides_, int{SmallTask::most_sides}) + (judges_ ? 1 : 0))),
        inverses_(room.template line<T>(panel_.columns)),
        pivots_(room.template line<int>(task.factors == Factors::lu ? n_ : 0)) {}

  template <class Team>
  TOWLINE_SMALL void run(const SmallTask& task, Member<Team>& team) {
    if (task.factors == Factors::lu) load_pivots(task, team);
    // Where it can, the probe goes along with the first of b.
    const bool together = judges_ && sides_ > 0 && !task.transposed && !task.conjugated;
    const int most = x_.columns - (judges_ ? 1 : 0);
    for (int left = judges_ && !together ? -1 : 0; left < sides_; left += left < 0 ? 1 : most) {
      const int width = left < 0 ? 0 : std::min(most, sides_ - left);
      solve(task, team, std::max(left, 0), width, left < 0 || (together && left == 0));
    }
    team.template store<R>(task.out[1], [&](int, int) { return norm_; });
    team.template store<int32_t>(task.out[2], [&](int k, int) { return pivots_[k]; });
  }

 private:
  using R = Real<T>;
  using Factors = SmallTask::Factors;
  static constexpr R not_a_number = std::numeric_limits<R>::quiet_NaN();

  // op(factors), or one of its two triangles.
  struct Triangle {
    Home<T> entries;
    bool lower;
    bool unit;
    bool conjugated;
    bool positive;  // whether its diagonal must be
  };
  // Of one triangle, as magnitudes.
  struct Sizes {
    R norm = 0;
    R largest = 0;
    R first_column = 0;
    R first_row = 0;  // its largest entry
  };
  // One passage through the factors, with so many columns of b and then maybe the probe.
  struct Pass {
    TOWLINE_SMALL int columns() const { return width + (probed ? 1 : 0); }

    int width;
    bool probed;
    bool transposed;
    bool conjugated;
  };

  // A narrow one lets more members run at once. Measured on an H200.
  TOWLINE_SMALL int panel_width(const SmallTask& task, bool scarce) const {
    if (scarce && sides_ <= 2 && n_ <= 64) return n_ <= 16 || has_deep_lanes(task) ? 4 : 8;
    return n_ > 128 || (scarce && sides_ <= 2) ? 8 : 16;
  }

  template <class Team>
  TOWLINE_SMALL void load_pivots(const SmallTask& task, Member<Team>& team) const {
    const Stack& given = task.in[2];
    share(team, 0, n_, [&](int k) {
      const int64_t row = given.first.type == Type::int32
                              ? team.template home<int32_t>(given)(k, 0)
                              : team.template home<int64_t>(given)(k, 0);
      const bool valid = row >= task.index_base && row < n_ + task.index_base;
      pivots_[k] = valid ? static_cast<int>(row) - task.index_base : -1;
    });
    team.sync();
    team.doubt_if(team.largest(n_, [&](int k) { return pivots_[k] < 0 ? 1.0F : 0.0F; }) > 0);
  }

  template <class Team>
  TOWLINE_SMALL void solve(const SmallTask& task, Member<Team>& team, int left, int width,
                           bool probed) {
    team.request(team.template home<T>(task.in[1]).from(0, left), x_.first(n_, width));
    if (probed) share(team, 0, n_, [&](int i) { x_(i, width) = T{stack_probe(i)}; });
    team.await();
    const R given = check_columns(team, width);
    const Pass pass{width, probed, task.transposed && width > 0, task.conjugated && width > 0};
    if (task.factors == Factors::lu && !pass.transposed) interchange(team, width, false);
    Sizes first;
    const Sizes second = apply(task, team, pass, first);
    if (task.factors == Factors::lu && pass.transposed) interchange(team, width, true);
    // An entry that is not finite reaches x, and a zero there may be what underflow has left.
    const R solved = check_columns(team, width);
    team.doubt_if(given != solved);
    if (probed) judge(task, team, first, second, width);
    team.store(team.template home<T>(task.out[0]).from(0, left), n_, width, x_);
    team.sync();
  }

  // Doubts a column that is neither zero nor moderate, and counts those that are zero.
  template <class Team>
  TOWLINE_SMALL R check_columns(Member<Team>& team, int width) const {
    R zeros = 0;
    if (width >= 4) {
      zeros = team.sum(width, [&](int j) {
        const R size = largest_in(x_.column(j), n_);
        return size == 0 ? 1 : is_moderate(size) ? 0 : infinite<R>;
      });
    }
    for (int j = 0; j < width && width < 4; ++j) {
      const R size = team.sum(n_, [&](int i) { return magnitude(x_(i, j)); });
      zeros += size == 0 ? 1 : is_moderate(size) ? 0 : infinite<R>;
    }
    team.doubt_if(zeros == infinite<R>);
    team.sync();
    return zeros;
  }

  template <class Team>
  TOWLINE_SMALL void interchange(const Member<Team>& team, int width, bool backwards) const {
    share(team, 0, team.is_doubted() ? 0 : width, [&](int j) {
      for (int step = 0; step < n_; ++step) {
        const int k = backwards ? n_ - 1 - step : step;
        const T other = x_(pivots_[k], j);
        x_(pivots_[k], j) = x_(k, j);
        x_(k, j) = other;
      }
    });
    team.sync();
  }

  // Both triangles, if there are two. With a probe, it gives the sizes of each.
  template <class Team>
  TOWLINE_SMALL Sizes apply(const SmallTask& task, Member<Team>& team, Pass pass,
                            Sizes& first) const {
    const Home<T> stored = team.template home<T>(task.in[0]);
    Triangle t{pass.transposed ? stored.transposed() : stored, task.upper == pass.transposed,
               task.unit_diagonal, pass.conjugated, task.factors == Factors::cholesky};
    Sizes sizes;
    TOWLINE_ROLLED
    for (int step = 0; step < (task.factors == Factors::triangle ? 1 : 2); ++step) {
      if (task.factors != Factors::triangle) t.lower = step == 0;
      if (task.factors == Factors::lu) t.unit = t.lower != pass.transposed;
      if (task.factors == Factors::cholesky) {
        // A Hermitian matrix's transpose is its conjugate.
        const bool adjoint = t.lower == task.upper;
        t.entries = adjoint ? stored.transposed() : stored;
        t.conjugated = adjoint != (pass.transposed != pass.conjugated);
      }
      first = sizes;
      sizes = substitute(team, t, pass);
    }
    return sizes;
  }

  template <class Team>
  TOWLINE_SMALL Sizes substitute(Member<Team>& team, const Triangle& t, Pass pass) const {
    Sizes sizes;
    int doublings = 0;  // of the threads that share a column
    while (team.lanes > 1 && team.lanes >> doublings >= 2 * pass.columns()) ++doublings;
    for (int done = 0; done < n_; done += panel_.columns) {
      const int width = std::min(panel_.columns, n_ - done);
      const int left = t.lower ? done : n_ - done - width;
      const int top = t.lower ? left : 0;
      team.request(t.entries.from(top, left), panel_.from(top, 0).first(n_ - done, width),
                   t.lower ? Band::lower() : Band::upper(left));
      team.await();
      share(team, 0, width, [&](int j) {
        if (t.unit) panel_(left + j, j) = T{1};
        for (int i = first_row(t, left + j); t.conjugated && i < end_row(t, left + j); ++i) {
          panel_(i, j) = conjugate(panel_(i, j));
        }
        // A pivot that is in doubt spoils x, which is looked at anyway.
        const T pivot = panel_(left + j, j);
        const bool is_sound =
            is_moderate(magnitude(pivot)) && (!t.positive || real_part(pivot) == magnitude(pivot));
        inverses_[j] = t.unit ? T{1} : is_sound ? inverse_of(pivot) : T{R{not_a_number}};
      });
      team.sync();
      if (pass.probed) measure(team, t, left, width, sizes);
      eliminate(team, t, left, width, pass, doublings);
    }
    if (!pass.probed) return sizes;
    return {team.largest_held(sizes.norm), team.largest_held(sizes.largest),
            team.largest_held(sizes.first_column), team.largest_held(sizes.first_row)};
  }

  TOWLINE_SMALL int first_row(const Triangle& t, int k) const { return t.lower ? k : 0; }
  TOWLINE_SMALL int end_row(const Triangle& t, int k) const { return t.lower ? n_ : k + 1; }

  template <class Team>
  TOWLINE_SMALL void measure(const Team& team, const Triangle& t, int left, int width,
                             Sizes& sizes) const {
    // Each thread keeps the extremes of its own columns, until the triangle is done.
    const auto part = [&](int j, int first, int step) {
      R sum = 0;
      TOWLINE_UNROLLED
      for (int i = first_row(t, left + j) + first; i < end_row(t, left + j); i += step) {
        sum += magnitude(panel_(i, j));
        if (!t.lower) sizes.largest = std::max(sizes.largest, magnitude(panel_(i, j)));
      }
      return sum;
    };
    team.each_sum(width, part, [&](int j, R sum) {
      sizes.norm = std::max(sizes.norm, sum);
      if (left + j == 0) sizes.first_column = sum;
      if (!t.lower) sizes.first_row = std::max(sizes.first_row, magnitude(panel_(0, j)));
    });
  }

  template <class Team>
  TOWLINE_SMALL void eliminate(const Team& team, const Triangle& t, int left, int width, Pass pass,
                               int doublings) const {
    // An upper triangle is a lower one from its far corner.
    const int way = t.lower ? 1 : -1;
    TOWLINE_ROLLED
    for (int done = 0; done < width; done += at_once) {
      const int j = t.lower ? done : width - 1 - done;
      const int rows = t.lower ? n_ - left - j : left + j + 1;
      const Steps<T> steps{{&panel_(left + j, j), rows, at_once, way, way * panel_.across},
                           std::min(width - done, int{at_once})};
      const auto solve = [&](Line<T> x, int column) {
        return steps.solve(x, [&](T value, int step) {
          if (column == pass.width) value += std::copysign(R{1}, real_part(value));
          return times(value, inverses_[j + way * step]);
        });
      };
      if (doublings == 0) {
        share(team, 0, pass.columns(), [&](int c) {
          const Line<T> x{&x_(left + j, c), way};
          const auto known = solve(x, c);
          steps.put(known, x);
          team.change(x.from(steps.count), rows - steps.count,
                      [&](int i, T old) { return steps.less(old, at_once + i, known); });
        });
        continue;
      }
      // The threads that share a column each work out its unknowns, and are dealt the rows below.
      const int sharers = 1 << doublings;
      const int c = std::min(team.lane >> doublings, pass.columns() - 1);
      const int top = c == team.lane >> doublings ? at_once + (team.lane & (sharers - 1)) : rows;
      const Line<T> x{&x_(left + j, c), way};
      const auto known = solve(x, c);
      TOWLINE_ROLLED
      for (int i = top; i < rows; i += sharers) x[i] = steps.less(x[i], i, known);
      team.sync();
      if (team.lane == c << doublings) steps.put(known, x);
    }
    team.sync();
  }

  template <class Team>
  TOWLINE_SMALL void judge(const SmallTask& task, Member<Team>& team, Sizes l, Sizes u, int probe) {
    // Without the matrix, its first column and row and the growth of a step bound its norm.
    R most = l.norm * u.norm;
    R least = std::max(l.first_column * u.first_column, u.first_row);
    if (n_ <= 4) least = std::max(least, u.largest / (n_ <= 3 ? 6 : 14));
    if (SmallTask::has(task.in[3])) {
      const Home<T> a = team.template home<T>(task.in[3]);
      const bool reports_norm = SmallTask::has(task.out[1]);
      R moduli = 0;
      most = least = team.largest(n_, [&](int j) {
        R sum = 0;
        R exact = 0;
        TOWLINE_UNROLLED
        for (int i = 0; i < n_; ++i) {
          sum += magnitude(a(i, j));
          if (is_complex_v<T> && reports_norm) exact += static_cast<R>(modulus(a(i, j)));
        }
        moduli = std::max(moduli, is_complex_v<T> ? exact : sum);
        return sum;
      });
      norm_ = team.largest(n_, [&](int) { return moduli; });
      // cuBLAS, which factors the larger ones, promises nothing of a pivot whose square is out of
      // range.
      const R safe = by_precision<R>(0x1p450, 0x1p38F);
      team.doubt_if(n_ > 32 && !(most < safe && most * safe > 1));
    }
    const bool is_lu = task.factors == Factors::lu;
    const Extremes<R> extremes{
        .norm = most,
        .u = is_lu ? u.largest : 0,
        .weight = l.norm,
        .probe = team.sum(n_, [&](int i) { return magnitude(x_(i, probe)); })};
    const Tolerances<R> allowed(task.in[0].first.type, n_);
    const R update = extremes.u * extremes.weight;
    const Doubt doubt = extremes.doubt(allowed);
    const bool reports = SmallTask::has(task.out[3]);
    const R inverse =
        reports || team.any(doubt == Doubt::condition) ? inverse_norm(task, team, probe) : 0;
    const auto is_doubted = [&] {
      return doubt == Doubt::other || !(update <= allowed.most_growth * least) ||
             (doubt == Doubt::condition && !clears_doubt(inverse, most, update));
    };
    if (is_lu && !SmallTask::has(task.in[3]) && (reports || team.any(is_doubted())))
      most = least = norm_of_product(team.template home<T>(task.in[0]), team);
    team.doubt_if(is_doubted());
    team.template store<double>(task.out[3], [&](int, int) { return 1 / (inverse * most); });
  }

  template <class Team>
  TOWLINE_SMALL R norm_of_product(Home<T> lu, const Team& team) const {
    return team.largest(n_, [&](int j) {
      R sum = 0;
      TOWLINE_ROLLED
      for (int i = 0; i < n_; ++i) {
        T entry = i <= j ? lu(i, j) : T{};
        TOWLINE_UNROLLED
        for (int k = 0; k < std::min(i, j + 1); ++k) entry += times(lu(i, k), lu(k, j));
        sum += static_cast<R>(modulus(entry));
      }
      return sum;
    });
  }

  // Hager's method, from the probe's solution. The order of the rows does not matter.
  template <class Team>
  TOWLINE_SMALL R inverse_norm(const SmallTask& task, Member<Team>& team, int probe) const {
    Substitution alone = *this;
    alone.x_ = x_.from(0, probe);
    const Line<T> z = x_.column(probe);
    R norm = 0;
    Sizes unused;
    TOWLINE_ROLLED
    for (int half = 1; half < 2 * most_review_steps; ++half) {
      const bool adjoint = half % 2 == 1;
      const int peak = team.place_of_largest(n_, [&](int i) { return magnitude(z[i]); });
      team.sync();
      share(team, 0, n_, [&](int i) {
        const auto size = static_cast<R>(modulus(z[i]));
        z[i] = !adjoint ? T{i == peak ? R{1} : R{0}} : size > 0 ? z[i] / size : T{1};
      });
      team.sync();
      alone.apply(task, team, {1, false, adjoint, adjoint}, unused);
      if (!adjoint) continue;
      const R before = norm;
      norm = std::max(norm, team.largest(n_, [&](int i) {
        return magnitude(z[i]) < infinite<R> ? static_cast<R>(modulus(z[i])) : infinite<R>;
      }));
      if (!team.any(norm > R{1.01F} * before)) break;
    }
    return norm;
  }

  int n_;
  int sides_;
  bool judges_;
  Tile<T> panel_;
  Tile<T> x_;
  Line<T> inverses_;  // of the panel's diagonal
  Line<int> pivots_;
  R norm_ = not_a_number;
};

}  // namespace towline::small
