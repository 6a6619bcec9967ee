#include "core/ops/inv.hpp"

#include <algorithm>

#include "core/ops/halves.hpp"
#include "core/ops/operation.hpp"
#include "core/ops/solve_stack.hpp"
#include "core/ops/system.hpp"
#include "core/runtime/prefault.hpp"

namespace towline::ops {
namespace {

// From here an H100 is about twice as fast as its host's 16 cores, on host arrays.
constexpr int64_t order_for_gpu = 192;
constexpr int64_t most_in_stack = 256;

// Each column is solved for as any right-hand side would be, and so has as small a residual, but
// the zeros of the identity are skipped. The result lies by rows, so that putting its columns in
// order is a shuffle of the rows of its transpose.
Matrix invert(Job& job, const Lu& lu, bool cholesky) {
  const Matrix& factors = lu.factors.view;
  const int64_t n = factors.rows;
  job.hold(lu.factors.block);
  job.hold(lu.orders);
  const Matrix z = StoredMatrix::allocate(job, factors.type, n, n).view;
  Algebra& algebra = job.queue().algebra();
  algebra.set_identity(z);
  // Narrower bands skip more zeros, but cannot fill a GPU.
  const int64_t band = std::max<int64_t>(divide_up(n, 4), job.gpu() == on_host ? 64 : 2048);
  for (int64_t top = 0; top < n; top += band) {
    const Triangular l{factors.block(top, top, n - top, n - top), Half::lower, Transpose::plain,
                       !cholesky};
    algebra.divide(Side::right, l, z.block(top, top, std::min(band, n - top), n - top));
  }
  algebra.divide(Side::right, {factors, Half::upper, Transpose::plain}, z);
  if (!cholesky) RowShuffler(job, z.type, n, n).apply(z, lu.order(true));
  return z.transposed();
}

void check_range(Job& job, Matrix inverse) {
  Call& call = job.call();
  const double least = smallest_normal_of(inverse.type) * static_cast<double>(inverse.rows);
  // These are its rows, which are the quicker to walk.
  for (const ColumnSize& size : measure(job, inverse.transposed())) {
    if (size.first_not_finite >= 0) {
      fail(TOW_ERROR_OVERFLOW, "the inverse overflows (rcond is about ", call.outcome.rcond,
           "); a is nearly singular, or too small in size");
    }
    if (size.sum < least) {
      call.outcome.warn(TOW_WARNING_INACCURATE,
                        "the inverse lost digits to underflow; scale a down");
    }
  }
}

void invert_one(Job& job, const Array& a, const Array& inverse) {
  Call& call = job.call();
  RightHandSides probe(job, a.type, a.shape[0], nullptr, call.check);
  const Factors factors = factor_and_solve(job, {place_of(a), {}, false}, false, false, probe);
  judge(call, factors);
  deliver_inverse(job, factors, inverse);
}

// The batched solver, with the identity on the right.
void invert_many(Call& call, const Array& a, const Array& inverse) {
  const int64_t n = a.shape[a.rank - 1];
  const StoredMatrix one = allocate_on_host(call, a.type, n, n);
  {
    Job job(call, Station::cpu());
    job.queue().algebra().set_identity(one.view);
  }
  Array identity{
      .name = "b", .data = one.view.data, .type = a.type, .rank = a.rank, .shape = a.shape};
  identity.strides[a.rank - 2] = one.view.row_stride;
  identity.strides[a.rank - 1] = one.view.column_stride;
  solve_stack(call, a, identity, inverse);
}

}  // namespace

void deliver_inverse(Job& job, const Factors& factors, const Array& inverse) {
  if (factors.order == 0) return;
  Prefault pages(job, inverse, {});
  const Matrix result = invert(job, factors.lu, factors.cholesky);
  if (job.call().check) check_range(job, result);
  job.finish();
  pages.finish();
  job.call().progress.report(0.95);
  store(job, result, inverse);
}

std::optional<Matrix> invert_unchecked(Job& job, Matrix a) {
  if (a.empty()) return a;
  const Lu lu =
      factor_in_place(job, {a, {}}, false, {false, [](int64_t, int64_t) { return true; }}).value();
  const std::vector<std::complex<double>> pivots = fetch_entries(job, diagonals_of(alone(a)));
  if (std::ranges::count(pivots, 0.0) > 0) return std::nullopt;
  job.queue().copy(invert(job, lu, false), a);
  return a;
}

void inv(Call& call, const Array& a, const Array& inverse) {
  const Sizes sizes = Sizes::of_square(a);
  const int64_t n = sizes.rows;
  Operation operation(call, "lu");
  operation.reads(a);
  operation.writes(inverse, a.type, {n, n});
  if (n <= most_in_stack && a.count() > n * n) return invert_many(call, a, inverse);
  operation.run(sizes.reach(order_for_gpu),
                [&](Job& job, const Item& item) { invert_one(job, item[a], item[inverse]); });
}

}  // namespace towline::ops
