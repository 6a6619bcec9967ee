#include "capi/src/boundary.hpp"
#include "core/backend/tuning.hpp"
#include "core/compressed/solver.hpp"
#include "core/frame/stored_factors.hpp"
#include "core/frame/systems.hpp"
#include "core/linalg/slabs.hpp"

using namespace towline;

namespace {

void solve_one(Job& job, const Call& call, const Source& a, const Array& b, const Array& x,
               const DenseResidual& residual = {}) {
  FactorPlan plan = plan_of(call);
  const bool gains = !job.on_cpu() && Crossovers(job.device().traits())
                                          .mixed_precision(b.type, b.shape[0], b.matrix().columns,
                                                           plan.symmetry.has_value());
  // Single precision has nothing else to gain from it.
  const bool asked =
      call.precision == TOW_PRECISION_MIXED && (is_double(b.type) || tuning.refines_single);
  plan.mixed = asked || (gains && call.precision != TOW_PRECISION_FULL);
  in_core_or_in_slabs(job, a, !plan.symmetry, [&](Job& own, DeviceState* slabs) {
    plan.slabs = slabs;
    RightHandSides sides(own, b, call.check, call.check);
    const Factors factors = factor_and_solve(own, a, plan, sides);
    deliver_solution(own, call.check, factors, sides, x,
                     [&] { residual.judge(own, factors, Transpose::none, b, sides); });
  });
}

void solve_with_zeros(Call& call, const Array& a, const Array& b, const Array& x) {
  Operation operation(call, "lu");
  const BatchedSolver solver{call, a, b, x, declare_systems(operation, a, b, x)};
  const int64_t n = a.shape[a.rank - 1];
  const Pattern pattern = pattern_of(call);
  if (!operation.is_lone()) operation.keeps_apart(a);
  const auto each = [&](Job& job, const Piece& at) {
    if (n == 0) return;
    solve_directly(job, call.check, *system_with_zeros(job, place_of(at[a]), pattern, call.check),
                   at[b], at[x]);
  };
  Routes routes{each};
  if (n > 0 && n <= most_in_batch_with_zeros && operation.shape().rank > 0)
    routes.batch = solver.batch();
  operation.run(pattern.kind == Pattern::triangular && Crossovers().substitution(n, solver.sides),
                routes);
}

void solve(Call& call, const Array& a, const Array& b, const Array& x) {
  refuse_tolerance(call);
  if (call.assumes_zeros()) return solve_with_zeros(call, a, b, x);
  Operation operation(call, "lu");
  const BatchedSolver solver{call, a, b, x, declare_systems(operation, a, b, x)};
  const int64_t n = a.shape[a.rank - 1];
  const int64_t count = operation.shape().count();
  if (!operation.is_lone()) operation.keeps_apart(a);
  const bool expendable = operation.is_lone() && operation.may_overwrite_a();

  const auto each = [&](Job& job, const Piece& at) {
    solve_one(job, call, {place_of(at[a]), {}, expendable}, at[b], at[x]);
  };
  const auto factor_once = [&](Job& job, const Piece& piece) {
    std::optional<StoredFactors> factors;
    if (!piece.attempt(job, [&] { factors.emplace(job, place_of(piece[a]), plan_of(call)); }))
      return;
    factors->at_home(job, [&](Job& own) {
      factors->solve_together(own, call.check, Transpose::none, piece, b, x);
    });
  };
  const bool small = n <= Queue::widest_in_stack;
  Routes routes{each, {}, {}, Sharing{a, worth_sharing(n, count), factor_once}};
  if (small && n > 0 && operation.shape().rank > 0) routes.batch = solver.batch();
  operation.run(Crossovers().solve(n, solver.sides, count), routes);
}

void solve(Call& call, const OperatorArgument& a, const Array& b, const Array& x) {
  require_tolerance_to_compress(call);
  Operation operation(call, "lu");
  const int64_t sides = declare_systems(operation, a.array(), b, x);
  const auto entries = static_cast<double>(a.array().count());
  const auto work = [&](Job& job, const Piece& at) {
    const auto compressed = [&](Job& own, const CompressionPlan& plan, bool has_other_way) {
      const RightHandSides given(own, at[b], call.check, false);
      const CompressedSolver solver(own, *a.held(), plan, given.columns(), has_other_way);
      deliver_solution(own, call.check, solver.current(own), given, at[x]);
    };
    by_best_method(job, call, a, compressed, [&] {
      solve_one(job, call, a.source(), at[b], at[x],
                {call.tolerance, a.held().get(), mirror_of(call)});
    });
  };
  operation.run(Crossovers().solve(a->rows, sides) || a.fills_sooner_on_gpu(call, entries, 0),
                Work(work));
}

}  // namespace

tow_status tow_solve(tow_context context, const tow_array* a, const tow_array* b,
                     const tow_array* x, const tow_options* options) {
  return guarded_call("solve", context, options, [&](Call& call) {
    const std::array given{read_array(a, "a"), read_array(b, "b"), read_array(x, "x")};
    solve(call, given[0], given[1], given[2]);
  });
}

tow_status tow_operator_solve(tow_context context, tow_operator a, const tow_array* b,
                              const tow_array* x, const tow_options* options) {
  return guarded_call("solve", context, options, [&](Call& call) {
    const std::array given{read_array(b, "b"), read_array(x, "x")};
    solve(call, OperatorArgument(a, given[0]), given[0], given[1]);
  });
}
