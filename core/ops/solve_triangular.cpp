#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/frame/systems.hpp"
#include "core/linalg/equilibration.hpp"
#include "core/linalg/solve.hpp"
#include "core/transfer/prefault.hpp"
#include "core/transfer/triangles.hpp"

using namespace towline;

namespace {

// A triangle on the job's device, which is the caller's or, if `flipped`, its transpose.
struct Held {
  Matrix matrix;
  Half half;
  bool flipped;
  double size = 1;        // its largest entry, if that has been measured
  Exponents exponents{};  // by which it has been scaled
};

Half opposite(Half half) { return half == Half::lower ? Half::upper : Half::lower; }

Held bring(Job& job, bool copied, const Placed& a, Half half) {
  if (!copied && a.is_within_reach(job)) {
    if (a.view.is_column_major()) return {a.view, half, false};
    if (a.view.transposed().is_column_major()) return {a.view.transposed(), opposite(half), true};
  }
  return {load_whole(job, as_lower(a, half), Half::lower, Symmetry::triangular).view, Half::lower,
          half == Half::upper};
}

// The checks, and scaling, need a copy with zeros in the other half.
Held prepare(Job& job, const Call& call, const Placed& a) {
  const Type type = a.view.type;
  // A complex division can overflow on the way, so even without checks its divisors are seen.
  const bool seen = !call.unit_diagonal && (call.check || is_complex(type));
  const Numbers pivots = seen ? fetch_numbers(job, {alone(a.view).diagonals(), a.gpu}) : Numbers{};
  const auto zero = std::ranges::find(pivots, 0.0);
  const bool copied = call.check || (zero == pivots.end() && strains_range(type, 1, pivots));
  Held held = bring(job, copied, a, call.half(Half::upper));
  if (!copied) return held;
  if (call.unit_diagonal) {
    const Matrix zeros = job.matrix(type, a.view.rows, 1).view;
    job.queue().fill(zeros.data, zeros.bytes(), 0);
    job.queue().copy(zeros, alone(held.matrix).diagonals());
  }
  const std::vector<ColumnSize> sizes = measure(job, held.matrix);
  if (call.check)
    require_finite(job, "a", sizes, held.flipped ? Measured::rows : Measured::columns);
  if (zero != pivots.end()) fail_singular(job, zero - pivots.begin());
  if (call.unit_diagonal) return held;
  held.size = largest_entry(sizes);
  if (strains_range(type, held.size, pivots)) {
    held.exponents = Profile(job, Placed{held.matrix, job.gpu()}).for_solving();
    rescale(job, held.matrix, held.exponents);
  }
  return held;
}

void solve_one(Job& job, const Call& call, Transpose transpose, const Array& a, const Array& b,
               const Array& x) {
  if (x.count() == 0) return;
  const Held held = prepare(job, call, place_of(a));
  const RightHandSides sides(job, b, call.check, false);
  const Matrix work = sides.columns();
  Prefault pages(job, x);

  // BLAS cannot conjugate a triangle without transposing it, so the columns are conjugated.
  const bool conjugated = held.flipped && transpose == Transpose::conjugate;
  if (held.flipped) transpose = transpose == Transpose::none ? Transpose::plain : Transpose::none;
  Queue& queue = job.queue();
  if (conjugated) queue.conjugate(work);
  const auto substitute = [&](Transpose op, Matrix columns) {
    queue.solve_triangular(Side::left, {held.matrix, held.half, op, call.unit_diagonal}, columns);
  };
  if (held.exponents.empty() && (call.unit_diagonal || !strains_range(a.type, sides.sizes()))) {
    substitute(transpose, work);
  } else {
    solve_in_range(job, substitute, held.exponents, held.size, transpose, work);
  }
  if (conjugated) queue.conjugate(work);
  job.finish();
  pages.finish();
  store_whole(job, work, x);
}

void solve_triangular(Call& call, Transpose transpose, const Array& a, const Array& b,
                      const Array& x) {
  Operation operation(call, "substitution");
  const int64_t sides = declare_systems(operation, a, b, x);
  SmallTask task = substitution_with(SmallTask::Factors::triangle, transpose);
  task.upper = call.half(Half::upper) == Half::upper;
  task.unit_diagonal = call.unit_diagonal;
  const SmallBatch small(operation, "batched substitution", task, {a, b}, {x});
  const auto each = [&](Job& job, const Piece& at) {
    solve_one(job, call, transpose, at[a], at[b], at[x]);
  };
  operation.run(Crossovers().substitution(a.shape[a.rank - 1], sides), {each, {}, small.batch()});
}

}  // namespace

tow_status tow_solve_triangular(tow_context context, tow_transpose transpose, const tow_array* a,
                                const tow_array* b, const tow_array* x,
                                const tow_options* options) {
  return guarded_call("solve_triangular", context, options, [&](Call& call) {
    solve_triangular(call, read_transpose(transpose, "transpose"), read_array(a, "a"),
                     read_array(b, "b"), read_array(x, "x"));
  });
}
