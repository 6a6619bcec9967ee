// Reflectors from both sides, which leave two diagonals or a Hessenberg matrix. A panel's are kept
// as products of thin matrices, so that each step only reads the rest, and the threads share that.
#include "core/backend/cpu/large.hpp"
#include "core/backend/cpu/openblas.hpp"
#include "core/backend/cpu/wide.hpp"
#include "core/base/scalar.hpp"
#include "core/platform/crew.hpp"

namespace towline::cpu {
namespace {

using platform::Crew;

constexpr int64_t panel_width = 32;
constexpr int64_t bytes_for_a_thread = 128 << 10;

int64_t parts_for(const Crew& crew, int64_t bytes) {
  return std::clamp<int64_t>(bytes / bytes_for_a_thread, 1, crew.threads());
}

// Calls body(begin, end) for ranges of so many lines, which take these bytes together.
void in_parts(Crew& crew, int64_t lines, int64_t bytes, FunctionRef<void(int64_t, int64_t)> body) {
  const int64_t each = std::max<int64_t>(round_up(divide_up(lines, parts_for(crew, bytes)), 8), 8);
  crew.run(divide_up(lines, each),
           [&](int64_t k) { body(k * each, std::min((k + 1) * each, lines)); });
}

// y = op(a) x, or y -= op(a) x
void multiply(Crew& crew, Matrix a, Transpose op, Matrix x, Matrix y, bool subtracts) {
  if (a.empty() && subtracts) return;
  in_parts(crew, y.rows, a.bytes(), [&](int64_t begin, int64_t end) {
    blas::multiply(
        {.a = alone(op == Transpose::none ? a.row_range(begin, end) : a.column_range(begin, end)),
         .b = alone(x),
         .c = alone(y.row_range(begin, end)),
         .transpose_a = op,
         .alpha = subtracts ? -1 : 1,
         .beta = subtracts ? 1 : 0});
  });
}

// p q^H, which is still to come off a matrix.
template <class T>
struct Postponed {
  Matrix left(int64_t top) const { return p.block(top, 0, p.rows - top, count); }
  Matrix right(int64_t top) const { return q.block(top, 0, q.rows - top, count); }
  Postponed adjoint() const { return {q, p, weights, count}; }

  // Takes it off the part of this column from `top` down.
  void catch_up(Crew& crew, int64_t column, int64_t top, Matrix x) const {
    for (int64_t k = 0; k < count; ++k) *weights.as<T>(k) = conjugate(*q.as<T>(column, k));
    multiply(crew, left(top), Transpose::none, weights.row_range(0, count), x, true);
  }
  // y -= (p q^H) x, for the last rows and columns.
  void correct(Crew& crew, Matrix x, Matrix y) const {
    const Matrix own = weights.row_range(0, count);
    multiply(crew, right(q.rows - x.rows), Transpose::conjugate, x, own, false);
    multiply(crew, left(p.rows - y.rows), Transpose::none, own, y, true);
  }
  // Takes it off a's corner, or only off the lower half of that.
  void settle(Crew& crew, Matrix a, int64_t first, bool lower) {
    constexpr int64_t width = 96;
    crew.run(divide_up(a.columns - first, width), [&](int64_t k) {
      const int64_t begin = first + k * width;
      const int64_t columns = std::min(width, a.columns - begin);
      const int64_t top = lower ? begin : first;
      blas::multiply({alone(left(top)), alone(right(begin).row_range(0, columns)),
                      alone(a.block(top, begin, a.rows - top, columns)), Transpose::none,
                      Transpose::conjugate, -1, 1});
    });
    count = 0;
  }

