// The inverse, and powers, which start from it if they are negative.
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
                      room(real_of(a.type), 1, 1), make_doubts(job, 3 * count)});
  task.in[1] = within_reach(job, piece.all(identity)).stack();
  task.out = {within_reach(job, piece.all(inverse), false).stack()};
  job.before_writing(Array::of(task.out[0], job.gpu()).extent());
  job.queue().work_on_small(task);
  piece.deliver_listed(job, fetch_places(job, task.doubts), [&](int64_t begin, int64_t end) {
    transfer(job, Array::of(task.out[0].range(begin, end), job.gpu()),
             piece.range(begin, end).all(inverse));
  });
}

void invert_one(Job& job, const Call& call, const Array& a, const Array& inverse) {
  const int64_t n = a.shape[0];
  if (!call.assumes_zeros()) {
    RightHandSides probe(job, a.type, n, call.check);
    const Factors factors = factor_and_solve(job, place_of(a), plan_of(call), probe);
    return deliver_inverse(job, call.check, factors, inverse);
  }
  if (n == 0) return;
  const auto system = system_with_zeros(job, place_of(a), pattern_of(call), call.check);
  const Matrix identity = job.matrix(a.type, n, n).view;
  job.queue().set_identity(identity);
  solve_directly(job, call.check, *system, Array::of(alone(identity), job.gpu()).last(2), inverse);
}

void inv(Call& call, const Array& a, const Array& inverse) {
  const int64_t most_in_batch = call.assumes_zeros() ? most_in_batch_with_zeros : 256;
  const Sizes size = Sizes::of_square(a);
  const int64_t n = size.rows;
  const bool batched = n <= most_in_batch && a.count() > n * n;
  const Identity identity(call, a.type, batched ? n : 0);
  Operation operation(call, "lu");
  operation.reads(a);
  if (batched) operation.reads(identity.array());
  operation.writes(inverse, a.type, {n, n});

  const auto each = [&](Job& job, const Piece& at) { invert_one(job, call, at[a], at[inverse]); };
  const bool is_narrow = call.assumes_zeros() && call.assume_a != TOW_ASSUME_TRIANGULAR;
  if (!batched) return operation.run(!is_narrow && size.reach(Crossovers::inverse), each);
  operation.keeps_apart(a);
  const BatchedSolver solver{call, a, identity.array(), inverse, n};
  Routes routes{each, solver.batch()};
  if (call.assumes_zeros()) return operation.run(false, routes);
  const auto together = [&](Job& job, const Piece& piece) {
    job.on_cpu() ? solver(job, piece)
                 : invert_together(job, call, piece, a, identity.array(), inverse);
  };
  const auto workspace = [&](const Device&) { return 3 * identity.array().bytes(); };
  const Stack member = alone(identity.array().matrix());
  const SmallTask model{
      .work = SmallWork::substitution, .factors = SmallTask::Factors::lu, .in = {member, member}};
  // Up to these orders on an H100, and at all on the CPU, the batched solver is the quicker.
  if (n > (is_complex(a.type) ? 16 : 12))
    routes.small =
        Batch{.method = "batched lu", .work = together, .workspace = workspace, .task = &model};
  operation.run(Crossovers().solve(n, n, operation.shape().count()), routes);
}

Stack stack_in(const Block& block, Type type, int64_t n, int64_t count) {
  return {Matrix::column_major(block.get(), type, n, n), count, n * n * size_of(type)};
}

int count_products(uint64_t exponent) {
  return exponent > 0 ? 62 - std::countl_zero(exponent) + std::popcount(exponent) : 0;
}

// From the exponent's highest bit down, so that only two more copies are needed.
Stack raised(Job& job, const Stack& base, uint64_t exponent) {
  const Type type = base.first.type;
  const int64_t n = base.first.rows;
  if (exponent == 0) {
    job.queue().set_identity(base.first);
    return {base.first, base.count, 0};
  }
  const int products = count_products(exponent);
  const Workspace workspace = job.spare(
      base.count == 1 && products > 0 ? job.device().product_workspace({type, n, n, n}) : 0);
  std::array<Stack, 2> rooms;
  Stack power = base;
  int done = 0;
  const auto multiply_by = [&](Stack other) {
    Stack& next = rooms[done % 2];
    if (done < 2) next = stack_in(job.allocate(base.count * base.stride), type, n, base.count);
    job.queue().multiply({.a = power, .b = other, .c = next, .workspace = workspace});
    job.keep_pace(job.queue(), static_cast<double>(done++) / products);
    power = next;
  };
  for (int bit = 62 - std::countl_zero(exponent); bit >= 0; --bit) {
    multiply_by(power);
    if ((exponent >> bit & 1) != 0) multiply_by(base);
  }
  return power;
}

