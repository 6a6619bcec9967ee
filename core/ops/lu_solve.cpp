#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/frame/stored_factors.hpp"
#include "core/frame/systems.hpp"

using namespace towline;

namespace {

void lu_solve(Call& call, Transpose op, const Array& lu, const Array& pivots, const Array& b,
              const Array& x) {
  refuse_tolerance(call);
  const int64_t n = Sizes::of_square(lu).rows;
  Operation operation(call, "lu");
  operation.refuses_assumptions();
  operation.reads(lu);
  declare_pivots(operation, pivots, n);
  const int64_t sides = declare_sides(operation, lu, b, x);
  if (!operation.is_lone()) operation.keeps_apart(lu);

  SmallTask task = substitution_with(SmallTask::Factors::lu, op);
  task.check = call.check;
  task.index_base = call.index_base;
  const SmallBatch small(operation, "batched lu", task, {lu, b, pivots}, {x});
  const auto imported = [&](Job& job, const Piece& at) {
    // x may be written while a shared pair is still in use.
    const FactorPlan plan{.check = call.check, .lasting = !call.exposed_inputs.empty()};
    return import_factors(job, place_of(at[lu]), load_pivots(job, at[pivots]), plan);
  };
  const auto each = [&](Job& job, const Piece& at) {
    const Stack rcond = alone(Matrix::column_major(&job.outcome().rcond, Type::float64, 1, 1));
    if (sides > 0 && small.serves_alone(job, at, rcond)) return;
    const Factors factors = imported(job, at);
    // The probe goes along with b where it can.
    const bool plain = op == Transpose::none;
    if (!plain) RightHandSides(job, lu.type, n, call.check).solve(factors, Transpose::none);
    RightHandSides given(job, at[b], call.check, call.check && plain);
    given.solve(factors, op);
    deliver_solution(job, call.check, factors, given, at[x]);
  };
  const auto import_once = [&](Job& job, const Piece& piece) {
    std::optional<StoredFactors> factors;
    if (piece.attempt(job, [&] { factors.emplace(job, imported(job, piece), call.check); }))
      factors->solve_together(job, call.check, op, piece, b, x);
  };
  Routes routes{each};
  if (sides > 0) routes.small = small.batch();
  // Other pivots would make other factors of the same array.
  if (std::ranges::equal(
          std::span(lu.strides).first(lu.rank - 2), std::span(pivots.strides).first(lu.rank - 2),
          [](int64_t of_lu, int64_t of_pivots) { return of_lu != 0 || of_pivots == 0; }))
    routes.sharing.emplace(lu, worth_sharing(n, operation.shape().count()), import_once);
  operation.run(Crossovers().substitution(n, sides), routes);
}

}  // namespace

tow_status tow_lu_solve(tow_context context, tow_transpose transpose, const tow_array* factors,
                        const tow_array* pivots, const tow_array* b, const tow_array* x,
                        const tow_options* options) {
  return guarded_call("lu_solve", context, options, [&](Call& call) {
    lu_solve(call, read_transpose(transpose, "transpose"), read_array(factors, "factors"),
             read_array(pivots, "pivots"), read_array(b, "b"), read_array(x, "x"));
  });
}