  Matrix p;
  Matrix q;
  Matrix weights;
  int64_t count = 0;
};

template <class T>
Postponed<T> postponed_for(const Large& large, Matrix a) {
  return {large.borrow(a.type, a.rows, 2 * panel_width),
          large.borrow(a.type, a.rows, 2 * panel_width), large.borrow(a.type, 2 * panel_width, 1)};
}

Matrix column_from(Matrix a, int64_t column, int64_t top) {
  return a.block(top, column, a.rows - top, 1);
}

// Turns x into a reflector's v, and gives what is left of x.
template <class T>
Real<T> make_reflector(Matrix x, T& tau) {
  static constinit blas::Routine larfg("larfg");
  larfg(x.type, rows_of(x), x.data, x.at(1, 0), 1, &tau);
  return real_part(std::exchange(*x.as<T>(), T{1}));
}

template <class T>
void scale(Matrix x, T factor) {
  for (int64_t i = 0; i < x.rows; ++i) *x.as<T>(i) = times(*x.as<T>(i), factor);
}

// y += a x, for the columns from `begin` to `end` of a Hermitian matrix's lower half. Unlike BLAS
// it can take a range of them, and still read each entry once.
template <class T>
void add_hermitian_product(Matrix a, const T* x, T* y, int64_t begin, int64_t end) {
  using R = Real<T>;
  constexpr int64_t together = is_complex_v<T> ? 1 : 4;
  for (int64_t j = begin; j < end; j += together) {
    const int64_t below = std::min(j + together, end);
    const bool is_whole = below == j + together;
    for (int64_t k = j; k < below; ++k) {
      y[k] += real_part(*a.as<T>(k, k)) * x[k];
      for (int64_t i = k + 1; i < (is_whole ? below : a.rows); ++i) {
        y[i] += times(*a.as<T>(i, k), x[k]);
        y[k] += times(conjugate(*a.as<T>(i, k)), x[i]);
      }
    }
    if (!is_whole) return;
    const R* const c = a.as<R>(0, j);
    R s0 = 0;
    R s1 = 0;
    if constexpr (is_complex_v<T>) {
      const auto* const from = reinterpret_cast<const R*>(x);
      auto* const to = reinterpret_cast<R*>(y);
      const R re = x[j].real();
      const R im = x[j].imag();
#pragma omp simd reduction(+ : s0, s1)
      for (int64_t i = below; i < a.rows; ++i) {
        to[2 * i] += c[2 * i] * re - c[2 * i + 1] * im;
        to[2 * i + 1] += c[2 * i + 1] * re + c[2 * i] * im;
        s0 += c[2 * i] * from[2 * i] + c[2 * i + 1] * from[2 * i + 1];
        s1 += c[2 * i] * from[2 * i + 1] - c[2 * i + 1] * from[2 * i];
      }
      y[j] += T{s0, s1};
    } else {
      const int64_t step = a.leading();
      const std::array f{x[j], x[j + 1], x[j + 2], x[j + 3]};
      R s2 = 0;
      R s3 = 0;
#pragma omp simd reduction(+ : s0, s1, s2, s3)
      for (int64_t i = below; i < a.rows; ++i) {
        s0 += c[i] * x[i];
        s1 += c[step + i] * x[i];
        s2 += c[2 * step + i] * x[i];
        s3 += c[3 * step + i] * x[i];
        y[i] += c[i] * f[0] + c[step + i] * f[1] + c[2 * step + i] * f[2] + c[3 * step + i] * f[3];
      }
      y[j] += s0;
      y[j + 1] += s1;
      y[j + 2] += s2;
      y[j + 3] += s3;
    }
  }
}

// y = a x. Each part has as many entries, and a column of `sums`.
template <class T>
void multiply_hermitian(Crew& crew, Matrix a, Matrix x, Matrix y, Matrix sums) {
  const int64_t n = a.rows;
  const int64_t parts = parts_for(crew, a.bytes() / 2);
  const auto start = [&](int64_t part) {
    const double rest = std::sqrt(static_cast<double>(parts - part) / static_cast<double>(parts));
    return std::min(round_up(n - std::lround(static_cast<double>(n) * rest), 4), n);
  };
  crew.run(parts, [&](int64_t part) {
    T* const own = part == 0 ? y.as<T>() : sums.as<T>(0, part);
    std::fill(own + start(part), own + n, T{});
    with_widest_vectors(
        [&] { add_hermitian_product(a, x.as<T>(), own, start(part), start(part + 1)); });
  });
  in_parts(crew, n, 8 * (parts - 1) * y.bytes(), [&](int64_t begin, int64_t end) {
    for (int64_t part = 1; part < parts; ++part) {
      const T* const own = sums.as<T>(0, part);
      T* const total = y.as<T>();
      for (int64_t i = std::max(begin, start(part)); i < end; ++i) total[i] += own[i];
    }
  });
}

// c -= c w v^H
void subtract_from_rows(Matrix c, Matrix w, Matrix v) {
  std::vector<std::complex<double>> room(c.rows * w.columns);
  const Stack y = alone(Matrix::column_major(room.data(), c.type, c.rows, w.columns));
  blas::multiply({alone(c), alone(w), y});
  blas::multiply({y, alone(v), alone(c), Transpose::none, Transpose::conjugate, -1, 1});
}

// c -= v w^H c
void subtract_from_columns(Matrix c, Matrix v, Matrix w) {
  std::vector<std::complex<double>> room(w.columns * c.columns);
  const Stack sums = alone(Matrix::column_major(room.data(), c.type, w.columns, c.columns));
  blas::multiply({alone(w), alone(c), sums, Transpose::conjugate});
  blas::multiply(Product::update(v, sums.first, c));
}

}  // namespace

void make_tridiagonal(const Large& large, Matrix a, const TwoDiagonals& result, Matrix tau) {
  dispatch(a.type, [&]<class T>(T) {
    const int64_t n = a.rows;
    Postponed<T> later = postponed_for<T>(large, a);
    const Matrix sums = large.borrow(a.type, round_up(n, 16), large.threads());
    Crew crew(large.threads());
    for (int64_t k = 0; k < n; ++k) {
      large.beat();
      later.catch_up(crew, k, k, column_from(a, k, k));
      *result.d.as<Real<T>>(k) = real_part(*a.as<T>(k, k));
      if (k + 1 == n) break;
      const Matrix v = column_from(a, k, k + 1);
      const Matrix w = column_from(later.q, later.count, k + 1);
      T& own_tau = *tau.as<T>(k);
      *result.e.as<Real<T>>(k) = make_reflector(v, own_tau);
      multiply_hermitian<T>(crew, a.block(k + 1, k + 1, v.rows, v.rows), v, w, sums);
      later.correct(crew, v, w);
      scale(w, own_tau);
      T excess{};
      for (int64_t i = 0; i < v.rows; ++i) excess += times(conjugate(*w.as<T>(i)), *v.as<T>(i));
      excess = times(excess, own_tau) / Real<T>{2};
      for (int64_t i = 0; i < v.rows; ++i) *w.as<T>(i) -= times(excess, *v.as<T>(i));
      // v w^H + w v^H
      copy_on_host(v, column_from(later.p, later.count++, k + 1));
      copy_on_host(w, column_from(later.p, later.count, k + 1));
      copy_on_host(v, column_from(later.q, later.count++, k + 1));
      if (later.count == later.p.columns) later.settle(crew, a, k + 1, true);
    }
  });
}

void make_bidiagonal(const Large& large, Matrix a, const TwoDiagonals& result, Matrix left_tau,
                     Matrix right_tau) {
  dispatch(a.type, [&]<class T>(T) {
    const int64_t n = a.rows;
    Postponed<T> later = postponed_for<T>(large, a);
    Crew crew(large.threads());
    for (int64_t k = 0; k < n; ++k) {
      large.beat();
      const Matrix v = column_from(a, k, k);
      later.catch_up(crew, k, k, v);
      *result.d.as<Real<T>>(k) = make_reflector(v, *left_tau.as<T>(k));
      if (k + 1 == n) break;
      const Matrix y = column_from(later.q, later.count, k + 1);
      multiply(crew, a.block(k, k + 1, v.rows, y.rows), Transpose::conjugate, v, y, false);
      later.adjoint().correct(crew, v, y);
      scale(y, *left_tau.as<T>(k));
      copy_on_host(v, column_from(later.p, later.count++, k));

      // The row is a column of the adjoint.
      const Matrix u = column_from(later.q, later.count, k + 1);
      const Matrix x = column_from(later.p, later.count, k + 1);
      for (int64_t j = 0; j < u.rows; ++j) *u.as<T>(j) = conjugate(*a.as<T>(k, k + 1 + j));
      later.adjoint().catch_up(crew, k, k + 1, u);
      *result.e.as<Real<T>>(k) = make_reflector(u, *right_tau.as<T>(k));
      for (int64_t j = 0; j < u.rows; ++j) *a.as<T>(k, k + 1 + j) = conjugate(*u.as<T>(j));
      multiply(crew, a.block(k + 1, k + 1, x.rows, u.rows), Transpose::none, u, x, false);
      later.correct(crew, u, x);
      scale(x, *right_tau.as<T>(k));
      if (++later.count == later.p.columns) later.settle(crew, a, k + 1, false);
    }
  });
}

// A panel's reflectors make 1 - w v^H together, and y is a w.
void make_hessenberg(const Large& large, Matrix a, Matrix tau) {
  dispatch(a.type, [&]<class T>(T) {
    const int64_t n = a.rows;
    const Matrix v = large.borrow(a.type, n, panel_width);
    const Matrix w = large.borrow(a.type, n, panel_width);
    const Matrix y = large.borrow(a.type, n, panel_width);
    const Matrix weights = large.borrow(a.type, panel_width, 1);
    Crew crew(large.threads());
    for (int64_t top = 1; top < n; top += panel_width) {
      const int64_t width = std::min(panel_width, n - top);
      const auto product = [&](Matrix p, Matrix q, int64_t count) {
        return Postponed<T>{p, q, weights, count};
      };
      for (const Matrix& each : {v, w}) large.queue().fill(each.data, each.bytes(), 0);
      for (int64_t j = 0; j < width; ++j) {
        large.beat();
        const int64_t k = top - 1 + j;
        const Matrix column = column_from(a, k, top);
        product(y, v, j).catch_up(crew, k, top, column);
        product(v, w, j).correct(crew, column, column);
        const Matrix own = column_from(v, j, k + 1);
        copy_on_host(column_from(a, k, k + 1), own);
        const Real<T> left_over = make_reflector(own, *tau.as<T>(k));
        copy_on_host(own, column_from(a, k, k + 1));
        *a.as<T>(k + 1, k) = left_over;

        copy_on_host(own, column_from(w, j, k + 1));
        multiply(crew, a.block(top, k + 1, n - top, own.rows), Transpose::none, own,
                 column_from(y, j, top), false);
        for (const Matrix& each : {w, y}) {
          product(each, v, j).correct(crew, own, column_from(each, j, top));
          scale(column_from(each, j, top), *tau.as<T>(k));
        }
      }
      const auto panel = [&](Matrix all) { return all.block(top, 0, n - top, width); };
      constexpr int64_t lines = 96;
      const int64_t above = divide_up(top, lines);
      const int64_t next = top - 1 + width;
      crew.run(above + divide_up(n - next, lines), [&](int64_t part) {
        const int64_t begin = part < above ? part * lines : next + (part - above) * lines;
        const int64_t count = std::min(lines, (part < above ? top : n) - begin);
        if (part < above)
          return subtract_from_rows(a.block(begin, top, count, n - top), panel(w), panel(v));
        const Matrix c = a.block(top, begin, n - top, count);
        blas::multiply({alone(panel(y)), alone(v.block(begin, 0, count, width)), alone(c),
                        Transpose::none, Transpose::conjugate, -1, 1});
        subtract_from_columns(c, panel(v), panel(w));
      });
    }
  });
}

}  // namespace towline::cpu
