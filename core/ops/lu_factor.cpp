#include "capi/src/boundary.hpp"
#include "core/base/scalar.hpp"
#include "core/frame/doubts.hpp"
#include "core/frame/member_factors.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/equilibration.hpp"
#include "core/linalg/solve.hpp"
#include "core/transfer/prefault.hpp"
#include "core/transfer/triangles.hpp"

using namespace towline;

namespace {

void factor_one(Job& job, bool check, const Source& a, const Array& lu, const Array& pivots,
                const Exponents& scaled = {}) {
  Arrival arrival(job, a);
  Prefault pages(job, lu);
  const Matrix factors = arrival.matrix().view;
  const Lu made = factor_on_arrival(job, arrival, [&](int64_t begin, int64_t end) {
    if (check)
      require_finite(job, "a", measure(job, factors.column_range(begin, end)), Measured::columns,
                     begin);
  });
  const Numbers diagonal = fetch_numbers(job, alone(factors).diagonals());
  pages.finish();
  if (scaled.empty() && strains_range(factors.type, 1, diagonal)) {
    if (const Exponents exponents = Profile(job, a).for_columns(); !exponents.empty()) {
      const Source::Compute blocks = rescaled(a, exponents);
      const Source again(factors.type, factors.rows, factors.columns, blocks);
      return factor_one(job, check, again, lu, pivots, exponents);
    }
  }
  const auto bad = std::ranges::find_if_not(diagonal, is_finite<std::complex<double>>);
  if (check && bad != diagonal.end()) fail_factors_overflow(job, bad - diagonal.begin());
  if (!scaled.empty()) {
    rescale(job, factors, [&](int64_t i, int64_t j) { return i <= j ? -scaled.columns[j] : 0; });
    if (check) require_finite_factors(job, factors);
  }
  store_pivots(job, made.pivots, 0, place_of(pivots));
  store(job, factors, lu);
  if (const auto zero = std::ranges::find(diagonal, 0.0); zero != diagonal.end()) {
    job.outcome().failed_pivot = zero - diagonal.begin() + 1;
    job.outcome().warn(TOW_WARNING_SINGULAR, describe_singular(job, zero - diagonal.begin()));
  }
  if (check) judge_pivots(job, factors.type, diagonal);
}

// With the verdict of tow_factor. False, with nothing written, if a is singular.
bool factor_and_judge(Job& job, const Source& a, const Array& lu, const Array& pivots) {
  RightHandSides probe(job, a.view.type, a.view.rows, true);
  try {
    const Factors made = factor_and_solve(job, a, {}, probe);
    judge(job, made);
    const Matrix factors = made.unscaled(job);
    store_pivots(job, made.lu.pivots, 0, place_of(pivots));
    store(job, factors, lu);
    return true;
  } catch (const Error& error) {
    if (error.status() != TOW_ERROR_SINGULAR) throw;
    return false;
  }
}

void factor_and_judge_together(Job& job, const Piece& piece, const Array& a, const Array& lu,
                               const Array& pivots) {
  const auto near = [&](const Array& output) {
    return within_reach(job, piece.all(output), false).stack();
  };
  const MemberFactors into{near(lu), near(pivots), {}, make_doubts(job, 2 * piece.count())};
  const SmallTask verdict = factor_members(job, piece.all(a), {}, into);
  if (verdict.check) job.queue().work_on_small(verdict);
  piece.deliver_listed(job, fetch_places(job, into.doubts), [&](int64_t begin, int64_t end) {
    const Piece part = piece.range(begin, end);
    transfer(job, Array::of(into.factors.range(begin, end), job.gpu()), part.all(lu));
    transfer(job, Array::of(into.pivots.range(begin, end), job.gpu()), part.all(pivots));
  });
}

void lu_factor(Call& call, const Array& a, const Array& lu, const Array& pivots) {
  const Sizes size = Sizes::of(a);
  require_pivot_type(pivots);
  Operation operation(call, "lu");
  operation.refuses_assumptions();
  operation.reads(a);
  operation.writes(lu, a.type, {size.rows, size.columns});
  operation.writes(pivots, pivots.type, {size.least()});

  const bool judged =
      call.judges_factors && call.check && size.rows == size.columns && size.rows > 0;
  const auto each = [&](Job& job, const Piece& at) {
    if (judged && factor_and_judge(job, place_of(at[a]), at[lu], at[pivots])) return;
    factor_one(job, call.check, place_of(at[a]), at[lu], at[pivots]);
  };
  if (judged) {
    const auto together = [&](Job& job, const Piece& piece) {
      factor_and_judge_together(job, piece, a, lu, pivots);
    };
    const auto workspace = [&](const Device&) { return members_workspace(a, {}); };
    Routes routes{each};
    if (operation.shape().count() > 1 && size.rows <= Queue::widest_in_each &&
        pivots.type == Type::int32 && call.index_base == 0 && call.exposed_inputs.empty()) {
      routes.batch = Batch{"batched lu", together, workspace, 1 << 29};
    }
    return operation.run(size.reach(Crossovers::factors), routes);
  }
  const auto together = [&](Job& job, const Piece& piece) {
    FactoredStack made(job, piece.all(a));
    const auto is_doubted = [&](int64_t i) {
      return made.first_extreme(i) || (call.check && made.size_around(i).first_not_finite >= 0 &&
                                       made.size_of_member(i).first_not_finite >= 0);
    };
    piece.deliver(job, is_doubted, [&](int64_t begin, int64_t end) {
      const Piece part = piece.range(begin, end);
      store_pivots(job, made.interchanges_of(begin, end - begin), 1, part.columns(pivots));
      unpack(job, made.lu.range(begin, end), part.all(lu), Half::lower, UpperHalf::copied);
    });
  };
  const SmallBatch small(operation, "batched lu",
                         {.work = SmallWork::lu, .index_base = call.index_base}, {a}, {lu, pivots});
  operation.run_on_copies(size, "batched lu", Queue::widest_in_each, each, together, small.batch());
}

}  // namespace

tow_status tow_lu_factor(tow_context context, const tow_array* a, const tow_array* lu,
                         const tow_array* pivots, const tow_options* options) {
  return guarded_call("lu_factor", context, options, [&](Call& call) {
    lu_factor(call, read_array(a, "a"), read_array(lu, "lu"), read_array(pivots, "pivots"));
  });
}
