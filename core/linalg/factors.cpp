#include "core/linalg/factors.hpp"

#include "core/base/scalar.hpp"
#include "core/linalg/cholesky.hpp"
#include "core/linalg/equilibration.hpp"
#include "core/linalg/rcond_estimate.hpp"
#include "core/linalg/slabs.hpp"
#include "core/linalg/tiled_product.hpp"
#include "core/linalg/workspace.hpp"
#include "core/transfer/triangles.hpp"

namespace towline {
namespace {

using Number = std::complex<double>;

// For L in the lower half, which this mirrors into the upper.
void examine_cholesky(Job& job, Factors& factors, bool check) {
  const Matrix& l = factors.lu.factors.view;
  job.queue().complete(l, Half::lower, Symmetry::hermitian);
  for (const double root : fetch_reals(job, alone(l).diagonals())) {
    // After the check for NaN, one can only come from overflow in an indefinite matrix.
    if (root <= 0 || (check && std::isnan(root))) {
      fail_not_positive_definite(job, "a", std::ssize(factors.pivots) / 2);
    }
    factors.pivots.insert(factors.pivots.end(), 2, root);
    factors.underflowed |= root * root < smallest_normal_of(factors.type);
  }
}

// `columns` are the factors' measures, if those have been taken.
void read_pivots(Job& job, Factors& factors, std::vector<FactorColumn> columns) {
  if (columns.empty()) columns = factors.measure_columns(job);
  factors.pivots.clear();
  factors.pivots.reserve(factors.order);
  for (const FactorColumn& column : columns) {
    const auto pivot = factors.pivots.emplace_back(column.pivot_re, column.pivot_im);
    factors.growth = std::max(factors.growth, column.update / factors.norm);
    factors.underflowed |= largest_part(pivot) < smallest_normal_of(factors.type);
  }
}

// Without a norm the growth cannot be told, and the rest of the factors need not be read.
std::vector<FactorColumn> pivots_alone(const Numbers& pivots) {
  std::vector<FactorColumn> columns;
  for (const Number pivot : pivots) columns.push_back({pivot.real(), pivot.imag(), 0, 0});
  return columns;
}

void examine(Job& job, Factors& factors, bool check) {
  if (factors.cholesky) return examine_cholesky(job, factors, check);
  for (int64_t j = 0; j < factors.order; ++j) {
    if (factors.pivots[j] == 0.0) fail_singular(job, j);
    // Dividing by a complex pivot overflows once the sum of its parts does, at 4 / smallest.
    if (check && !(magnitude(factors.pivots[j]) * smallest_normal_of(factors.type) < 4)) {
      fail_factors_overflow(job, j);
    }
  }
}

// Factors a as it stands. `known` are its columns' sizes, if those have been taken.
Factors eliminate(Job& job, const Source& a, const FactorPlan& plan,
                  std::span<const ColumnSize> known = {}) {
  Factors factors(a.view, plan);
  job.outcome().method = factors.method();
  const auto see = [&](std::span<const ColumnSize> sizes, int64_t first) {
    factors.inspect(job, plan, sizes, first);
  };
  if (!known.empty()) see(known, 0);
  std::vector<FactorColumn> columns;
  if (plan.slabs != nullptr) {
    factors.lu = factor_in_slabs(job, *plan.slabs, a, plan.cholesky, see, columns);
  } else if (plan.cholesky) {
    factors.lu.factors = {a.view, a.block};
    if (known.empty()) see(measure(job, a.view), 0);
    cholesky_in_place(job, alone(a.view));
  } else {
    Arrival arrival(job, a,
                    Arrival::part_to_copy(job, a, a.expendable && a.view.is_column_major()));
    factors.lu = factor_on_arrival(job, arrival, [&](int64_t begin, int64_t end) {
      if (known.empty()) see(measure(job, arrival.matrix().view.column_range(begin, end)), begin);
    });
  }
  if (!plan.cholesky) read_pivots(job, factors, std::move(columns));
  return factors;
}

bool may_be_overwritten(const Job& job, const Source& a) {
  return a.expendable && a.is_within_reach(job);
}

Factors eliminate_scaled(Job& job, const Source& a, FactorPlan plan, const Profile& profile,
                         const Exponents& exponents) {
  job.collect();
  job.outcome().explain("a was scaled by powers of two, to stay in range");
  plan.check = false;  // the profile has seen every entry
  const Source::Compute blocks = rescaled(a, exponents);
  const bool in_place = may_be_overwritten(job, a);
  if (in_place) rescale(job, a.view, exponents);
  Factors factors =
      eliminate(job, in_place ? a : Source(a.view.type, a.view.rows, a.view.rows, blocks), plan);
  factors.exponents = exponents;
  factors.norm = profile.norm();
  factors.unit = profile.unit();
  return factors;
}

// The pivots show afterwards whether the range was enough, at no cost where it was.
Factors eliminate_in_range(Job& job, const Source& a, const FactorPlan& plan) {
  const std::string reason = job.outcome().reason;
  Factors factors = eliminate(job, a, plan);
  if (!strains_range(factors.type, factors.norm, factors.pivots)) return factors;
  const Profile profile(job, a);
  const Exponents exponents = profile.for_solving();
  if (exponents.empty()) return factors;
  factors.lu = {};
  job.outcome().reason = reason;
  return eliminate_scaled(job, a, plan, profile, exponents);
}

// There is no second try for a matrix that holds its own factors, so its diagonal must tell before.
Factors eliminate_once(Job& job, const Source& a, const FactorPlan& plan) {
  const Numbers diagonal = fetch_numbers(job, alone(a.view).diagonals());
  // One that needs slabs is too large to read twice for this.
  const auto sizes = measure(job, a.view.column_range(0, plan.slabs != nullptr ? 1 : a.view.rows));
  if (all_finite(sizes) && strains_range(a.view.type, one_norm(sizes), diagonal)) {
    const Profile profile(job, a);
    const Exponents exponents = !plan.cholesky     ? profile.for_solving()
                                : profile.finite() ? for_cholesky(a.view.type, diagonal)
                                                   : Exponents{};
    if (!exponents.empty()) return eliminate_scaled(job, a, plan, profile, exponents);
  }
  return eliminate(job, a, plan, std::span(sizes).first(plan.slabs != nullptr ? 0 : sizes.size()));
}

// One power for all of U, which leaves L as it is. Returns the pivots as they then are.
Numbers scale_imported(Job& job, Factors& factors) {
  const Matrix& lu = factors.lu.factors.view;
  Numbers pivots = fetch_numbers(job, alone(lu).diagonals());
  const double largest = largest_part(std::ranges::max(pivots, {}, largest_part<Number>));
  if (largest == 0 || is_moderate(lu.type, largest)) return pivots;
  if (!factors.lu.factors.block) factors.lu.factors = load(job, Placed{lu, job.gpu()});
  const Matrix u = load_whole(job, Placed{lu, job.gpu()}, Half::upper, Symmetry::triangular).view;
  const int exponent = exponent_of(largest_entry(measure(job, u)));
  factors.unit = exponent > 0 ? std::max(exponent - moderate_exponent(lu.type), 0) : exponent;
  factors.exponents = {std::vector(lu.rows, 0), std::vector(lu.rows, -factors.unit)};
  factors.underflowed = std::ranges::any_of(
      pivots, [&](Number pivot) { return largest_part(pivot) < smallest_normal_of(lu.type); });
  rescale(job, lu, [&](int64_t i, int64_t j) { return i <= j ? -factors.unit : 0; });
  return fetch_numbers(job, alone(lu).diagonals());
}

}  // namespace

Factors::Factors(const Matrix& a, const FactorPlan& plan)
    : cholesky(plan.cholesky), slabs(plan.slabs) {
  type = a.type;
  order = a.rows;
}

void Factors::inspect(const Job& job, const FactorPlan& plan, std::span<const ColumnSize> sizes,
                      int64_t first) {
  if (plan.check) require_finite(job, "a", sizes, plan.measured(), first);
  const double largest = one_norm(sizes);
  if (!(largest <= norm)) norm = largest;
}

std::vector<FactorColumn> Factors::measure_columns(Job& job) const {
  auto* const on_device = job.allocate<FactorColumn>(order);
  job.queue().measure_factors(lu.factors.view, on_device);
  return fetch(job, on_device, order);
}

const char* Factors::method() const {
  if (cholesky) return slabs != nullptr ? "slab cholesky" : "cholesky";
  if (symmetric) return "mixed ldl";
  return slabs != nullptr ? "slab lu" : rough ? "mixed lu" : "lu";
}

System::Inverse Factors::inverse(Job& job, int64_t most_columns) const {
  for (const Block& block : {lu.factors.block, lu.orders, original.block}) job.hold(block);
  const RowShuffler shuffler(job, inverse_type(), order, most_columns);
  const Workspace workspace = workspace_for(
      job, inverse_type(),
      job.device().triangle_workspace(inverse_type(), order, most_columns, rough.has_value()));
  return [this, &job, shuffler, workspace](Transpose op, Matrix x) {
    const auto solve = [&](Half first, Transpose on_first, Half second, Transpose on_second) {
      std::array steps{Triangular::of(lu.factors.view, first, on_first),
                       Triangular::of(lu.factors.view, second, on_second)};
      if (slabs != nullptr && solve_in_slabs(job, *slabs, steps, x)) return;
      for (Triangular& step : steps) {
        step.rough = rough.has_value();
        step.workspace = workspace;
        job.queue().solve_triangular(Side::left, step, x);
      }
    };
    if (cholesky) {
      // A Hermitian matrix is its own adjoint, and its transpose is its conjugate.
      if (op == Transpose::plain) job.queue().conjugate(x);
      solve(Half::upper, Transpose::conjugate, Half::upper, Transpose::none);
      if (op == Transpose::plain) job.queue().conjugate(x);
      return;
    }
    const bool plain = op == Transpose::none;
    if (plain || symmetric) shuffler.apply(x, lu.order(false));
    plain ? solve(Half::lower, op, Half::upper, op) : solve(Half::upper, op, Half::lower, op);
    if (!plain || symmetric) shuffler.apply(x, lu.order(true));
  };
}

void Factors::multiply(Job& job, Transpose op, Matrix x, Matrix y, Matrix bound) const {
  job.queue().multiply_with_bound(original.view, op, x, y, bound);
}

bool Factors::multiply_plainly(Job& job, Transpose op, Matrix x, Matrix y) const {
  const Matrix& a = original.view;
  const std::optional<BlasForm> form =
      BlasForm::of(op == Transpose::none ? a : a.transposed(), op == Transpose::conjugate);
  if (!form || a.type != x.type || x.columns <= job.device().traits().columns_in_pass) return false;
  job.queue().multiply({alone(form->stored), alone(x), alone(y), form->transpose});
  return true;
}

// The order of the rows does not matter.
double Factors::estimated_norm(Job& job, int steps) const {
  return estimate_norm(job, type, order, steps, [&](Transpose op, Matrix x) {
    const Triangular l{lu.factors.view, Half::lower, op, !cholesky};
    const Triangular u{lu.factors.view, Half::upper, op};
    job.queue().multiply_column(op == Transpose::none ? u : l, x);
    job.queue().multiply_column(op == Transpose::none ? l : u, x);
  });
}

// With R and C for the exponents, P R a C = L U. So P a = (S^-1 L S) (S^-1 U C^-1), where S is R
// in the order of the pivots.
Matrix Factors::unscaled(Job& job) const {
  job.hold(lu.factors.block);
  if (exponents.empty()) return lu.factors.view;
  const Matrix copy = load(job, Placed{lu.factors.view, job.gpu()}).view;
  std::vector<int> rows = exponents.rows;
  for (size_t k = 0; k < lu.pivots.size(); ++k) std::swap(rows[k], rows[lu.pivots[k]]);
  rescale(job, copy, [&](int64_t i, int64_t j) {
    if (cholesky) return -rows[std::max(i, j)];
    return (i > j ? rows[j] : -exponents.columns[j]) - rows[i];
  });
  require_finite_factors(job, copy);
  return copy;
}

Factors factor_full(Job& job, const Source& a, const FactorPlan& plan) {
  if (a.view.empty()) return {a.view, plan};
  Factors factors =
      (may_be_overwritten(job, a) ? eliminate_once : eliminate_in_range)(job, a, plan);
  examine(job, factors, plan.check);
  job.collect();
  return factors;
}

Factors import_factors(Job& job, const Source& given, std::vector<int32_t> interchanges,
                       const FactorPlan& plan) {
  Factors factors(given.view, plan);
  if (given.view.empty()) return factors;
  const bool borrowed = !plan.lasting && given.is_within_reach(job) && given.view.is_column_major();
  factors.lu = plan.cholesky
                   ? Lu{load_whole(job, given, plan.half, Symmetry::hermitian), {}}
                   : adopt_factors(job, borrowed ? StoredMatrix{given.view, {}} : load(job, given),
                                   std::move(interchanges));
  const Numbers pivots = plan.cholesky ? Numbers{} : scale_imported(job, factors);
  factors.norm = plan.check ? factors.estimated_norm(job, plan.lasting ? 2 : 1) : NAN;
  if (std::isinf(factors.norm))
    require_finite(job, "factors", measure(job, factors.lu.factors.view), plan.measured());
  if (!plan.cholesky)
    read_pivots(job, factors, plan.check ? factors.measure_columns(job) : pivots_alone(pivots));
  examine(job, factors, plan.check);
  job.collect();
  return factors;
}

}  // namespace towline
