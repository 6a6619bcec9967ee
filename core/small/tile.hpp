// What the algorithms for one small matrix are made of. Both compilers build them: a GPU gives each
// matrix a team of threads, and the CPU a team of one.
//
// A team has `lane` and `lanes`, and these functions. All of its threads must call them together.
//   sync()           orders its reads and writes
//   any(flag)        is true if it is for this team, and may be if it is for a neighbour. Several
//                    teams keep in step, so a branch around any of these functions must go by it.
//   sum(n, f), largest(n, f), place_of_largest(n, f)    of f(0) to f(n - 1), for every thread
//   each_sum(n, part, use), and then largest_held(value)    for values that threads keep. Some
//                    thread calls use(i, sum) for each i, where part(i, first, step) sums a share.
//   fetch(to, from), and then await()                   copy in the background
//   rotate(a, n, turns)                                 applies turn t to the columns t and t + 1
//   factor_by_library(a, pivots)                        is true if it has done LAPACK's getrf
//   reflect(v, tau, c), which it may lack               takes the place of the general one
// One thread alone calls change(line, n, f), which makes each line[i] into f(i, line[i]).
#pragma once

#include "core/base/scalar.hpp"
#include "core/base/small_task.hpp"

#ifdef __CUDACC__
#define TOWLINE_SMALL __device__ __forceinline__
#define TOWLINE_UNROLLED _Pragma("unroll 4")
#define TOWLINE_ROLLED _Pragma("unroll 1")
#else
#define TOWLINE_SMALL inline
#define TOWLINE_UNROLLED
#define TOWLINE_ROLLED
#endif

namespace towline::small {

template <class R>
constexpr R epsilon = std::numeric_limits<R>::epsilon();
template <class R>
constexpr R infinite = std::numeric_limits<R>::infinity();

template <class R>
constexpr R by_precision(double in_double, float in_single) {
  return sizeof(R) == sizeof(double) ? static_cast<R>(in_double) : static_cast<R>(in_single);
}

// A sum of squares below this is worked out again, from numbers that `rescue` has scaled up.
template <class R>
constexpr R least_square = by_precision<R>(0x1p-900, 0x1p-90F);
template <class R>
constexpr R rescue = by_precision<R>(0x1p600, 0x1p100F);

template <class R>
TOWLINE_SMALL bool is_moderate(R size) {
  constexpr Type type = sizeof(R) == sizeof(double) ? Type::float64 : Type::float32;
  return size >= static_cast<R>(least_moderate(type)) &&
         size <= static_cast<R>(most_moderate(type));
}

template <class R>
TOWLINE_SMALL R inverse_root(R square) {
#ifdef __CUDACC__
  // For the normal range, without the branch that rsqrt has.
  if constexpr (sizeof(R) == sizeof(double)) {
    double guess = 0;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(square));
    const double error = fma(-square, guess * guess, 1.0);
    return fma(fma(0.375, error, 0.5), guess * error, guess);
  }
#endif
  return 1 / std::sqrt(square);
}

template <class T>
TOWLINE_SMALL Real<T> squared(T value) {
  return real_part(times(conjugate(value), value));
}

// c - a b, in the order that fuses.
template <class T>
TOWLINE_SMALL T less_product(T c, T a, T b) {
  if constexpr (is_complex_v<T>) {
    return {c.real() - a.real() * b.real() + a.imag() * b.imag(),
            c.imag() - a.real() * b.imag() - a.imag() * b.real()};
  } else {
    return c - a * b;
  }
}

// For a value of moderate size, whose square need not be in range.
template <class T>
TOWLINE_SMALL T inverse_of(T value) {
  if constexpr (is_complex_v<T>) {
    const Real<T> scale = 1 / magnitude(value);
    return conjugate(value) * scale * (scale / squared(value * scale));
  } else {
    return 1 / value;
  }
}

template <class T>
TOWLINE_SMALL T conjugate_if(bool wanted, T value) {
  return wanted ? conjugate(value) : value;
}

template <class T>
struct Line {
  TOWLINE_SMALL T& operator[](int i) const { return data[static_cast<ptrdiff_t>(i * step)]; }
  TOWLINE_SMALL Line from(int i) const { return {&(*this)[i], step}; }

  T* data;
  int step = 1;
};

template <class T>
struct Tile {
  TOWLINE_SMALL T& operator()(int i, int j) const { return data[i * down + j * across]; }
  TOWLINE_SMALL Line<T> column(int j, int top = 0) const { return {&(*this)(top, j), down}; }
  TOWLINE_SMALL Tile transposed() const { return {data, columns, rows, across, down}; }
  TOWLINE_SMALL Tile first(int height, int width) const {
    return {data, height, width, down, across};
  }
  // From this entry to the far corner.
  TOWLINE_SMALL Tile from(int i, int j) const {
    return {&(*this)(i, j), rows - i, columns - j, down, across};
  }

