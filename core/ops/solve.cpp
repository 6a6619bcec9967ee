#include "core/ops/solve.hpp"

#include <algorithm>

#include "core/ops/slab_lu.hpp"
#include "core/ops/solve_stack.hpp"
#include "core/ops/stack_call.hpp"
#include "core/ops/system.hpp"
#include "core/runtime/choice.hpp"

namespace towline::ops {
namespace {

// Refinement costs a few passes over the matrix for each pair of columns, and repays them with
// products that run many times faster.
bool gains_from_mixed_precision(const Job& job, Type type, int64_t order, int64_t columns) {
  if (job.gpu() == on_host) return false;
  // The figures for fast doubles were measured on an H100; those for slow ones are an estimate.
  const bool slow_doubles = job.device().traits().single_to_double_speed > 4;
  const int64_t smallest = slow_doubles ? 1024 : is_complex(type) ? 4096 : 6144;
  const int64_t order_for_each_pair = slow_doubles ? 512 : is_complex(type) ? 2400 : 4400;
  // The first column shares its passes with the probe.
  return order >= smallest + columns / 2 * order_for_each_pair;
}

}  // namespace

void solve_one(Job& job, const Array& a, const Array& b, const Array& x, bool expendable) {
  Call& call = job.call();
  const int64_t n = a.shape[0];
  const bool mixed = call.precision == TOW_PRECISION_AUTO
                         ? gains_from_mixed_precision(job, a.type, n, b.matrix().columns)
                         : call.precision == TOW_PRECISION_MIXED;
  in_core_or_in_slabs(job, {place_of(a), {}, expendable}, [&](Job& own, const Input& input) {
    RightHandSides sides(own, a.type, n, &b, call.check);
    const Factors factors = factor_and_solve(own, input, mixed, false, sides);
    judge(call, factors);
    sides.deliver(factors, x, x.extent().overlaps(a.extent()) ? a.extent() : b.extent());
  });
}

void solve(Call& call, const Array& a, const Array& b, const Array& x) {
  check_matrix(a);
  if (has_stacks(call, a.rank, b)) return solve_stack(call, a, b, x);
  const int64_t n = a.shape[0];
  check_right_hand_sides(a.type, n, b, x);
  const bool expendable = call.overwrite_a && !a.read_only && !a.overlaps_itself() &&
                          !a.extent().overlaps(b.extent()) && !a.extent().overlaps(x.extent());
  run_on_best_device(call, {&a, &b, &x},
                     is_worth_a_gpu(n, std::max<int64_t>(b.matrix().columns, 1)),
                     [&](Job& job) { solve_one(job, a, b, x, expendable); });
}

}  // namespace towline::ops
