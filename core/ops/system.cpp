#include "core/ops/system.hpp"

#include <cmath>
#include <utility>

#include "core/ops/condition.hpp"
#include "core/ops/halves.hpp"
#include "core/ops/inverse.hpp"
#include "core/ops/refine.hpp"

namespace towline::ops {

void check_matrix(const Array& a) {
  if (!is_floating(a.type)) {
    fail(TOW_ERROR_TYPE, "a is ", name_of(a.type),
         ", but it must be real or complex floating point");
  }
  if (a.rank < 2 || a.shape[a.rank - 1] != a.shape[a.rank - 2]) {
    fail(TOW_ERROR_SHAPE, "a is ", a.describe_shape(), ", but it must be a square matrix");
  }
}

void check_output(const Array& output) {
  if (output.read_only) fail(TOW_ERROR_ARGUMENT, output.name, " is read-only");
  if (output.overlaps_itself()) {
    fail(TOW_ERROR_ARGUMENT, output.name,
         " has elements that share memory, so it cannot be written");
  }
}

void check_types(Type type, const Array& b, const Array& x) {
  for (const Array* const array : {&b, &x}) {
    if (array->type != type) {
      fail(TOW_ERROR_TYPE, array->name, " is ", name_of(array->type), ", but a is ", name_of(type));
    }
  }
  if (b.rank == 0) fail(TOW_ERROR_SHAPE, "b is a scalar, but it must be a vector or a matrix");
}

void check_right_hand_sides(Type type, int64_t order, const Array& b, const Array& x) {
  check_types(type, b, x);
  if (b.shape[0] != order) {
    fail(TOW_ERROR_SHAPE, "b has ", b.shape[0], " rows, but a is ", order, " x ", order);
  }
  if (!x.same_shape(b)) {
    fail(TOW_ERROR_SHAPE, "x is ", x.describe_shape(), ", but b is ", b.describe_shape());
  }
  check_output(x);
}

RightHandSides::RightHandSides(Job& job, Type type, int64_t order, const Array* b, bool probed)
    : job_(job), columns_(b != nullptr && order > 0 ? b->matrix().columns : 0), probed_(probed) {
  if (order == 0) return;
  work_ = StoredMatrix::allocate(job, type, order, columns_ + (probed ? 1 : 0));
  if (columns_ == 0) return;
  transfer(job, place_of(*b), {work_.view.column_range(0, columns_), job.gpu()});
  if (!job.call().check) return;
  given_ = measure();
  require_finite(job.call(), "b", given_, 0, b->rank == 1);
}

std::vector<ColumnSize> RightHandSides::measure() {
  job_.hold(work_.block);
  auto* const sizes = job_.allocate<ColumnSize>(columns_);
  job_.queue().measure_columns(work_.view.column_range(0, columns_), sizes);
  return fetch(job_, sizes, columns_);
}

bool RightHandSides::solve(const Factors& factors, Transpose transpose, bool thorough) {
  Outcome& outcome = job_.call().outcome;
  outcome.method = factors.method();
  if (probed_ && factors.order == 0) outcome.rcond = 1;
  if (work_.view.empty()) return true;
  for (const Block& block : {work_.block, factors.lu.factors.block, factors.lu.orders})
    job_.hold(block);
  if (factors.mixed) job_.hold(factors.mixed->original.block);

  const Matrix probe = work_.view.column_range(columns_, work_.view.columns);
  const double probe_norm = probed_ ? write_probe(job_, factors, probe) : 0;
  if (!factors.mixed) {
    Inverse(job_, factors, work_.view.columns).apply(transpose, work_.view);
  } else if (!refine(job_, factors, transpose, work_.view, probed_)) {
    outcome.explain(text("refinement stalled after ", std::exchange(outcome.refinement_steps, 0),
                         " steps, so a was factored in full precision"));
    return false;
  }
  if (probed_) outcome.rcond = estimate_rcond(job_, factors, probe, probe_norm, thorough);
  return true;
}

void RightHandSides::deliver(const Factors& factors, const Array& x, Extent inputs) {
  if (columns_ == 0) return;
  Call& call = job_.call();
  const std::vector<ColumnSize> solved = call.check ? measure() : std::vector<ColumnSize>{};
  const double least = smallest_normal_of(x.type) * static_cast<double>(factors.order);
  for (size_t k = 0; k < solved.size(); ++k) {
    const size_t column = k + call.index_base;
    if (solved[k].first_not_finite >= 0) {
      fail(TOW_ERROR_OVERFLOW, "column ", column, " of x overflows (rcond is about ",
           call.outcome.rcond, "); a is nearly singular, or b is too large for it");
    }
    if (given_[k].largest > 0 && std::min(solved[k].sum, solved[k].sum * factors.norm) < least) {
      call.outcome.warn(TOW_WARNING_INACCURATE,
                        text("column ", column, " of x lost digits to underflow; scale b up"));
    }
  }
  call.progress.report(0.99);
  write_solution(job_, work_.view.column_range(0, columns_), x, inputs);
}

void write_solution(Job& job, Matrix solution, const Array& x, Extent inputs) {
  Call& call = job.call();
  if (x.gpu == on_host && job.gpu() != on_host && x.extent().overlaps(inputs)) {
    // A download that failed half-way would otherwise take b with it.
    const StoredMatrix whole = allocate_on_host(call, x.type, solution.rows, solution.columns);
    transfer(job, {solution, job.gpu()}, {whole.view});
    job.finish();
    copy_on_host(whole.view, x.matrix());
  } else {
    call.input_spent = call.input_spent || x.extent().overlaps(inputs);
    transfer(job, {solution, job.gpu()}, place_of(x));
  }
}

Symmetry symmetry_of(const Call& call) {
  return call.assume_a == TOW_ASSUME_SYMMETRIC ? Symmetry::symmetric : Symmetry::hermitian;
}

Factors factor_and_solve(Job& job, Input input, bool mixed, bool own_copy, RightHandSides& sides) {
  Call& call = job.call();
  if (call.assume_a == TOW_ASSUME_POSITIVE_DEFINITE) {
    call.outcome.method = "cholesky";
    Factors factors = factor_positive_definite(job, input);
    sides.solve(factors, Transpose::none);
    return factors;
  }
  call.outcome.method = "lu";
  if (call.assume_a != TOW_ASSUME_GENERAL) {
    const StoredMatrix whole =
        load_whole(job, input.matrix, call.half(Half::upper), symmetry_of(call));
    input = {{whole.view, job.gpu()}, whole.block, true, input.slabs};
    own_copy = false;
  }
  if (mixed && is_double(input.matrix.view.type) && !input.matrix.view.empty()) {
    std::optional<Factors> factors = factor_mixed(job, input, own_copy);
    if (factors && sides.solve(*factors, Transpose::none)) return std::move(*factors);
    job.collect();
  }
  Factors factors = factor_full(job, input);
  sides.solve(factors, Transpose::none);
  return factors;
}

void judge(Call& call, const Factors& factors) {
  if (!call.check || factors.order == 0) return;
  // The residual is near growth times eps / 2, and the promise is 30 sqrt(n) eps.
  const auto n = static_cast<double>(factors.order);
  const double most_growth = 10 * std::sqrt(n);
  if (factors.growth > most_growth) {
    call.outcome.warn(TOW_WARNING_INACCURATE,
                      text("elimination made a's entries grow by a factor of ", factors.growth,
                           ", so x may have a large residual"));
  }
  // The factors are those of a matrix near a. With a singular a and random entries, their rcond is
  // up to growth times eps / 30, which passes eps at orders in the tens of thousands.
  const double rounding = std::clamp(factors.growth / 4, 1.0, most_growth);
  if (call.outcome.rcond < rounding * epsilon_of(factors.type)) {
    call.outcome.warn(TOW_WARNING_ILL_CONDITIONED,
                      text("a is ill-conditioned: rcond is about ", call.outcome.rcond,
                           ", so x may have no correct digits"));
  }
  // A subnormal pivot has no reciprocal, and OpenBLAS then leaves its column undivided.
  if (factors.subnormal_pivot || factors.norm < n * smallest_normal_of(factors.type)) {
    call.outcome.warn(TOW_WARNING_INACCURATE, "a's factors lost digits to underflow; scale a up");
  }
}

bool is_worth_a_gpu(int64_t order, int64_t right_hand_sides) {
  constexpr double one_solve = 512;  // the order at which a GPU overtakes the CPU
  constexpr int64_t smallest = 128;  // below it, moving a column costs more than solving it
  const auto n = static_cast<double>(order);
  return order >= smallest &&
         n * n * (n + 3 * static_cast<double>(right_hand_sides - 1)) >= std::pow(one_solve, 3);
}

}  // namespace towline::ops
