#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/frame/stored_factors.hpp"
#include "core/frame/systems.hpp"

using namespace towline;

namespace {

void cholesky_solve(Call& call, const Array& factor, const Array& b, const Array& x) {
  refuse_tolerance(call);
  Operation operation(call, "cholesky");
  const int64_t sides = declare_systems(operation, factor, b, x);
  const int64_t n = factor.shape[factor.rank - 1];
  if (!operation.is_lone()) operation.keeps_apart(factor);

  const Half half = call.half(Half::lower);
  SmallTask task = substitution_with(SmallTask::Factors::cholesky, Transpose::none);
  task.check = call.check;
  task.upper = half == Half::upper;
  const SmallBatch small(operation, "batched cholesky", task, {factor, b}, {x});
  const auto each = [&](Job& job, const Piece& at) {
    if (n == 0) return;
    solve_directly(job, call.check, *system_of_factor(job, place_of(at[factor]), half, call.check),
                   at[b], at[x]);
  };
  Routes routes{each};
  if (sides > 0) routes.small = small.batch();
  operation.run(Crossovers().substitution(n, sides), routes);
}

}  // namespace

tow_status tow_cholesky_solve(tow_context context, const tow_array* factor, const tow_array* b,
                              const tow_array* x, const tow_options* options) {
  return guarded_call("cholesky_solve", context, options, [&](Call& call) {
    cholesky_solve(call, read_array(factor, "factor"), read_array(b, "b"), read_array(x, "x"));
  });
}
