#include "core/frame/systems.hpp"

#include "core/base/overlap.hpp"
#include "core/frame/doubts.hpp"
#include "core/linalg/cholesky.hpp"
#include "core/transfer/triangles.hpp"

namespace towline {

int64_t declare_systems(Operation& operation, const Array& a, const Array& b, const Array& x) {
  Sizes::of_square(a);
  operation.reads(a);
  return declare_sides(operation, a, b, x);
}

int64_t declare_sides(Operation& operation, const Array& a, const Array& b, const Array& x) {
  const int64_t n = a.shape[a.rank - 1];
  const int core = core_of_sides(a, b);
  require_alike(x, a);
  operation.reads(b, core);
  const Matrix first = b.last(core).matrix();
  const bool one = operation.shape().rank == 0;
  if (first.rows != n) {
    fail(TOW_ERROR_SHAPE,
         one ? "b has "
             : text("b is ", b.describe_shape(), ", so its ", core == 1 ? "vectors" : "matrices",
                    " have "),
         first.rows, " rows, but a is ", a.describe_shape());
  }
  if (one) require_shape(x, b);
  core == 1 ? operation.writes(x, a.type, {n}) : operation.writes(x, a.type, {n, first.columns});
  return first.columns;
}

void declare_pivots(Operation& operation, const Array& pivots, int64_t order) {
  require_pivot_type(pivots);
  require_shape(pivots, with_axes(operation.shape(), {order}));
  operation.reads(pivots, 1);
}

// Repeating a small matrix's work costs less than the calls that would share it.
int64_t worth_sharing(int64_t order, int64_t count) {
  if (order > Queue::widest_in_stack) return 2;
  return std::max<int64_t>(order > 32 ? std::min<int64_t>(count, 16) : count, 2);
}

SmallTask substitution_with(SmallTask::Factors factors, Transpose op) {
  return {.work = SmallWork::substitution,
          .factors = factors,
          .transposed = op != Transpose::none,
          .conjugated = op == Transpose::conjugate};
}

Stack whole_matrices(Job& job, const Array& a, const FactorPlan& plan) {
  if (!plan.symmetry) return within_reach(job, a).stack();
  const bool mirrored = plan.symmetry == Symmetry::symmetric;
  return as_lower(pack(job, a, plan.half, mirrored ? UpperHalf::mirrored : UpperHalf::adjoint),
                  plan.half);
}

Identity::Identity(Call& call, Type type, int64_t order)
    : entries_(order * order * size_of(type)),
      array_(Array::contiguous(entries_.data(), type, 2, std::array{order, order}.data(),
                               TOW_COLUMN_MAJOR)) {
  if (order > 0) Job(call, on_host).queue().set_identity(array_.matrix());
}

FactorPlan plan_of(const Call& call) {
  return {call.symmetry(), call.half(Half::upper), call.assume_a == TOW_ASSUME_POSITIVE_DEFINITE,
          call.check};
}

Pattern pattern_of(const Call& call) {
  return {call.assume_a == TOW_ASSUME_TRIANGULAR ? Pattern::triangular
          : call.assume_a == TOW_ASSUME_DIAGONAL ? Pattern::diagonal
                                                 : Pattern::tridiagonal,
          call.half(Half::upper)};
}

int64_t BatchedSolver::operator()(const Device& device) const {
  const Matrix first = a.last(2).matrix();
  const int64_t copies =
      (call.assume_a != TOW_ASSUME_GENERAL ? 2 * first.rows : 0) + (same_view(x, b) ? sides : 0);
  return copies * first.rows * size_of(a.type) + 2 * int64_t{sizeof(int32_t)} +
         device.stack_workspace(a.type, first.rows, sides, 1);
}

void BatchedSolver::operator()(Job& job, const Piece& piece) const {
  const FactorPlan plan = call.assumes_zeros() ? FactorPlan{} : plan_of(call);
  const int64_t count = piece.count();
  const int64_t n = a.shape[a.rank - 1];
  Systems systems{call.assumes_zeros() ? with_zeros(job, piece.all(a), pattern_of(call))
                                       : whole_matrices(job, piece.all(a), plan),
                  within_reach(job, piece.all(b)).stack(),
                  {},
                  call.check};
  std::vector<double> pivots;
  // There is no batched solver for Cholesky factors, so those only show which matrices have none.
  if (plan.cholesky) {
    pivots = cholesky_in_place(
        job, pack(job, Array::of(systems.a, job.gpu()), plan.half, UpperHalf::zero));
  }
  // Interchanges could round away a zero on a triangle's diagonal.
  if (call.assume_a == TOW_ASSUME_TRIANGULAR) {
    for (const auto entry : fetch_numbers(job, systems.a.diagonals()))
      pivots.push_back(entry == 0.0 ? 0 : 1);
  }
  const bool reviewed = call.check && !is_double(a.type) && !job.on_cpu();
  // In these cases a member's x is written before it is doubted, and it then needs its b.
  const bool apart = (reviewed || !pivots.empty()) && same_view(piece[x], piece[b]);
  systems.x =
      (apart ? room_like(job, piece.all(x), job.gpu()) : within_reach(job, piece.all(x), false))
          .stack();
  systems.doubts = make_doubts(job, count);
  if (reviewed) systems.reviews = make_places(job, count);
  Workspace workspace{nullptr, job.device().stack_workspace(a.type, n, sides, count)};
  if (workspace.bytes > 0) workspace.data = job.allocate(workspace.bytes).get();
  job.before_writing(Array::of(systems.x, job.gpu()).extent());
  job.queue().solve_stack(systems, workspace);

  const auto write = [&](int64_t begin, int64_t end) {
    transfer(job, Array::of(systems.x.range(begin, end), job.gpu()),
             piece.range(begin, end).all(x));
  };
  std::vector<int64_t> doubted = fetch_places(job, systems.doubts);
  for (const int64_t place : doubted) {
    if (place < 0) piece.member(~place).attempt(job, [&] { warn_of_condition(job); });
  }
  std::erase_if(doubted, [](int64_t place) { return place < 0; });
  for (int64_t i = 0; i * n < std::ssize(pivots); ++i) {
    if (first_failure(std::span(pivots).subspan(i * n, n))) doubted.push_back(i);
  }
  std::ranges::sort(doubted);
  doubted.erase(std::ranges::unique(doubted).begin(), doubted.end());
  piece.deliver_listed(job, doubted, write);
}

}  // namespace towline