// With `inverted`, of one matrix's inverse.
void raise_each(Call& call, const Array& a, uint64_t exponent, bool inverted, const Array& power) {
  const int64_t n = Sizes::of_square(a).rows;
  Operation operation(call, "matmul");
  if (!inverted) operation.refuses_assumptions();
  operation.reads(a);
  operation.writes(power, a.type, {n, n});
  // The transpose's power is the power's transpose, so the result need not be turned.
  const bool turned = !power.last(2).matrix().runs_down_columns();
  const auto work = [&](Job& job, const Piece& piece) {
    if (n == 0) return;
    const auto as_given = [&](const Stack& own) {
      return Array::of(turned ? own.transposed() : own, job.gpu());
    };
    const Block block = job.allocate(piece.all(a).bytes());
    const Stack base = stack_in(block, a.type, n, piece.count());
    if (inverted) {
      const Progress::Stage stage(job.progress(), 0, 0.5);
      invert_one(job, call, piece[a], as_given(base).last(2));
      job.collect();
      job.hold(block);
    } else if (exponent > 0) {
      transfer(job, piece.all(a), as_given(base));
    }
    const Progress::Stage stage(job.progress(), inverted ? 0.5 : 0, 1);
    transfer(job, as_given(raised(job, base, exponent)), piece.all(power));
  };
  const int64_t bytes = a.last(2).bytes() + 1;
  const auto workspace = [&](const Device&) { return 3 * bytes; };
  Routes routes{work};
  if (operation.shape().count() > 1)
    routes.batch.emplace("batched matmul", work, workspace, (32 << 20) / bytes);
  const auto count = static_cast<double>(a.count());
  const int products = count_products(exponent) + (inverted ? 1 : 0);
  const double each = count * static_cast<double>(n) * (is_complex(a.type) ? 4 : 1);
  operation.run(Crossovers().product(products * each, 2 * count), routes);
}

void matrix_power(Call& call, const Array& a, int64_t exponent, const Array& power) {
  if (exponent >= 0) return raise_each(call, a, exponent, false, power);
  const uint64_t positive = 0 - static_cast<uint64_t>(exponent);
  if (positive == 1) return inv(call, a, power);
  if (a.rank <= 2 && !call.status) return raise_each(call, a, positive, true, power);

  // A stack is inverted by its own routes. Members that fail there stay NaN, and the rest go on.
  std::exception_ptr fault;
  try {
    const Progress::Stage stage(call.progress, 0, 0.5);
    inv(call, a, power);
  } catch (const Error& error) {
    constexpr std::array of_a_member{TOW_ERROR_NOT_FINITE, TOW_ERROR_SINGULAR, TOW_ERROR_OVERFLOW,
                                     TOW_ERROR_NOT_POSITIVE_DEFINITE};
    if (std::ranges::count(of_a_member, error.status()) == 0) throw;
    fault = std::current_exception();
  }
  const Outcome inverses = call.outcome;
  call.status.reset();
  call.assume_a = TOW_ASSUME_GENERAL;
  const Progress::Stage stage(call.progress, 0.5, 1);
  Array inverse = power;
  inverse.name = a.name;
  raise_each(call, inverse, positive, false, power);
  call.outcome.warn(inverses.warning, inverses.message);
  if (fault) std::rethrow_exception(fault);
}

}  // namespace

tow_status tow_inv(tow_context context, const tow_array* a, const tow_array* inverse,
                   const tow_options* options) {
  return guarded_call("inv", context, options, [&](Call& call) {
    inv(call, read_array(a, "a"), read_array(inverse, "inverse"));
  });
}

tow_status tow_matrix_power(tow_context context, const tow_array* a, int64_t exponent,
                            const tow_array* power, const tow_options* options) {
  return guarded_call("matrix_power", context, options, [&](Call& call) {
    matrix_power(call, read_array(a, "a"), exponent, read_array(power, "power"));
  });
}
