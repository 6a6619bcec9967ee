#include "core/frame/member_factors.hpp"

#include "core/frame/systems.hpp"
#include "core/linalg/cholesky.hpp"
#include "core/transfer/triangles.hpp"

namespace towline {
namespace {

// A larger matrix has a multiprocessor to itself, and an H100 is quicker with it in panels.
constexpr int64_t most_bytes_whole = 100 << 10;

}  // namespace

// Even without checks, it is what finds a zero pivot in factors that a library has made.
SmallTask verdict_on(const MemberFactors& made, const FactorPlan& plan) {
  return {.work = SmallWork::substitution,
          .factors = plan.cholesky ? SmallTask::Factors::cholesky : SmallTask::Factors::lu,
          .upper = plan.half == Half::upper,
          .in = {made.factors, {}, made.pivots},
          .out = {{{}, made.norms, made.pivots}},
          .doubts = made.doubts};
}

int64_t members_workspace(const Array& matrices, const FactorPlan& plan) {
  const Matrix first = matrices.last(2).matrix();
  const int64_t copies = (plan.symmetry ? 1 : 0) + (first.rows > 32 ? 1 : 0);
  return copies * first.bytes() + (first.rows + 2) * size_of(Type::int32);
}

SmallTask factor_members(Job& job, const Array& matrices, const FactorPlan& plan,
                         const MemberFactors& into) {
  SmallTask verdict = verdict_on(into, plan);
  const Stack a = verdict.in[3] = whole_matrices(job, matrices, plan);
  const auto try_small = [&](SmallWork work, const Stack& from, const std::array<Stack, 4>& to) {
    const SmallTask task{.work = work, .in = {from}, .out = to, .doubts = into.doubts};
    if (!job.device().takes(task)) return false;
    job.queue().work_on_small(task);
    return true;
  };
  const Array whole = Array::of(a, job.gpu());
  if (plan.cholesky) {
    const Stack l = as_lower(into.factors, plan.half);
    if (try_small(SmallWork::cholesky, as_lower(a, plan.half).transposed(), {l.transposed()}))
      return verdict;
    const Stack packed = pack(job, whole, plan.half, UpperHalf::zero);
    cholesky_in_place(job, packed);
    job.queue().copy_lower(packed, l, UpperHalf::zero);
  } else if (try_small(SmallWork::judged_lu, a, {into.factors, into.pivots, into.norms})) {
    verdict.check = false;
    verdict.out = {};
  } else if ((!job.on_cpu() && a.first.bytes() > most_bytes_whole) ||
             !try_small(SmallWork::lu, a, {into.factors, into.pivots})) {
    const int64_t n = a.first.rows;
    const bool in_place = into.factors.first.is_column_major();
    const Stack packed = in_place ? into.factors : pack(job, whole, Half::lower, UpperHalf::copied);
    auto* const pivots = job.allocate<int32_t>(n * a.count);
    if (in_place) job.queue().copy_lower(a, packed, UpperHalf::copied);
    job.queue().factor_each(packed, pivots);
    if (!in_place) job.queue().copy_lower(packed, into.factors, UpperHalf::copied);
    verdict.in[2] = {as_words(pivots, n), a.count, n * size_of(Type::int32)};
    verdict.index_base = 1;
  }
  return verdict;
}

}  // namespace towline
