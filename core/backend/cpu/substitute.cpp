#include "core/backend/cpu/substitute.hpp"

#include <algorithm>

#include "core/backend/cpu/blas.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

// c -= op(a) b, a strip of a at a time, which stays in the cache from one column to the next.
void subtract_in_strips(Matrix a, Transpose transpose, Matrix b, Matrix c) {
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
                        .alpha = -1,
                        .beta = 1});
      }
    }
  }
}

}  // namespace

// By halving, so that most of the triangle is read in long runs.
void substitute(Matrix lu, Triangle triangle, Transpose transpose, Matrix x,
                const HostShare& share) {
  constexpr int64_t worth_a_thread = 1 << 20;  // bytes
  const int64_t n = lu.rows;
  if (lu.bytes() <= 8 * worth_a_thread) return blas::solve_triangular(lu, triangle, transpose, x);
  const int64_t half = round_up(n / 2, 64);
  const bool lower = triangle == Triangle::unit_lower;
  const bool plain = transpose == Transpose::none;
  const auto solve_half = [&](bool top) {
    const int64_t first = top ? 0 : half;
    const int64_t order = top ? half : n - half;
    const Matrix part = x.row_range(first, first + order);
    substitute(lu.block(first, first, order, order), triangle, transpose, part, share);
    return part;
  };
  const bool downwards = lower == plain;
  const Matrix known = solve_half(downwards);
  const Matrix rest = downwards ? x.row_range(half, n) : x.row_range(0, half);
  const Matrix a = lower ? lu.block(half, 0, n - half, half) : lu.block(0, half, half, n - half);
  if (share.heartbeat) share.heartbeat(0);
  const int64_t threads = std::min<int64_t>(share.threads, a.bytes() / worth_a_thread);
  const int64_t length = round_up(divide_up(rest.rows, threads), 8);
  platform::parallel_for(share.threads, divide_up(rest.rows, length), [&](int64_t range) {
    const int64_t begin = range * length;
    const int64_t end = std::min(begin + length, rest.rows);
    subtract_in_strips(plain ? a.row_range(begin, end) : a.column_range(begin, end), transpose,
                       known, rest.row_range(begin, end));
  });
  solve_half(!downwards);
}

}  // namespace towline::cpu
