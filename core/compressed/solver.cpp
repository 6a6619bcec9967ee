#include "core/compressed/solver.hpp"

#include "core/linalg/solve.hpp"

namespace towline {
namespace {

using Ending = Attempt::Ending;

double rcond_of(Job& job, const CompressedFactors& factors, bool thorough) {
  RightHandSides(job, factors.type, factors.order, true).solve(factors, Transpose::none, thorough);
  return job.outcome().rcond;
}

}  // namespace

CompressedSolver::CompressedSolver(Job& job, const Operator& a, const CompressionPlan& plan,
                                   Matrix b, bool has_other_way)
    : home_(job.state()), tolerance_(plan.accuracy.tolerance) {
  const bool checked = plan.accuracy.check != TOW_CHECK_NONE;
  const double share = a.formula && checked ? 0.6 : 0.9;
  {
    const Progress::Stage stage(job.progress(), 0, share);
    auto whole = std::make_shared<const Operator>(plan.mirror ? a.mirrored(*plan.mirror) : a);
    factors_ = std::make_shared<const CompressedFactors>(job, std::move(whole), b.type, plan);
  }
  const Progress::Stage stage(job.progress(), share, 0.98);
  const Attempt attempt = insist(job, Transpose::none, plan.accuracy, b, checked, has_other_way);
  if (checked)
    conditioning_ = {std::min(rcond_of(job, current(job), false), attempt.rcond),
                     attempt.doubts_regularity};
  conclude(job, plan.accuracy, attempt, b.columns > 0);
}

CompressedSolver::CompressedSolver(Job& job, CompressedFactors made, double tolerance,
                                   const Conditioning& found)
    : home_(job.state()),
      tolerance_(tolerance),
      factors_(std::make_shared<const CompressedFactors>(std::move(made))),
      conditioning_(found) {}

std::shared_ptr<const CompressedFactors> CompressedSolver::current() const {
  const platform::ProcessLock lock;
  return factors_;
}

const CompressedFactors& CompressedSolver::current(Job& job) const {
  const auto factors = current();
  job.hold({factors, nullptr});
  return *factors;
}

// Threads that race here each make their own.
void CompressedSolver::replace(Job& job, const CompressedFactors& old,
                               const CompressionPlan& plan) {
  auto better = std::make_shared<const CompressedFactors>(job, old.a, old.type, plan, &old);
  const platform::ProcessLock lock;
  factors_.swap(better);
}

Attempt CompressedSolver::insist(Job& job, Transpose op, const Accuracy& accuracy, Matrix b,
                                 bool probed, bool has_other_way) {
  const Matrix x = job.matrix(b.type, b.rows, b.columns).view;
  Attempt attempt;
  for (int remade = 0;; ++remade) {
    const auto factors = current();
    {
      // Its work has ended by the time that these factors may.
      job.finish();
      Job own(job.task(), job.state());
      attempt = attempt_solve(own, *factors, op, accuracy, b, x, probed);
      own.finish();
    }
    if (remade > 0)
      attempt.evidence += text("; the factors were remade ",
                               remade == 1 ? "once" : text(remade, " times"), ", more tightly");
    if (attempt.ending < Ending::stalled) break;
    CompressionPlan plan = factors->plan;
    const int level = ++(attempt.ending == Ending::misled ? plan.copy_level : plan.level);
    if (attempt.ending == Ending::misled)
      plan.accuracy.tolerance = std::min(plan.accuracy.tolerance, accuracy.tolerance);
    try {
      if (level > CompressionPlan::last_level) throw DoesNotCompress();
      replace(job, *factors, plan);
    } catch (const DoesNotCompress&) {
      if (has_other_way) throw;
      break;
    } catch (const Error& error) {
      if (error.status() != TOW_ERROR_OUT_OF_MEMORY) throw;
      if (has_other_way) throw DoesNotCompress();
      attempt.evidence += "; there was no memory for tighter factors";
      break;
    }
  }
  if (!b.empty()) job.queue().copy(x, b);
  return attempt;
}

void CompressedSolver::conclude(Job& job, const Accuracy& accuracy, const Attempt& attempt,
                                bool solved) const {
  const auto factors = current();
  Outcome& outcome = job.outcome();
  outcome.method = factors->method();
  outcome.rcond = conditioning_.rcond;
  outcome.refinement_steps = attempt.steps;
  outcome.explain(factors->describe(job));
  if (accuracy.check == TOW_CHECK_NONE) return;
  if (!attempt.evidence.empty()) outcome.explain(attempt.evidence);
  if (solved) outcome.residual = attempt.residual;
  if (conditioning_.doubts_regularity) {
    outcome.warn(TOW_WARNING_ILL_CONDITIONED,
                 "a is ill-conditioned, or singular: a random right-hand side found no solution, "
                 "so x may have no correct digits");
  }
  if (attempt.ending == Ending::unchecked) {
    if (factors->copy->sampled) outcome.residual = NAN;
    outcome.warn(TOW_WARNING_INACCURATE,
                 "the residual could not be checked: the factors were stored without the "
                 "operator's function");
  } else if (!(attempt.residual <= accuracy.tolerance)) {
    outcome.warn(
        TOW_WARNING_INACCURATE,
        text("the residual is ", attempt.residual, ", above the tolerance of ", accuracy.tolerance,
             attempt.ending == Ending::at_rounding
                 ? text(": rounding in ", name_of(factors->type), " allows no less")
                 : ": refinement stalled; a may be nearly singular"));
  }
}

void CompressedSolver::remake_for(Job& job, const CompressedFactors& unchecked, double tolerance) {
  CompressionPlan plan = unchecked.plan;
  plan.accuracy.tolerance = tolerance;
  plan.may_give_up = false;
  const char* obstacle = "stored without the operator's function";
  try {
    if (unchecked.a) {
      replace(job, unchecked, plan);
      return job.outcome().explain("the factors were remade for this tolerance");
    }
  } catch (const DoesNotCompress&) {
    obstacle = "cannot be made tighter";
  }
  job.outcome().warn(TOW_WARNING_INACCURATE,
                     text("the factors were made for a tolerance of ",
                          unchecked.plan.accuracy.tolerance, ", and ", obstacle));
}

void CompressedSolver::solve(Job& job, Transpose op, Accuracy accuracy, Matrix b) {
  const auto factors = current();
  const CompressionPlan& plan = factors->plan;
  if (accuracy.tolerance == 0) accuracy.tolerance = tolerance_;
  if (plan.accuracy.check == TOW_CHECK_NONE) {
    accuracy.check = TOW_CHECK_NONE;
    if (accuracy.tolerance < plan.accuracy.tolerance) remake_for(job, *factors, accuracy.tolerance);
  }
  conclude(job, accuracy, insist(job, op, accuracy, b, false, false), b.columns > 0);
}

void CompressedSolver::estimate_rcond(Job& job) const {
  job.outcome().rcond = std::fmin(rcond_of(job, current(job), true), conditioning_.rcond);
}

}  // namespace towline
