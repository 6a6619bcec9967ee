// a = L L^H, written once for every back end, for one matrix or many small ones.
#pragma once

#include "core/transfer/arrival.hpp"

namespace towline {

// For column-major matrices in the job's memory, or one that is `arriving` there. The lower half
// becomes L, and the rest is unspecified. Gives the pivots' real parts, matrix after matrix: one
// that is not positive, or is NaN, spoils those that follow.
std::vector<double> cholesky_in_place(Job& job, Stack a, Arrival* arriving = nullptr);
// The first columns of one, on a queue.
void cholesky_panel(Queue& queue, Stack a, Workspace workspace = {});

// The place of the first pivot that is not positive, or is NaN.
inline std::optional<int64_t> first_failure(std::span<const double> pivots) {
  const auto bad = std::ranges::find_if(pivots, [](double pivot) { return !(pivot > 0); });
  return bad == pivots.end() ? std::nullopt : std::optional<int64_t>(bad - pivots.begin());
}

}  // namespace towline
