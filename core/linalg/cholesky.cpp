#include "core/linalg/cholesky.hpp"

#include "core/backend/tuning.hpp"
#include "core/linalg/workspace.hpp"

namespace towline {
namespace {

// Columns [begin, end) lose what L's earlier columns contribute. So does the upper half of
// their diagonal block, where no one looks.
void update(Queue& queue, Stack a, int64_t begin, int64_t end, Workspace workspace) {
  const int64_t rows = a.first.rows - begin;
  queue.multiply({.a = a.block(begin, 0, rows, begin),
                  .b = a.block(begin, 0, end - begin, begin),
                  .c = a.block(begin, begin, rows, end - begin),
                  .transpose_b = Transpose::conjugate,
                  .alpha = -1,
                  .beta = 1,
                  .workspace = workspace});
}

}  // namespace

void cholesky_panel(Queue& queue, Stack a, Workspace workspace) {
  const int64_t width = a.first.columns;
  if (width <= Queue::widest_leaf) return queue.cholesky_leaves(a);
  const int64_t half = round_up(divide_up(width, 2), Queue::widest_leaf);
  cholesky_panel(queue, a.block(0, 0, a.first.rows, half), workspace);
  update(queue, a, half, width, workspace);
  cholesky_panel(queue, a.block(half, half, a.first.rows - half, width - half), workspace);
}

// Left-looking, so that a panel is not needed before its own step.
std::vector<double> cholesky_in_place(Job& job, Stack a, Arrival* arriving) {
  const int64_t n = a.first.rows;
  const auto wanted = [&](int64_t width) {
    return a.count > 1 ? 0 : job.device().product_workspace({a.first.type, n / 2, width, n / 2});
  };
  // A product with a workspace rewrites its operands, which a wider panel does less often.
  const int64_t usual = n > 12000 && wanted(2048) > 0 ? 2048 : n > 2048 ? 512 : 256;
  const int64_t width = tuning.panel > 0 ? tuning.panel : usual;
  const Workspace workspace = workspace_for(job, a.first.type, wanted(width));
  for (int64_t begin = 0; begin < n; begin += width) {
    const int64_t end = std::min(begin + width, n);
    if (arriving != nullptr) arriving->await(end);
    if (begin > 0) update(job.queue(), a, begin, end, workspace);
    cholesky_panel(job.queue(), a.block(begin, begin, n - begin, end - begin), workspace);
    if (end < n)
      job.keep_pace(job.queue(), 0.9 * static_cast<double>(begin) / static_cast<double>(n));
  }
  return fetch_reals(job, a.diagonals());
}

}  // namespace towline
