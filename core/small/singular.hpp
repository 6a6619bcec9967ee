// The singular values and vectors of one small matrix, and what is made from them. A tall matrix is
// first made triangular, and then reflectors from both sides make it bidiagonal.
#pragma once

#include "core/small/bidiagonal.hpp"
#include "core/small/reflectors.hpp"

namespace towline::small {

template <class T>
class Singular {
 public:
  template <class Room>
  TOWLINE_SMALL Singular(const SmallTask& task, Room& room)
      : m_(task.rows()),
        n_(task.columns()),
        vectors_(task.work == SmallWork::singular
                     ? SmallTask::has(task.out[1]) || SmallTask::has(task.out[2])
                     : task.work != SmallWork::condition),
        sides_(task.work == SmallWork::least_squares ? static_cast<int>(task.in[2].first.columns)
                                                     : 0),
        tall_(room.template tile<T>(m_, m_ > n_ ? n_ : 0)),
        u_(room.template tile<T>(vectors_ ? m_ : n_, is_full(task) ? m_ : n_)),
        w_(room.template tile<T>(n_, vectors_ ? n_ : 0)),
        b_(room.template tile<T>(task.transposed ? n_ : m_, sides_)),
        weights_(room.template tile<T>(n_, sides_)),
        taus_(room.template line<T>(3 * n_)),
        turns_(room.template line<Rotation<R>>(2 * n_)),
        d_(room.template line<R>(n_)),
        e_(room.template line<R>(n_)),
        sweep_(room.template line<Sweep>(1)) {}

  template <class Team>
  TOWLINE_SMALL void run(const SmallTask& task, Member<Team>& team) const {
    const Tile<T> square = u_.first(n_, n_);
    const Tile<T> given = m_ > n_ ? tall_ : square;
    team.request(team.template home<T>(task.in[2]), b_);
    load_whole(task, team, given);
    const R unit = normalise(team, given, d_);
    if (m_ > n_) make_triangular(team, square);
    make_bidiagonal(team, square);
    make_diagonal(team, square);
    if (m_ > n_ && vectors_) extend(team);

    const auto value = [&](int k, int) { return d_[order()[k]] * unit; };
    if (task.work == SmallWork::singular) {
      team.template store<R>(task.out[0], value);
      team.template store<T>(task.out[1],
                             [&](int i, int k) { return u_(i, k < n_ ? order()[k] : k); });
      team.template store<T>(task.out[2], [&](int k, int j) { return w_(j, order()[k]); });
    } else if (task.work == SmallWork::condition) {
      const R ratio = d_[order()[0]] / d_[order()[n_ - 1]];
      // Single precision would give its own rounding for the answer.
      team.doubt_if(!(ratio <= by_precision<R>(0x1p400, 1 / epsilon<float> / 10)));
      team.template store<R>(task.out[0], [&](int, int) { return ratio; });
    } else if (const int rank = rank_of(task, team); task.work == SmallWork::pseudo_inverse) {
      invert(task, team, rank, unit);
    } else {
      solve(task, team, rank, unit);
      team.template store<R>(task.out[3], value);
    }
  }

 private:
  using R = Real<T>;

  TOWLINE_SMALL static bool is_full(const SmallTask& task) {
    return task.work == SmallWork::singular && task.out[1].first.columns > task.columns();
  }
  // Where the values are, from the largest down.
  TOWLINE_SMALL Line<int> order() const { return {reinterpret_cast<int*>(e_.data)}; }

  template <class Team>
  TOWLINE_SMALL void make_triangular(const Team& team, Tile<T> r) const {
    TOWLINE_ROLLED
    for (int k = 0; k < n_; ++k) reduce_column(team, tall_.from(k, k), taus_[2 * n_ + k], d_[k]);
    share(team, 0, n_, [&](int j) {
      TOWLINE_ROLLED
      for (int i = 0; i < n_; ++i) r(i, j) = i < j ? tall_(i, j) : T{i == j ? d_[j] : 0};
    });
    team.sync();
  }

  template <class Team>
  TOWLINE_SMALL void make_bidiagonal(const Team& team, Tile<T> a) const {
    // A step from the right is the same as one from the left, in the transpose.
    TOWLINE_ROLLED
    for (int half = 0; half < 2 * n_ - 1; ++half) {
      const int k = half / 2;
      const bool left = half % 2 == 0;
      reduce_column(team, left ? a.from(k, k) : a.from(k, k + 1).transposed(),
                    taus_[left ? k : n_ + k], (left ? d_ : e_)[k]);
    }
    if (!vectors_) return;
    share(team, 1, n_, [&](int j) {
      TOWLINE_ROLLED
      for (int i = j; i < n_; ++i) w_(i, j) = a(j - 1, i);
    });
    team.sync();
    form_bordered(team, w_, taus_.from(n_));
    form_product(team, a, taus_, n_);
  }

  template <class Team>
  TOWLINE_SMALL void make_diagonal(Member<Team>& team, Tile<T> u) const {
    BidiagonalSweeps<R> sweeps(d_, e_, n_, turns_, turns_.from(n_));
    team.doubt_if(!iterate(
        team, sweep_[0], vectors_, [&] { return sweeps.next(); },
        [&](Sweep sweep) {
          rotate(team, u, sweep, turns_);
          rotate(team, w_, sweep, turns_.from(n_));
        }));
    share(team, 0, n_, [&](int k) {
      TOWLINE_ROLLED
      for (int i = 0; vectors_ && d_[k] < 0 && i < n_; ++i) w_(i, k) = -w_(i, k);
      if (vectors_ && n_ > 32) {
        restore_length(team, u.column(k));
        restore_length(team, w_.column(k));
      }
      d_[k] = std::abs(d_[k]);
    });
    sort(team, d_, n_, R{-1}, order());
  }

