#include "core/linalg/solve.hpp"

#include <utility>

#include "core/linalg/rcond_estimate.hpp"
#include "core/linalg/rough_factors.hpp"
#include "core/linalg/scaling.hpp"
#include "core/linalg/workspace.hpp"
#include "core/transfer/triangles.hpp"

namespace towline {

void solve_columns(Job& job, const System& system, Transpose op, Matrix x,
                   std::span<const ColumnSize> sizes, bool probed) {
  const System::Inverse inverse = system.inverse(job, x.columns);
  if (system.exponents.empty() && !strains_range(system.type, sizes)) return inverse(op, x);
  const int64_t given = x.columns - (probed ? 1 : 0);
  solve_in_range(job, inverse, system.exponents, system.norm, op, x.column_range(0, given));
  // The probe is in the norm's unit.
  solve_in_range(job, inverse, system.exponents, system.norm, op, x.column_range(given, x.columns),
                 system.unit);
}

RightHandSides::RightHandSides(Job& job, const Array& b, bool check, bool probed)
    : job_(job), columns_(b.count() > 0 ? b.matrix().columns : 0), probed_(probed) {
  if (b.shape[0] == 0) return;
  work_ = job.matrix(b.type, b.shape[0], columns_ + (probed ? 1 : 0));
  load(job, place_of(b), columns());
  if (check) sizes_ = measure(job, columns());
  require_finite(job, "b", sizes_, b.rank == 1 ? Measured::vector : Measured::columns);
}

bool RightHandSides::solve(const System& system, Transpose op, bool thorough) {
  Outcome& outcome = job_.outcome();
  outcome.method = system.method();
  if (probed_ && system.order == 0) outcome.rcond = 1;
  if (work_.view.empty()) return true;
  job_.hold(work_.block);
  const Matrix probe = work_.view.column_range(columns_, work_.view.columns);
  const double probe_norm = probed_ ? write_probe(job_, system, probe) : 0;
  if (!system.rough) {
    solve_columns(job_, system, op, work_.view, sizes_, probed_);
  } else if (strains_range(system.type, sizes_)) {
    outcome.explain("b is too near the end of the range to refine, so a was factored in full");
    return false;
  } else if (!refine(job_, system, op, work_.view, probed_)) {
    outcome.explain(text("refinement stalled after ", std::exchange(outcome.refinement_steps, 0),
                         " steps, so a was factored in full precision"));
    return false;
  }
  if (probed_) outcome.rcond = estimate_rcond(job_, system, probe, probe_norm, thorough);
  return true;
}

Factors factor_and_solve(Job& job, Source a, const FactorPlan& plan, RightHandSides& sides) {
  job.outcome().method = plan.cholesky ? "cholesky" : "lu";
  if (plan.symmetry) {
    const StoredMatrix whole = load_whole(job, a, plan.half, *plan.symmetry);
    a = {{whole.view, job.gpu()}, whole.block, true};
  }
  if (plan.mixed && !plan.cholesky && plan.slabs == nullptr && !a.view.empty()) {
    const auto serve = [&](std::optional<Factors> factors) {
      if (factors && !sides.solve(*factors, Transpose::none)) factors.reset();
      if (!factors) job.collect();
      return factors;
    };
    if (plan.symmetry && !plan.lasting) {
      const std::string reason = job.outcome().reason;
      if (auto factors = serve(factor_symmetric(job, a, plan))) return std::move(*factors);
      job.outcome().reason = reason;
      job.outcome().explain(
          "symmetric factors did not serve, so a was factored as a general matrix");
    }
    if (auto factors = serve(factor_mixed(job, a, plan))) return std::move(*factors);
  }
  Factors factors = factor_full(job, a, plan);
  sides.solve(factors, Transpose::none);
  return factors;
}

// Each column is solved for as any right-hand side would be, and so has as small a residual, but
// the zeros of the identity are skipped. The result lies by rows, so that putting its columns in
// order is a shuffle of the rows of its transpose.
Matrix explicit_inverse(Job& job, const Lu& lu, bool cholesky) {
  const Matrix& factors = lu.factors.view;
  const int64_t n = factors.rows;
  job.hold(lu.factors.block);
  job.hold(lu.orders);
  const Matrix z = job.matrix(factors.type, n, n).view;
  Queue& queue = job.queue();
  queue.set_identity(z);
  // Narrower bands skip more zeros, but cannot fill a GPU.
  const int64_t band = std::max<int64_t>(divide_up(n, 4), job.on_cpu() ? 64 : 2048);
  const Workspace workspace =
      workspace_for(job, z.type, job.device().triangle_workspace(z.type, n, n, false));
  for (int64_t top = 0; top < n; top += band) {
    const Triangular l{factors.block(top, top, n - top, n - top),
                       Half::lower,
                       Transpose::plain,
                       !cholesky,
                       false,
                       workspace};
    queue.solve_triangular(Side::right, l, z.block(top, top, std::min(band, n - top), n - top));
  }
  queue.solve_triangular(Side::right,
                         {factors, Half::upper, Transpose::plain, false, false, workspace}, z);
  if (!cholesky) RowShuffler(job, z.type, n, n).apply(z, lu.order(true));
  return z.transposed();
}

}  // namespace towline
