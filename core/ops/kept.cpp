#include "core/ops/kept.hpp"

#include <cmath>

#include "core/ops/condition.hpp"
#include "core/ops/halves.hpp"
#include "core/ops/inv.hpp"
#include "core/ops/lu_factor.hpp"
#include "core/ops/slab_lu.hpp"
#include "core/ops/system.hpp"

namespace towline::ops {

Kept::Kept(Job& job, const Array& a) {
  Call& call = job.call();
  // Borrowed factors outlive the call, so the gaps of a strided matrix must not be in question.
  const bool expendable = call.overwrite_a && !a.read_only && !a.overlaps_itself() &&
                          a.extent().bytes() == a.matrix().bytes();
  const bool mixed = call.precision == TOW_PRECISION_MIXED && is_double(a.type);
  in_core_or_in_slabs(job, {place_of(a), {}, expendable}, [&](Job& own, const Input& input) {
    // Only refining something shows whether factors in single precision are of any use.
    RightHandSides probe(own, a.type, a.shape[0], nullptr, call.check || mixed);
    Factors factors = factor_and_solve(own, input, mixed, true, probe);
    judge(call, factors);
    own.finish();
    station_ = &own.station();
    factors_ = std::make_shared<const Factors>(std::move(factors));
  });
  rcond_ = call.outcome.rcond;
}

Kept::Kept(Job& job, const Array& factors, const std::optional<Array>& pivots)
    : station_(&job.station()) {
  Call& call = job.call();
  call.outcome.method = pivots ? "lu" : "cholesky";
  Factors copy = import_factors(job, place_of(factors),
                                pivots ? std::optional(load_pivots(job, *pivots)) : std::nullopt);
  RightHandSides(job, copy.type, copy.order, nullptr, call.check).solve(copy, Transpose::none);
  judge(call, copy);
  job.finish();
  rcond_ = call.outcome.rcond;
  factors_ = std::make_shared<const Factors>(std::move(copy));
}

std::shared_ptr<const Factors> Kept::factors() const {
  const platform::ProcessLock lock;
  return factors_;
}

void Kept::describe(Call& call) const {
  call.outcome.method = factors()->method();
  call.outcome.rcond = rcond_;
}

std::shared_ptr<const Factors> Kept::in_full_precision(Job& job) {
  auto current = factors();
  if (!current->mixed) return current;
  const StoredMatrix& a = current->mixed->original;
  auto full =
      std::make_shared<const Factors>(factor_full(job, {{a.view, job.gpu()}, a.block, false}));
  const platform::ProcessLock lock;
  factors_ = full;
  return full;
}

void Kept::solve(Job& job, Transpose transpose, const Array& b, const Array& x) {
  auto current = factors();
  describe(job.call());
  RightHandSides sides(job, current->type, current->order, &b, false);
  while (!sides.solve(*current, transpose)) current = in_full_precision(job);
  judge(job.call(), *current);
  sides.deliver(*current, x, b.extent());
}

double Kept::rcond(Job& job) {
  auto current = factors();
  if (std::isnan(current->norm) && !current->mixed) {
    auto measured = std::make_shared<Factors>(*current);
    measured->norm = estimate_norm(job, *measured);
    current = std::move(measured);
  }
  RightHandSides probe(job, current->type, current->order, nullptr, true);
  while (!probe.solve(*current, Transpose::none, true)) current = in_full_precision(job);
  return job.call().outcome.rcond;
}

Determinant Kept::determinant(Job& job) {
  // A determinant cannot be refined.
  const auto full = in_full_precision(job);
  describe(job.call());
  std::vector<std::complex<double>> pivots;
  for (const FactorColumn& column : full->columns) {
    pivots.insert(pivots.end(), full->cholesky ? 2 : 1, {column.pivot_re, column.pivot_im});
  }
  return {full->type, pivots, full->lu.odd};
}

void Kept::invert(Job& job, const Array& inverse) {
  const auto full = in_full_precision(job);
  describe(job.call());
  judge(job.call(), *full);
  deliver_inverse(job, *full, inverse);
}

void Kept::write(Job& job, const Array& factors, const std::optional<Array>& pivots, Half half) {
  const auto full = in_full_precision(job);
  describe(job.call());
  if (full->order == 0) return;
  job.hold(full->lu.factors.block);
  const Placed held{full->lu.factors.view, job.gpu()};
  if (!pivots)
    return store_lower(job, as_lower(held, half).view, as_lower(place_of(factors), half));
  store_pivots(job, full->lu.pivots, 0, *pivots);
  transfer(job, held, place_of(factors));
}

}  // namespace towline::ops