  // The cosine of a slight rotation rounds to 1, so hundreds of them lengthen a vector.
  template <class Team>
  TOWLINE_SMALL void restore_length(const Team& team, Line<T> x) const {
    double square = 0;
    TOWLINE_ROLLED
    for (int i = 0; i < n_; ++i) square += squared(x[i]);
    const auto excess = static_cast<R>((square - 1) / 2);
    team.change(x, n_, [&](int, T old) { return old - old * excess; });
  }

  // From the triangle's u to the tall matrix's.
  template <class Team>
  TOWLINE_SMALL void extend(const Team& team) const {
    share(team, 0, m_, [&](int i) {
      TOWLINE_ROLLED
      for (int j = i < n_ ? n_ : 0; j < u_.columns; ++j) u_(i, j) = T{i == j ? R{1} : R{0}};
    });
    team.sync();
    TOWLINE_ROLLED
    for (int k = n_ - 1; k >= 0; --k)
      reflect(team, tall_.column(k, k), taus_[2 * n_ + k], u_.from(k, 0));
  }

  template <class Team>
  TOWLINE_SMALL int rank_of(const SmallTask& task, Member<Team>& team) const {
    double cutoff = task.cutoff;
    if (const Stack& own = task.in[1]; SmallTask::has(own)) {
      cutoff = is_double(own.first.type) ? team.template home<double>(own)(0, 0)
                                         : team.template home<float>(own)(0, 0);
    }
    const R largest = d_[order()[0]];
    int rank = 0;
    TOWLINE_ROLLED
    while (rank < n_ && d_[order()[rank]] > cutoff * largest) ++rank;
    // In single precision, rounding may have decided it.
    const R least = d_[order()[cutoff < epsilon<R> ? n_ - 1 : std::max(rank - 1, 0)]];
    const double level = sizeof(R) == sizeof(float) ? rounding_level(Type::float32, m_) : 0x1p-400;
    team.doubt_if(!(cutoff >= 0) || least < level * largest);
    team.sync();
    return rank;
  }

  template <class Team>
  TOWLINE_SMALL void invert(const SmallTask& task, const Member<Team>& team, int rank,
                            R unit) const {
    share(team, 0, rank, [&](int place) {
      const int k = order()[place];
      const R factor = 1 / d_[k];
      TOWLINE_ROLLED
      for (int j = 0; j < n_; ++j) w_(j, k) *= factor;
    });
    team.sync();
    const R factor = 1 / unit;
    team.template store<T>(task.out[0], [&](int j, int i) {
      T sum{};
      for (int k = 0; k < rank; ++k) sum = less_product(sum, -w_(j, order()[k]), u_(i, order()[k]));
      return conjugate(sum) * factor;
    });
  }

  // The matrix is `rows` times the values times the transpose of `columns`.
  template <class Team>
  TOWLINE_SMALL void solve(const SmallTask& task, Member<Team>& team, int rank, R unit) const {
    const Tile<T> rows = task.transposed ? w_ : u_;
    const Tile<T> columns = task.transposed ? u_ : w_;
    const R most = by_precision<R>(0x1p400, 0x1p40F);
    team.doubt_if(team.largest(sides_, [&](int c) {
      const R size = largest_in(b_.column(c), b_.rows);
      return size == 0 || (size < most && size * most > 1) ? 0.0F : 1.0F;
    }) > 0);
    share(team, 0, rank, [&](int k) {
      TOWLINE_ROLLED
      for (int c = 0; c < sides_; ++c)
        weights_(k, c) = dot(rows.column(order()[k]), b_.column(c), b_.rows);
    });
    team.sync();
    share(team, 0, b_.rows, [&](int i) {
      TOWLINE_ROLLED
      for (int c = 0; c < sides_; ++c) {
        T rest = b_(i, c);
        TOWLINE_ROLLED
        for (int k = 0; k < rank; ++k)
          rest = less_product(rest, rows(i, order()[k]), weights_(k, c));
        b_(i, c) = rank < b_.rows ? rest : T{};
      }
    });
    team.sync();
    const R factor = 1 / unit;
    team.template store<T>(task.out[0], [&](int j, int c) {
      T sum{};
      TOWLINE_ROLLED
      for (int place = 0; place < rank; ++place) {
        const int k = order()[place];
        sum = less_product(sum, -conjugate(columns(j, k)), weights_(place, c) / d_[k]);
      }
      return sum * factor;
    });
    team.template store<R>(task.out[1], [&](int c, int) {
      return real_part(dot(b_.column(c), b_.column(c), b_.rows));
    });
    team.store_integers(task.out[2], [&](int, int) { return rank; });
  }

  int m_;
  int n_;
  bool vectors_;
  int sides_;
  Tile<T> tall_;
  Tile<T> u_;  // its top is the square matrix, until that is bidiagonal
  Tile<T> w_;  // vh's transpose
  Tile<T> b_;
  Tile<T> weights_;
  Line<T> taus_;  // from the left, from the right, and of the tall matrix
  Line<Rotation<R>> turns_;
  Line<R> d_;
  Line<R> e_;
  Line<Sweep> sweep_;
};

}  // namespace towline::small
