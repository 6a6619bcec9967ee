#include "core/ops/blocked_lu.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/backend/tuning.hpp"
#include "core/runtime/transfer.hpp"

namespace towline::ops {
namespace {

struct Columns {
  int64_t begin;
  int64_t end;
  int64_t width() const { return end - begin; }
};

// A queue, and the workspace of its products.
struct Worker {
  Queue& queue;
  Workspace workspace;
};

int64_t first_half(int64_t width, int64_t unit) { return round_up(divide_up(width, 2), unit); }

void solve_unit_lower(const Worker& on, Matrix l, Matrix b) {
  const int64_t n = l.rows;
  if (n <= Queue::widest_triangle) return on.queue.solve_unit_lower(l, b);
  const int64_t half = first_half(n, Queue::widest_triangle);
  solve_unit_lower(on, l.block(0, 0, half, half), b.row_range(0, half));
  on.queue.subtract_product(l.block(half, 0, n - half, half), b.row_range(0, half),
                            b.row_range(half, n), on.workspace);
  solve_unit_lower(on, l.block(half, half, n - half, n - half), b.row_range(half, n));
}

class Elimination {
 public:
  Elimination(Matrix a, Pivots pivots, int64_t inner) : a_(a), pivots_(pivots), inner_(inner) {}

  void factor_panel(const Worker& on, Columns panel) const {
    if (panel.width() <= inner_) {
      return on.queue.factor_panel(below(panel.begin, panel), pivots_of(panel));
    }
    const Columns left{panel.begin, panel.begin + first_half(panel.width(), inner_)};
    const Columns right{left.end, panel.end};
    factor_panel(on, left);
    update_columns(on, left, right);
    factor_panel(on, right);
    on.queue.swap_rows(below(right.begin, left), pivots_of(right));
  }

  void update_columns(const Worker& on, Columns panel, Columns target) const {
    solve_for_u(on, panel, target);
    subtract_product(on, panel, target);
  }

  void solve_for_u(const Worker& on, Columns panel, Columns target) const {
    if (target.width() <= 0) return;
    on.queue.swap_rows(below(panel.begin, target), pivots_of(panel));
    solve_unit_lower(on, beside(panel, panel), beside(panel, target));
  }

  void subtract_product(const Worker& on, Columns panel, Columns target) const {
    if (target.width() <= 0) return;
    on.queue.subtract_product(below(panel.end, panel), beside(panel, target),
                              below(panel.end, target), on.workspace);
  }

 private:
  Matrix beside(Columns panel, Columns columns) const {
    return a_.block(panel.begin, columns.begin, panel.width(), columns.width());
  }
  Matrix below(int64_t top, Columns columns) const {
    return a_.block(top, columns.begin, a_.rows - top, columns.width());
  }
  Pivots pivots_of(Columns panel) const { return pivots_.range(panel.begin, panel.end); }

  Matrix a_;
  Pivots pivots_;
  int64_t inner_;
};

// Keeps the host one panel ahead of the device, so that progress is real and cancelling is prompt.
class Pacer {
 public:
  explicit Pacer(Job& job) : job_(job) {}

  void panel_queued(double fraction) {
    if (!job_.call().progress.wanted()) return;
    Event& queued = job_.event();
    job_.queue().record(queued);
    if (previous_ != nullptr) previous_->wait();
    job_.call().progress.report(0.9 * std::exchange(fraction_, fraction));
    previous_ = &queued;
  }