  T* data;
  int rows;
  int columns;
  int down;
  int across;
};

// Deals out one team's memory. Without any, it only counts.
template <bool Counting>
class Room {
 public:
  // Whether members compete for it, as they do for a GPU's shared memory.
  static constexpr bool is_scarce = true;

  Room() = default;
  TOWLINE_SMALL explicit Room(std::byte* memory) : memory_(memory) {}

  template <class T>
  TOWLINE_SMALL Line<T> line(int length) {
    const int size = sizeof(T);
    const int start = (used_ + size - 1) / size * size;
    used_ = start + length * size;
    return {Counting ? nullptr : reinterpret_cast<T*>(memory_ + start)};
  }
  // An odd distance between the columns keeps a row in different banks.
  template <class T>
  TOWLINE_SMALL Tile<T> tile(int rows, int columns) {
    return {line<T>((rows | 1) * columns).data, rows, columns, 1, rows | 1};
  }
  TOWLINE_SMALL int used() const { return used_; }

 private:
  std::byte* memory_ = nullptr;
  int used_ = 0;
};

// The same, with the tiles in memory of their own.
template <bool Counting>
struct SplitRoom {
  static constexpr bool is_scarce = true;

  template <class T>
  TOWLINE_SMALL Line<T> line(int length) {
    return lines.template line<T>(length);
  }
  template <class T>
  TOWLINE_SMALL Tile<T> tile(int rows, int columns) {
    return tiles.template tile<T>(rows, columns);
  }

  Room<Counting> lines;
  Room<Counting> tiles;
};

// The thread's share of the numbers from `begin` to `end`.
template <class Team, class Body>
TOWLINE_SMALL void share(const Team& team, int begin, int end, const Body& body) {
  TOWLINE_ROLLED
  for (int i = begin + team.lane; i < end; i += team.lanes) body(i);
}

// The sum of conj(a[i]) b[i].
template <class T>
TOWLINE_SMALL T dot(Line<T> a, Line<T> b, int length) {
  T even{};
  T odd{};
  int i = 0;
  TOWLINE_UNROLLED
  for (; i + 1 < length; i += 2) {
    even = less_product(even, -conjugate(a[i]), b[i]);
    odd = less_product(odd, -conjugate(a[i + 1]), b[i + 1]);
  }
  return (i < length ? less_product(even, -conjugate(a[i]), b[i]) : even) + odd;
}

// c -= x factor
template <class Team, class T>
TOWLINE_SMALL void subtract(const Team& team, Line<T> c, Line<T> x, T factor, int length) {
  team.change(c, length, [&](int i, T old) { return less_product(old, x[i], factor); });
}

// An elimination takes this many steps at once, which spares most of its stores.
constexpr int at_once = 4;

// Up to so many columns of a lower triangle, from its diagonal down.
template <class T>
struct Steps {
  struct Known {
    T of[at_once];  // NOLINT(modernize-avoid-c-arrays): a GPU keeps it in registers
  };

  // Their unknowns. settled(value, t) makes one of what the earlier steps have left in its row.
  template <class Settle>
  TOWLINE_SMALL Known solve(Line<T> x, const Settle& settled) const {
    Known known{};
    TOWLINE_UNROLLED
    for (int t = 0; t < at_once; ++t) {
      if (t < count) known.of[t] = settled(less(x[t], t, known, t), t);
    }
    return known;
  }
  TOWLINE_SMALL void put(const Known& known, Line<T> x) const {
    TOWLINE_UNROLLED
    for (int t = 0; t < at_once; ++t) {
      if (t < count) x[t] = known.of[t];
    }
  }
  // There are rows below only where there are `at_once` steps.
  TOWLINE_SMALL T less(T value, int row, const Known& known, int steps = at_once) const {
    TOWLINE_UNROLLED
    for (int t = 0; t < at_once; ++t) {
      if (t < steps) value = less_product(value, l(row, t), known.of[t]);
    }
    return value;
  }

  Tile<T> l;
  int count;
};

// The place of each of the values in their order, from which `order` lists them.
template <class Team, class R>
TOWLINE_SMALL void sort(const Team& team, Line<R> values, int count, R sign, Line<int> order) {
  share(team, 0, count, [&](int k) { order[k] = k; });  // in case of a NaN
  team.sync();
  share(team, 0, count, [&](int k) {
    const R own = sign * values[k];
    int place = 0;
    for (int j = 0; j < count; ++j) {
      place += sign * values[j] < own || (j < k && sign * values[j] == own) ? 1 : 0;
    }
    order[place] = k;
  });
  team.sync();
}

}  // namespace towline::small
