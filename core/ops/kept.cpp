#include "core/ops/kept.hpp"

#include <cmath>

#include "core/ops/system.hpp"

namespace towline::ops {

Kept::Kept(Job& job, const Array& a) : station_(job.station()) {
  Call& call = job.call();
  // Borrowed factors outlive the call, so the gaps of a strided matrix must not be in question.
  const bool expendable = call.overwrite_a && !a.read_only && !a.overlaps_itself() &&
                          a.extent().bytes() == a.matrix().bytes();
  const bool mixed = call.precision == TOW_PRECISION_MIXED && is_double(a.type);
  // Only refining something shows whether factors in single precision are of any use.
  RightHandSides probe(job, a.type, a.shape[0], nullptr, call.check || mixed);
  Factors factors = factor_and_solve(job, {place_of(a), {}, expendable}, mixed, true, probe);
  judge(call, factors);
  job.finish();
  rcond_ = call.outcome.rcond;
  factors_ = std::make_shared<const Factors>(std::move(factors));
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
  RightHandSides probe(job, current->type, current->order, nullptr, true);
  while (!probe.solve(*current, Transpose::none, true)) current = in_full_precision(job);
  return job.call().outcome.rcond;
}

Kept::Determinant Kept::determinant(Job& job) {
  // A determinant cannot be refined.
  const auto full = in_full_precision(job);
  describe(job.call());
  std::complex<double> direction = full->lu.odd ? -1 : 1;
  long double logarithm = 0;
  for (const FactorColumn& column : full->columns) {
    const std::complex<double> pivot(column.pivot_re, column.pivot_im);
    direction *= pivot / std::abs(pivot);
    logarithm += std::log(std::abs(pivot));
  }
  return {direction / std::abs(direction), static_cast<double>(logarithm)};
}

}  // namespace towline::ops
