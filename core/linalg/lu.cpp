#include "core/linalg/lu.hpp"

#include <cstring>
#include <numeric>

#include "core/base/scalar.hpp"
#include "core/linalg/faults.hpp"
#include "core/linalg/workspace.hpp"
#include "core/transfer/triangles.hpp"

namespace towline {
namespace {

void solve_unit_lower(const Elimination::Worker& on, Matrix l, Matrix b) {
  const int64_t n = l.rows;
  if (n <= Queue::widest_triangle)
    return on.queue.solve_triangular(Side::left, Triangular::of(l, Half::lower), b);
  const int64_t half = first_half(n, Queue::widest_triangle);
  solve_unit_lower(on, l.block(0, 0, half, half), b.row_range(0, half));
  on.queue.multiply(Product::update(l.block(half, 0, n - half, half), b.row_range(0, half),
                                    b.row_range(half, n), on.workspace));
  solve_unit_lower(on, l.block(half, half, n - half, n - half), b.row_range(half, n));
}

// Each panel of L is left in the row order of its own step.
class PivotedElimination : public Elimination {
 public:
  PivotedElimination(Matrix a, Pivots pivots, int64_t inner)
      : Elimination(a), pivots_(pivots), inner_(inner) {}

  void factor_panel(const Worker& on, Columns panel) const override {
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

  void solve_for_u(const Worker& on, Columns panel, Columns target) const override {
    if (target.width() <= 0) return;
    on.queue.swap_rows(below(panel.begin, target), pivots_of(panel));
    solve_unit_lower(on, beside(panel, panel), beside(panel, target));
  }

  void subtract_product(const Worker& on, Columns panel, Columns target) const override {
    if (target.width() <= 0) return;
    on.queue.multiply(Product::update(below(panel.end, panel), beside(panel, target),
                                      below(panel.end, target), on.workspace));
  }

 private:
  Pivots pivots_of(Columns panel) const { return pivots_.range(panel.begin, panel.end); }

  Pivots pivots_;
  int64_t inner_;
};

// Lists of m row numbers: P, its inverse, and then for each panel but the last, the order that all
// the later interchanges come to.
std::vector<int32_t> plan_orders(const std::vector<int32_t>& pivots, int64_t m, int64_t width) {
  const auto n = static_cast<int64_t>(pivots.size());
  std::vector<int32_t> orders((divide_up(n, width) + 1) * m);
  int32_t* const destination = orders.data() + m;
  std::iota(destination, destination + m, 0);
  for (int64_t k = n - 1; k >= 0; --k) {
    std::swap(destination[k], destination[pivots[k]]);
    if (k % width != 0) continue;
    int32_t* const order = orders.data() + (k == 0 ? 0 : k / width + 1) * m;
    for (int64_t row = k; row < m; ++row) order[destination[row]] = static_cast<int32_t>(row);
  }
  return orders;
}

// Gives `lu` its interchanges, and on the device the orders that they come to.
void record_pivots(Job& job, Lu& lu, std::vector<int32_t> pivots, int64_t width) {
  lu.pivots = std::move(pivots);
  send(job, plan_orders(lu.pivots, lu.factors.view.rows, width),
       reinterpret_cast<int32_t*>(lu.orders.get()));
}

}  // namespace

void factor_panel(Queue& queue, Matrix a, Pivots pivots, int64_t inner, Workspace workspace) {
  PivotedElimination(a, pivots, inner).factor_panel({queue, workspace}, {0, a.columns});
}

std::optional<Lu> factor_in_place(Job& job, const StoredMatrix& a, bool refined,
                                  const ColumnSupply& supply) {
  const int64_t m = to_int(a.view.rows);
  const int64_t n = a.view.columns;
  const Blocking blocking = choose_blocking(job, a.view, refined);
  const int64_t panels = divide_up(n, blocking.panel);
  Lu lu{a, job.allocate((panels + 1) * m * int64_t{sizeof(int32_t)})};
  const Pivots pivots{job.allocate<int32_t>(n), 0, n};
  std::optional<RowShuffler> shuffler;
  if (panels > 1) {
    // A small matrix needs few launches, and a large one a buffer that is small beside it.
    const int64_t columns = std::min(blocking.panel, std::max<int64_t>(n / 16, 256));
    shuffler.emplace(job, a.view.type, m, columns);
  }

  Workspace workspace{.refined = refined};
  try {
    if (depends_on_workspace(job, a.view.type)) {
      workspace = workspace_for(job, a.view.type, blocking.workspace_bytes);
    } else if (blocking.workspace_bytes > 0) {
      workspace = {job.allocate(blocking.workspace_bytes).get(), blocking.workspace_bytes, refined};
    }
  } catch (const Error& error) {
    if (error.status() != TOW_ERROR_OUT_OF_MEMORY) throw;
    job.outcome().lean = true;
  }
  if (!PivotedElimination(a.view, pivots, blocking.inner).run(job, blocking, workspace, supply))
    return std::nullopt;

  // One pass over L applies every later interchange, where a pass for each panel would scatter.
  record_pivots(job, lu, fetch(job, pivots.rows, n), blocking.panel);
  const int32_t* const orders = lu.order(false);
  for (int64_t panel = 1; shuffler && panel < panels; ++panel) {
    const int64_t end = panel * blocking.panel;
    shuffler->apply(a.view.column_range(end - blocking.panel, end), orders + (panel + 1) * m, end);
  }
  return lu;
}

Lu factor_on_arrival(Job& job, Arrival& a, FunctionRef<void(int64_t, int64_t)> inspect) {
  const Matrix whole = a.matrix().view;
  if (whole.empty()) return {a.matrix(), {}};
  const auto admit = [&](int64_t begin, int64_t end) {
    a.await(end);
    inspect(begin, end);
    job.before_writing(whole.extent());
    return true;
  };
  const Matrix left = whole.column_range(0, std::min(whole.rows, whole.columns));
  const Matrix right = whole.column_range(left.columns, whole.columns);
  Lu lu = factor_in_place(job, {left, {}}, false, {a.gradual(), std::cref(admit)}).value();
  lu.factors = a.matrix();
  if (right.empty()) return lu;
  admit(left.columns, whole.columns);
  RowShuffler(job, whole.type, whole.rows, right.columns).apply(right, lu.order(false));
  job.queue().solve_triangular(Side::left, Triangular::of(left, Half::lower), right);
  return lu;
}

Lu adopt_factors(Job& job, const StoredMatrix& factors, std::vector<int32_t> pivots) {
  const int64_t n = factors.view.rows;
  Lu lu{factors, job.allocate(2 * n * int64_t{sizeof(int32_t)})};
  record_pivots(job, lu, std::move(pivots), n);
  return lu;
}

FactoredStack::FactoredStack(Job& job, const Array& a)
    : lu(pack(job, a, Half::lower, UpperHalf::copied)),
      job_(job),
      a_(a),
      group_(std::min(divide_up(2048, lu.first.rows * lu.first.rows), lu.count)),
      groups_(lu.count / group_) {
  const int64_t n = lu.first.rows;
  // The sizes and the interchanges come back in one transfer.
  const auto size_words = static_cast<int64_t>(std::span(groups_).size_bytes() / sizeof(int32_t));
  auto* const words = job.allocate<int32_t>(size_words + n * lu.count);
  // Each group runs on into the next, so that the last takes in the members that are left over.
  const Matrix groups =
      Matrix::column_major(lu.first.data, a.type, n * n * (group_ + lu.count % group_),
                           std::ssize(groups_), n * n * group_);
  job.queue().measure_columns(groups, reinterpret_cast<ColumnSize*>(words));
  job.queue().factor_each(lu, words + size_words);
  interchanges = fetch(job, words, size_words + n * lu.count);
  std::memcpy(groups_.data(), interchanges.data(), std::span(groups_).size_bytes());
  interchanges.erase(interchanges.begin(), interchanges.begin() + size_words);
  pivots = fetch_numbers(job, lu.diagonals());
}

const ColumnSize& FactoredStack::size_of_member(int64_t member) {
  if (members_.empty()) {
    const Matrix first = pack(job_, a_, Half::lower, UpperHalf::copied).first;
    members_ = measure(
        job_, Matrix::column_major(first.data, first.type, first.rows * first.rows, lu.count));
  }
  return members_[member];
}

std::optional<std::complex<double>> FactoredStack::first_extreme(int64_t member) const {
  const double least = std::sqrt(smallest_normal_of(lu.first.type));
  for (const std::complex<double>& pivot : pivots_of(member)) {
    if (!(magnitude(pivot) > 2 * least && magnitude(pivot) * least < 1)) return pivot;
  }
  return std::nullopt;
}

RowShuffler::RowShuffler(Job& job, Type type, int64_t rows, int64_t most_columns) : job_(job) {
  constexpr int64_t most_bytes = 16 << 20;  // small enough for an H100's cache
  const int64_t columns = std::min(most_columns, most_bytes / (rows * size_of(type)));
  buffer_ = job.matrix(type, rows, std::max<int64_t>(columns, 1));
}

void RowShuffler::apply(Matrix a, const int32_t* order, int64_t top) const {
  if (job_.queue().shuffle_rows(a, order, top)) return;
  for (int64_t left = 0; left < a.columns; left += buffer_.view.columns) {
    const Matrix part = a.column_range(left, std::min(left + buffer_.view.columns, a.columns));
    const Matrix gathered = buffer_.view.block(0, 0, a.rows - top, part.columns);
    job_.queue().gather_rows(part, order + top, gathered);
    job_.queue().copy(gathered, part.row_range(top, a.rows));
  }
}

}  // namespace towline
