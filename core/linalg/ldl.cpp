#include "core/linalg/ldl.hpp"

namespace towline {
namespace {

class SymmetricElimination : public Elimination {
 public:
  SymmetricElimination(Matrix a, Symmetry symmetry, int32_t* order, const Blocking& blocking)
      : Elimination(a), n_(a.rows), symmetry_(symmetry), order_(order), blocking_(blocking) {}

  void factor_panel(const Worker& on, Columns panel) const override {
    if (panel.width() <= Queue::widest_leaf) {
      return on.queue.symmetric_leaf(below(panel.begin, {panel.begin, n_}), symmetry_,
                                     order_ + panel.begin);
    }
    const int64_t width = panel.width() <= blocking_.inner
                              ? Queue::widest_leaf
                              : first_half(panel.width(), blocking_.inner);
    const Columns left{panel.begin, panel.begin + width};
    const Columns right{left.end, panel.end};
    factor_panel(on, left);
    subtract_product(on, left, right);
    factor_panel(on, right);
  }

  // The leaves have written it.
  void solve_for_u(const Worker& /*on*/, Columns /*panel*/, Columns /*target*/) const override {}

  // In strips that start at the diagonal.
  void subtract_product(const Worker& on, Columns panel, Columns target) const override {
    const int64_t width = std::max<int64_t>(blocking_.panel, 1024);
    for (int64_t begin = target.begin; begin < target.end; begin += width) {
      const Columns strip{begin, std::min(begin + width, target.end)};
      on.queue.multiply(Product::update(below(begin, panel), beside(panel, strip),
                                        below(begin, strip), on.workspace));
    }
  }

 private:
  int64_t n_;
  Symmetry symmetry_;
  int32_t* order_;
  Blocking blocking_;
};

}  // namespace

Lu factor_symmetric_in_place(Job& job, const StoredMatrix& a, Symmetry symmetry) {
  // Half-precision parts still hold 22 bits of an entry near 1. One above this overflows them.
  constexpr float largest_multiplier = 0x1p11F;
  const int64_t n = to_int(a.view.rows);
  Blocking blocking = choose_blocking(job, a.view, true);
  // A leaf needs no cluster, and so finds room beside any product.
  blocking.confined = false;
  blocking.most_overlapped = 0;
  blocking.panel = round_up(blocking.panel, Queue::widest_leaf);
  blocking.inner = round_up(blocking.inner, Queue::widest_leaf);
  Lu lu{a, job.allocate(2 * n * int64_t{sizeof(int32_t)})};
  auto* const in_leaves = job.allocate<int32_t>(n);
  Workspace workspace{nullptr, blocking.workspace_bytes, true, largest_multiplier};
  if (workspace.bytes > 0) workspace.data = job.allocate(workspace.bytes).get();
  SymmetricElimination(a.view, symmetry, in_leaves, blocking).run(job, blocking, workspace);
  job.queue().order_by_leaves(a.view, in_leaves, reinterpret_cast<int32_t*>(lu.orders.get()));
  return lu;
}

}  // namespace towline
