#include "core/compressed/diagonal.hpp"

#include <numeric>

#include "core/linalg/faults.hpp"
#include "core/linalg/lu.hpp"

namespace towline {

DiagonalFactorer::DiagonalFactorer(Job& job, Type type, int64_t widest)
    : job_(job), pivots_(job.allocate<int32_t>(widest)), probes_(job.matrix(type, widest, 3).view) {
  write_noise(job, probes_.column_range(0, 1));
}

DiagonalLu DiagonalFactorer::factor(Matrix tile) {
  const int64_t b = tile.rows;
  Queue& queue = job_.queue();
  const Progress::Stage standstill(job_.progress(), 0, 0);
  factor_panel(queue, tile, {pivots_, 0, b}, job_.device().blocking(tile.type, b, false).inner);

  // A step of the power method, which the order of the rows does not change.
  const Matrix first = probes_.block(0, 1, b, 1);
  const Matrix second = probes_.block(0, 2, b, 1);
  queue.copy(probes_.block(0, 0, b, 1), first);
  for (const Half half : {Half::lower, Half::upper}) {
    queue.solve_triangular(Side::left, Triangular::of(tile, half), first);
  }
  queue.copy(first, second);
  for (const Half half : {Half::upper, Half::lower}) {
    queue.solve_triangular(Side::left, Triangular::of(tile, half, Transpose::conjugate), second);
  }
  const std::vector<ColumnSize> sizes = sizes_.measure(tile);
  const double least =
      length_of(fetch_numbers(job_, first)) / length_of(fetch_numbers(job_, second));
  DiagonalLu lu{std::vector<int32_t>(2 * b), largest_entry(sizes),
                std::sqrt(square_bound(std::ranges::max(sizes, {}, square_bound))),
                all_finite(sizes) && std::isfinite(least) ? least : 0};

  const std::vector<int32_t> pivots = fetch(job_, pivots_, b);
  std::iota(lu.orders.begin(), lu.orders.begin() + b, 0);
  for (int64_t k = 0; k < b; ++k) std::swap(lu.orders[k], lu.orders[pivots[k]]);
  for (int32_t k = 0; k < b; ++k) lu.orders[b + lu.orders[k]] = k;
  return lu;
}

}  // namespace towline
