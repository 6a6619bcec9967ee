#include "core/ops/solve_triangular.hpp"

#include <algorithm>

#include "core/ops/halves.hpp"
#include "core/ops/operation.hpp"
#include "core/ops/system.hpp"
#include "core/runtime/prefault.hpp"

namespace towline::ops {
namespace {

// From here an H100 is about twice as fast as its host's 16 cores, on host arrays.
bool gains_from_a_gpu(int64_t order, int64_t columns) {
  constexpr int64_t order_for_one_column = 1024;
  constexpr int64_t order_for_as_many = 256;
  constexpr int64_t smallest = 128;  // below it, moving a column costs more than solving it
  return order >= order_for_one_column ||
         (order >= smallest &&
          columns >= order_for_as_many * order_for_as_many * order_for_as_many / (order * order));
}

// A triangle on the job's device, which is the caller's or, if `flipped`, its transpose.
struct Held {
  Matrix matrix;
  Half half;
  bool flipped;
};

Half opposite(Half half) { return half == Half::lower ? Half::upper : Half::lower; }

Held bring(Job& job, const Placed& a, Half half) {
  // The checks need a copy with zeros in the other half.
  if (!job.call().check && a.gpu == job.gpu() && a.view.is_aligned()) {
    if (a.view.is_column_major()) return {a.view, half, false};
    if (a.view.transposed().is_column_major()) return {a.view.transposed(), opposite(half), true};
  }
  return {load_whole(job, as_lower(a, half), Half::lower, Symmetry::triangular).view, Half::lower,
          half == Half::upper};
}

void check_triangle(Job& job, const Held& a) {
  Call& call = job.call();
  const Matrix diagonal = diagonals_of(alone(a.matrix));
  if (call.unit_diagonal) {
    const Matrix zeros = StoredMatrix::allocate(job, diagonal.type, diagonal.rows, 1).view;
    job.queue().fill(zeros.data, zeros.bytes(), 0);
    job.queue().copy(zeros, diagonal);
  }
  require_finite(call, "a", measure(job, a.matrix), 0, false, a.flipped);
  if (call.unit_diagonal) return;
  const std::vector<std::complex<double>> pivots = fetch_entries(job, diagonal);
  const auto zero = std::ranges::find(pivots, 0.0);
  if (zero != pivots.end()) fail_singular(call, zero - pivots.begin() + 1);
}

void solve_one(Job& job, Transpose transpose, const Array& a, const Array& b, const Array& x) {
  Call& call = job.call();
  if (x.count() == 0) return;
  const Held held = bring(job, place_of(a), call.half(Half::upper));
  if (call.check) check_triangle(job, held);
  const Matrix work = load(job, b);
  if (call.check) require_finite(call, "b", measure(job, work), 0, b.rank == 1);
  const Extent inputs = x.extent().overlaps(a.extent()) ? a.extent() : b.extent();
  Prefault pages(job, x, inputs);

  // BLAS cannot conjugate a triangle without transposing it, so the columns are conjugated.
  const bool conjugated = held.flipped && transpose == Transpose::conjugate;
  if (held.flipped) transpose = transpose == Transpose::none ? Transpose::plain : Transpose::none;
  Algebra& algebra = job.queue().algebra();
  if (conjugated) algebra.conjugate(work);
  algebra.divide(Side::left, {held.matrix, held.half, transpose, call.unit_diagonal}, work);
  if (conjugated) algebra.conjugate(work);
  job.finish();
  pages.finish();
  write_solution(job, work, x, inputs);
}

}  // namespace

void solve_triangular(Call& call, Transpose transpose, const Array& a, const Array& b,
                      const Array& x) {
  const int64_t n = Sizes::of_square(a).rows;
  check_types(a.type, b, x);
  const int core = b.rank == 1 || b.rank == a.rank - 1 ? 1 : 2;
  const Matrix first = Stacked{b, core}.first();
  if (first.rows != n) fail(TOW_ERROR_SHAPE, "b has ", first.rows, " rows, but a is ", n, " x ", n);
  Operation operation(call, "substitution");
  operation.reads(a);
  operation.reads(b, core);
  core == 1 ? operation.writes(x, a.type, {n}) : operation.writes(x, a.type, {n, first.columns});
  operation.run(gains_from_a_gpu(n, first.columns), [&](Job& job, const Item& item) {
    solve_one(job, transpose, item[a], item[b], item[x]);
  });
}

}  // namespace towline::ops