 private:
  Job& job_;
  Event* previous_ = nullptr;
  double fraction_ = 0;
};

void order_after(Queue& later, Queue& earlier, Event& event) {
  earlier.record(event);
  later.wait(event);
}

// The columns of a trailing update whose product would outlast the next panel.
Columns beyond_overlap(const Blocking& blocking, int64_t rows, Columns trailing) {
  const int64_t most = blocking.most_overlapped;
  if (most == 0 || rows * (trailing.width() - blocking.panel) <= most)
    return {trailing.end, trailing.end};
  return {trailing.begin + round_up(most / rows, blocking.inner), trailing.end};
}

// Right-looking over the columns admitted so far; columns admitted later first catch up with the
// panels before them. The schedule depends on the sizes alone, so the bits do too.
// Each panel of L is left in the row order of its own step.
bool eliminate(Job& job, Matrix a, Pivots pivots, const Blocking& blocking, Workspace workspace,
               const ColumnSupply& supply) {
  const int64_t n = a.rows;
  const int64_t width = blocking.panel;
  const Elimination lu(a, pivots, blocking.inner);
  const int64_t lent = blocking.look_ahead ? workspace.bytes / 1024 / 3 * 1024 : workspace.bytes;
  const Worker ahead{job.queue(), workspace.part(0, lent)};
  Pacer pacer(job);
  int64_t admitted = 0;
  Columns postponed{0, 0};
  for (int64_t begin = 0; begin < n; begin += width) {
    const Columns panel{begin, std::min(begin + width, n)};
    if (admitted < panel.end) {
      // Wider groups make better products, and by then the upload is well ahead.
      const int64_t group = supply.gradual ? std::max(width, round_up(admitted / 2, width)) : n;
      const Columns fresh{admitted, n - admitted < group + width / 2 ? n : admitted + group};
      if (!supply.admit(fresh.begin, fresh.end)) return false;
      for (int64_t done = 0; done < begin; done += width) {
        lu.update_columns(ahead, {done, done + width}, fresh);
      }
      admitted = fresh.end;
    }
    lu.factor_panel(ahead, panel);
    if (blocking.look_ahead) {
      const Worker bulk{job.bulk_queue(), workspace.part(lent, workspace.bytes)};
      // Here, since it takes the host about as long as the first panel takes the device.
      if (blocking.confined) bulk.queue.confine();
      const Columns next{panel.end, std::min(panel.end + width, admitted)};
      order_after(ahead.queue, bulk.queue, job.event());
      lu.subtract_product({ahead.queue, workspace}, {begin - width, begin}, postponed);
      lu.update_columns(ahead, panel, next);
      order_after(bulk.queue, ahead.queue, job.event());
      postponed = beyond_overlap(blocking, n - panel.end, {next.end, admitted});
      lu.solve_for_u(bulk, panel, {next.end, admitted});
      lu.subtract_product(bulk, panel, {next.end, postponed.begin});
    } else {
      lu.update_columns(ahead, panel, {panel.end, admitted});
    }
    if (panel.end < n) pacer.panel_queued(static_cast<double>(panel.end) / static_cast<double>(n));
  }
  return true;
}

// Lists of n row numbers: P, its inverse, and then for each panel but the last, the order that all
// the later interchanges come to.
std::vector<int32_t> plan_orders(const std::vector<int32_t>& pivots, int64_t width) {
  const auto n = static_cast<int64_t>(pivots.size());
  std::vector<int32_t> orders((divide_up(n, width) + 1) * n);
  int32_t* const destination = orders.data() + n;
  std::iota(destination, destination + n, 0);
  for (int64_t k = n - 1; k >= 0; --k) {
    std::swap(destination[k], destination[pivots[k]]);
    if (k % width != 0) continue;
    int32_t* const order = orders.data() + (k == 0 ? 0 : k / width + 1) * n;
    for (int64_t row = k; row < n; ++row) order[destination[row]] = static_cast<int32_t>(row);
  }
  return orders;
}

Blocking choose_blocking(const Job& job, const Matrix& a, bool refined) {
  Blocking blocking = job.device().blocking(a.type, a.rows, refined);
  if (tuning.panel > 0) blocking.panel = tuning.panel;
  if (tuning.inner > 0) blocking.inner = tuning.inner;
  if (tuning.look_ahead != 0) blocking.look_ahead = tuning.look_ahead > 0;
  if (tuning.confined) blocking.confined = true;
  if (tuning.most_overlapped > 0) blocking.most_overlapped = tuning.most_overlapped;
  if (tuning.workspace != 0)
    blocking.workspace_bytes = int64_t{std::max(tuning.workspace, 0)} << 20;
  return blocking;
}

}  // namespace

std::optional<Lu> factor_in_place(Job& job, const StoredMatrix& a, bool refined,
                                  const ColumnSupply& supply) {
  const int64_t n = to_int(a.view.rows);
  const Blocking blocking = choose_blocking(job, a.view, refined);
  const int64_t panels = divide_up(n, blocking.panel);
  Lu lu{a, job.allocate((panels + 1) * n * int64_t{sizeof(int32_t)})};
  const Pivots pivots{job.allocate<int32_t>(n), 0, n};
  std::optional<RowShuffler> shuffler;
  if (panels > 1) {
    // A small matrix needs few launches, and a large one a buffer that is small beside it.
    const int64_t columns = std::min(blocking.panel, std::max<int64_t>(n / 16, 256));
    shuffler.emplace(job, a.view.type, n, columns);
  }

  Workspace workspace;
  try {
    if (blocking.workspace_bytes > 0) {
      workspace = {job.allocate(blocking.workspace_bytes).get(), blocking.workspace_bytes, refined};
    }
  } catch (const Error& error) {
    if (error.status() != TOW_ERROR_OUT_OF_MEMORY || refined) throw;
    lu.lean = true;
  }
  if (!eliminate(job, a.view, pivots, blocking, workspace, supply)) return std::nullopt;

  // One pass over L applies every later interchange, where a pass for each panel would scatter.
  const std::vector<int32_t> interchanges = fetch(job, pivots.rows, n);
  for (int64_t k = 0; k < n; ++k) lu.odd = lu.odd != (interchanges[k] != k);
  auto* const orders = reinterpret_cast<int32_t*>(lu.orders.get());
  send(job, plan_orders(interchanges, blocking.panel), orders);
  for (int64_t panel = 1; shuffler && panel < panels; ++panel) {
    const int64_t end = panel * blocking.panel;
    shuffler->apply(a.view.column_range(end - blocking.panel, end), orders + (panel + 1) * n, end);
  }
  return lu;
}

RowShuffler::RowShuffler(Job& job, Type type, int64_t rows, int64_t most_columns) : job_(job) {
  constexpr int64_t most_bytes = 16 << 20;  // small enough for an H100's cache
  const int64_t columns = std::min(most_columns, most_bytes / (rows * size_of(type)));
  buffer_ = StoredMatrix::allocate(job, type, rows, std::max<int64_t>(columns, 1));
}

void RowShuffler::apply(Matrix a, const int32_t* order, int64_t top) const {
  for (int64_t left = 0; left < a.columns; left += buffer_.view.columns) {
    const Matrix part = a.column_range(left, std::min(left + buffer_.view.columns, a.columns));
    const Matrix gathered = buffer_.view.block(0, 0, a.rows - top, part.columns);
    job_.queue().gather_rows(part, order + top, gathered);
    job_.queue().copy(gathered, part.row_range(top, a.rows));
  }
}

}  // namespace towline::ops
