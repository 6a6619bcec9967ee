#include "core/frame/stored_factors.hpp"

#include "core/linalg/scaling.hpp"
#include "core/linalg/slabs.hpp"
#include "core/transfer/prefault.hpp"

namespace towline {

StoredFactors::StoredFactors(Job& job, const Source& a, FactorPlan plan) {
  plan.lasting = true;
  in_core_or_in_slabs(job, a, !plan.symmetry, [&](Job& own, DeviceState* slabs) {
    plan.slabs = slabs;
    // Only refining something shows whether factors in single precision are of any use.
    RightHandSides probe(own, a.view.type, a.view.rows, plan.check || plan.mixed);
    keep(own, factor_and_solve(own, a, plan, probe), plan.check);
  });
}

StoredFactors::StoredFactors(Job& job, Factors made, bool check) {
  RightHandSides(job, made.type, made.order, check).solve(made, Transpose::none);
  keep(job, std::move(made), check);
}

void StoredFactors::keep(Job& job, Factors made, bool check) {
  if (check) judge(job, made);
  job.finish();
  home_ = &job.state();
  rcond_ = job.outcome().rcond;
  factors_ = std::make_shared<const Factors>(std::move(made));
}

void StoredFactors::at_home(Job& job, FunctionRef<void(Job&)> body) const {
  job.outcome().method = current()->method();
  job.outcome().rcond = rcond_;
  if (&job.state() == home_) return body(job);
  Job own(job.task(), *home_);
  body(own);
  own.finish();
}

std::shared_ptr<const Factors> StoredFactors::current() const {
  const platform::ProcessLock lock;
  return factors_;
}

std::shared_ptr<const Factors> StoredFactors::in_full_precision(Job& job) {
  auto factors = current();
  if (!factors->rough) return factors;
  const StoredMatrix& a = factors->original;
  auto full = std::make_shared<const Factors>(factor_full(job, {{a.view, job.gpu()}, a.block}, {}));
  job.outcome().method = full->method();
  const platform::ProcessLock lock;
  factors_ = full;
  return full;
}

void StoredFactors::solve(Job& job, bool check, Transpose op, const Array& b, const Array& x,
                          const DenseResidual& residual) {
  auto factors = current();
  RightHandSides sides(job, b, check, false);
  while (!sides.solve(*factors, op)) factors = in_full_precision(job);
  deliver_solution(job, check, *factors, sides, x,
                   [&] { residual.judge(job, *factors, op, b, sides); });
}

void StoredFactors::solve_together(Job& job, bool check, Transpose op, const Piece& piece,
                                   const Array& b, const Array& x) {
  const auto factors = current();
  const Matrix first = piece[x].matrix();
  const int64_t k = first.columns;
  const int64_t most = job.task().room(256 << 20) / std::max<int64_t>(first.bytes(), 1);
  if (factors->rough || first.empty() || most < 2) {
    for (int64_t i = 0; i < piece.count(); job.collect(), ++i) {
      const Piece one = piece.member(i);
      one.attempt(job, [&] { solve(job, check, op, one[b], one[x]); });
    }
    return;
  }
  if (check) piece.attempt(job, [&] { judge(job, *factors); });
  for (int64_t begin = 0; begin < piece.count(); job.collect(), begin += most) {
    job.progress().report(0);
    const Piece part = piece.range(begin, std::min(begin + most, piece.count()));
    const Matrix columns = Matrix::column_major(job.allocate(part.count() * first.bytes()).get(),
                                                first.type, first.rows, k * part.count());
    const Array work =
        Array::of({columns.column_range(0, k), part.count(), first.bytes()}, job.gpu());
    transfer(job, part.all(b), work);
    const auto given = measure(job, columns.column_range(0, check ? columns.columns : 0));
    solve_columns(job, *factors, op, columns, given);
    const auto solved = measure(job, columns.column_range(0, std::ssize(given)));
    transfer(job, work, part.all(x));
    for (int64_t i = 0; check && i < part.count(); ++i) {
      part.member(i).attempt(job, [&] {
        const auto own = std::span(given).subspan(i * k, k);
        require_finite(job, "b", own, part[b].rank == 1 ? Measured::vector : Measured::columns);
        judge_solution(job, *factors, own, std::span(solved).subspan(i * k, k));
      });
    }
  }
}

void KeptFactors::use(Job& job, FunctionRef<void(Job&, StoredFactors&)> body) const {
  if (factors) return factors->at_home(job, [&](Job& own) { body(own, *factors); });
  fail(failure, "a could not be factored: ",
       failure == TOW_ERROR_SINGULAR                ? "it is singular"
       : failure == TOW_ERROR_NOT_POSITIVE_DEFINITE ? "it is not positive definite"
                                                    : "it or its factors are not finite");
}

int64_t KeptFactors::bytes() const {
  if (compressed) return compressed->current()->bytes();
  if (!factors) return 0;
  const auto own = factors->current();
  return own->lu.factors.view.bytes() + own->original.view.bytes();
}

void deliver_solution(Job& job, bool check, const System& system, const RightHandSides& sides,
                      const Array& x, FunctionRef<void()> also) {
  if (check) {
    judge(job, system);
    judge_solution(job, system, sides.sizes(), measure(job, sides.columns()));
    also();
  }
  job.progress().report(0.99);
  store_whole(job, sides.columns(), x);
}

void solve_directly(Job& job, bool check, const System& system, const Array& b, const Array& x) {
  RightHandSides sides(job, b, check, check);
  sides.solve(system, Transpose::none);
  deliver_solution(job, check, system, sides, x);
}

void deliver_inverse(Job& job, bool check, const Factors& factors, const Array& inverse) {
  if (factors.order == 0) return;
  if (check) judge(job, factors);
  Prefault pages(job, inverse);
  const Matrix result = explicit_inverse(job, factors.lu, factors.cholesky);
  rescale(job, result.transposed(), factors.exponents);
  const double least = smallest_normal_of(result.type) * static_cast<double>(result.rows);
  // These are its rows, which are the quicker to walk.
  for (const ColumnSize& size :
       measure(job, result.row_range(0, check ? result.rows : 0).transposed())) {
    if (size.first_not_finite >= 0) {
      fail(TOW_ERROR_OVERFLOW, "the inverse overflows (rcond is about ", job.outcome().rcond,
           "); a is nearly singular, or too small in size");
    }
    if (size.sum >= least) continue;
    job.outcome().warn(TOW_WARNING_INACCURATE,
                       "the inverse lost digits to underflow; scale a down");
  }
  job.finish();
  pages.finish();
  job.progress().report(0.95);
  store(job, result, inverse);
}

}  // namespace towline
