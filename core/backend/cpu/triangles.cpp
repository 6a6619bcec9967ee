// Solves and products with triangles. With too few columns to give each thread its own, the threads
// share the triangle, which is read once for them all: by halving, so that most of it is read in
// long runs.
#include <algorithm>

#include "core/backend/cpu/queue.hpp"
#include "core/base/scalar.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

constexpr int64_t worth_a_thread = 1 << 20;  // bytes

// c += alpha op(a) b, a strip of a at a time, which stays in the cache from one column to the next.
void add_in_strips(double alpha, Matrix a, Transpose transpose, Matrix b, Matrix c) {
  // Not smaller, since each call takes a lock of OpenBLAS's.
  constexpr int64_t strip_bytes = 1 << 20;
  const bool whole = c.columns == 1;
  const int64_t height = whole ? a.rows : std::min(a.rows, strip_bytes / 16 / size_of(a.type));
  const int64_t width = whole ? a.columns : strip_bytes / (height * size_of(a.type)) / 8 * 8;
  const bool plain = transpose == Transpose::none;
  for (int64_t left = 0; left < a.columns; left += width) {
    for (int64_t top = 0; top < a.rows; top += height) {
      const Matrix strip =
          a.block(top, left, std::min(height, a.rows - top), std::min(width, a.columns - left));
      for (int64_t j = 0; j < c.columns; ++j) {
        const auto along_rows = [&](Matrix x) { return alone(x.block(top, j, strip.rows, 1)); };
        const auto across = [&](Matrix x) { return alone(x.block(left, j, strip.columns, 1)); };
        blas::multiply({.a = alone(strip),
                        .b = plain ? across(b) : along_rows(b),
                        .c = plain ? along_rows(c) : across(c),
                        .transpose_a = transpose,
                        .alpha = alpha,
                        .beta = 1});
      }
    }
  }
}

// A block on a triangle's diagonal, and the rows of x that it acts on.
struct Part {
  Triangular t;
  Matrix x;

  Part range(int64_t begin, int64_t end) const {
    Part part{t, x.row_range(begin, end)};
    part.t.matrix = t.matrix.block(begin, begin, end - begin, end - begin);
    return part;
  }
};

// The rows of `from` bear on those of `to`, through the block between them, and not the other way.
struct Halves {
  explicit Halves(const Part& whole)
      : from(whole.range(0, round_up(whole.x.rows / 2, 64))),
        to(whole.range(from.x.rows, whole.x.rows)) {
    const bool lower = whole.t.half == Half::lower;
    const int64_t top = from.x.rows;
    between = lower ? whole.t.matrix.block(top, 0, to.x.rows, top)
                    : whole.t.matrix.block(0, top, top, to.x.rows);
    if (lower != (whole.t.transpose == Transpose::none)) std::swap(from, to);
  }

  // to.x += alpha op(between) from.x, of which only the rows [first, last) count.
  void carry(double alpha, int64_t first, int64_t last, const HostShare& share) const {
    const Transpose op = to.t.transpose;
    const bool plain = op == Transpose::none;
    const Matrix a = plain ? between.column_range(first, last) : between.row_range(first, last);
    if (a.empty()) return;
    if (share.heartbeat) share.heartbeat(0);
    const int64_t threads = std::clamp<int64_t>(a.bytes() / worth_a_thread, 1, share.threads);
    const int64_t length = round_up(divide_up(to.x.rows, threads), 8);
    platform::parallel_for(share.threads, divide_up(to.x.rows, length), [&](int64_t range) {
      const int64_t begin = range * length;
      const int64_t end = std::min(begin + length, to.x.rows);
      add_in_strips(alpha, plain ? a.row_range(begin, end) : a.column_range(begin, end), op,
                    from.x.row_range(first, last), to.x.row_range(begin, end));
    });
  }

  Part from;
  Part to;
  Matrix between;
};

void substitute(const Part& whole, const HostShare& share) {
  if (whole.t.matrix.bytes() <= 8 * worth_a_thread)
    return blas::solve_triangular(Side::left, whole.t, whole.x);
  const Halves halves(whole);
  substitute(halves.from, share);
  halves.carry(-1, 0, halves.from.x.rows, share);
  substitute(halves.to, share);
}

// The rows of x that a product needs: untransposed, not the zeros at its two ends.
std::pair<int64_t, int64_t> needed_rows(const Part& part) {
  int64_t first = 0;
  int64_t last = part.x.rows;
  if (part.t.transpose != Transpose::none) return {first, last};
  dispatch(part.x.type, [&]<class T>(T zero) {
    while (first < last && *part.x.as<T>(first, 0) == zero) ++first;
    while (first < last && *part.x.as<T>(last - 1, 0) == zero) --last;
  });
  return {first, last};
}

void multiply_by_halves(const Part& whole, const HostShare& share) {
  if (const auto [first, last] = needed_rows(whole); first == last) return;
  if (whole.t.matrix.bytes() <= worth_a_thread) return blas::multiply_column(whole.t, whole.x);
  const Halves halves(whole);
  multiply_by_halves(halves.to, share);
  const auto [first, last] = needed_rows(halves.from);
  halves.carry(1, first, last, share);
  multiply_by_halves(halves.from, share);
}

}  // namespace

void CpuQueue::multiply_column(const Triangular& t, Matrix x) {
  multiply_by_halves({t, x}, share_);
}

void CpuQueue::solve_triangular(Side side, const Triangular& t, Matrix x) {
  if (x.empty()) return;
  const bool left = side == Side::left;
  if (left && x.columns <= 4) return substitute({t, x}, share_);
  const auto solve_range = [&](int64_t begin, int64_t end) {
    blas::solve_triangular(side, t, left ? x.column_range(begin, end) : x.row_range(begin, end));
  };
  in_ranges(left ? x.columns : x.rows, t.matrix.rows * t.matrix.rows / 2, solve_range, true);
}

}  // namespace towline::cpu
