#include "capi/src/boundary.hpp"
#include "core/frame/doubts.hpp"
#include "core/frame/member_factors.hpp"
#include "core/frame/stored_factors.hpp"
#include "core/frame/systems.hpp"

using namespace towline;

namespace {

// Factors each member, and then solves for all of the identity's columns side by side.
void invert_together(Job& job, const Call& call, const Piece& piece, const Array& a,
                     const Array& identity, const Array& inverse) {
  const int64_t n = identity.shape[0];
  const int64_t count = piece.count();
  const auto room = [&](Type type, int64_t rows, int64_t columns) {
    const int64_t bytes = rows * columns * size_of(type);
    return Stack{Matrix::column_major(job.allocate(count * bytes).get(), type, rows, columns),
                 count, bytes};
  };
  const FactorPlan plan = plan_of(call);
  SmallTask task =
      factor_members(job, piece.all(a), plan,
                     {room(a.type, n, n), plan.cholesky ? Stack{} : room(Type::int32, n, 1),
                      room(real_of(a.type), 1, 1), make_places(job, 2 * count)});
  task.in[1] = within_reach(job, piece.all(identity)).stack();
  task.out = {within_reach(job, piece.all(inverse), false).stack()};
  job.before_writing(Array::of(task.out[0], job.gpu()).extent());
  job.queue().work_on_small(task);
  piece.deliver_listed(job, fetch_places(job, task.doubts, 2 * count),
                       [&](int64_t begin, int64_t end) {
                         transfer(job, Array::of(task.out[0].range(begin, end), job.gpu()),
                                  piece.range(begin, end).all(inverse));
                       });
}

void inv(Call& call, const Array& a, const Array& inverse) {
  constexpr int64_t most_in_batch = 256;
  const Sizes size = Sizes::of_square(a);
  const int64_t n = size.rows;
  const bool batched = n <= most_in_batch && a.count() > n * n;
  const Identity identity(call, a.type, batched ? n : 0);
  Operation operation(call, "lu");
  operation.reads(a);
  if (batched) operation.reads(identity.array());
  operation.writes(inverse, a.type, {n, n});

  const auto each = [&](Job& job, const Piece& at) {
    RightHandSides probe(job, a.type, n, call.check);
    const Factors factors = factor_and_solve(job, place_of(at[a]), plan_of(call), probe);
    deliver_inverse(job, call.check, factors, at[inverse]);
  };
  if (!batched) return operation.run(size.reach(Crossovers::inverse), each);
  operation.keeps_apart(a);
  const BatchedSolver solver{call, a, identity.array(), inverse, n};
  Routes routes{each, solver.batch()};
  const auto together = [&](Job& job, const Piece& piece) {
    job.on_cpu() ? solver(job, piece)
                 : invert_together(job, call, piece, a, identity.array(), inverse);
  };
  const auto workspace = [&](const Device&) { return 3 * identity.array().bytes(); };
  const Stack member = alone(identity.array().matrix());
  const SmallTask model{
      .work = SmallWork::substitution, .factors = SmallTask::Factors::lu, .in = {member, member}};
  // At other orders on an H100, and at all on the CPU, the batched solver is the quicker.
  if (n > (is_complex(a.type) ? 16 : 12) && n <= 160)
    routes.small =
        Batch{.method = "batched lu", .work = together, .workspace = workspace, .task = &model};
  operation.run(Crossovers().solve(n, n, operation.shape().count()), routes);
}

}  // namespace

tow_status tow_inv(tow_context context, const tow_array* a, const tow_array* inverse,
                   const tow_options* options) {
  return guarded_call("inv", context, options, [&](Call& call) {
    inv(call, read_array(a, "a"), read_array(inverse, "inverse"));
  });
}
