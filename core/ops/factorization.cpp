#include "core/ops/factorization.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/kept.hpp"
#include "core/ops/lu_factor.hpp"
#include "core/ops/operation.hpp"
#include "core/ops/stack_call.hpp"
#include "core/ops/system.hpp"
#include "core/runtime/choice.hpp"
#include "core/runtime/handles.hpp"
#include "core/runtime/pieces.hpp"

namespace towline::ops {
namespace {

// One matrix of a factorization, or else why it has no factors.
struct Member {
  std::unique_ptr<Kept> kept;
  tow_status failure = TOW_OK;

  Error error() const {
    const char* cause = "it or its factors are not finite";
    if (failure == TOW_ERROR_SINGULAR) cause = "it is singular";
    if (failure == TOW_ERROR_NOT_POSITIVE_DEFINITE) cause = "it is not positive definite";
    return {failure, text("a could not be factored: ", cause)};
  }
};

// A stack of any shape, which is most often that of a single matrix.
struct Factorization {
  std::shared_ptr<const Context> context;
  Type type;
  int64_t order;
  BatchShape shape;
  std::vector<Station*> stations;
  std::vector<Member> members;
  Extent borrowed;               // the part of the caller's memory that may hold factors
  std::optional<Half> cholesky;  // the half that was read, if the factors are Cholesky's

  const char* method() const { return cholesky ? "cholesky" : "lu"; }

  void run(Call& call, std::initializer_list<const Array*> arrays,
           FunctionRef<void(Job&)> work) const {
    for (const Station* const station : stations) {
      if (station->device().alive()) continue;
      fail(TOW_ERROR_HANDLE, "the factorization on ", station->device().traits().name,
           " ended with a device reset, a fork or exit; factor the matrix again");
    }
    call.context = context;
    call.outcome.method = method();
    call.outcome.reason = "the factors are there";
    run_on(*stations.front(), call, arrays, work);
  }

  // Calls `body` for each member that has factors, in a job where they are.
  void for_each(Job& job, FunctionRef<void(Job&, Kept&, int64_t)> body) const {
    if (shape.rank == 0) return members[0].kept ? body(job, *members[0].kept, 0) : void();
    run_pieces(job.call(), lanes(job), std::ssize(members), [&](Call& part, int64_t index) {
      if (!members[index].kept) return;
      Job own(part, members[index].kept->station());
      body(own, *members[index].kept, index);
    });
  }

  // Has `body` write each member's part of the outputs. One that fails gets NaN.
  void write_each(Call& call, const Array& matrices, const Optional& vectors,
                  FunctionRef<void(Job&, Kept&, const Array&, const Optional&)> body) const;

  int lanes(const Job& job) const {
    return lanes_for_large(job, std::ssize(stations), order * order * size_of(type));
  }

  // Stands for a in broadcasting: its matrices lie where the members do.
  Array as_array() {
    Array array = Array::contiguous(members.data(), Type::int32, shape.rank, shape.lengths.data(),
                                    TOW_ROW_MAJOR);
    for (int64_t& stride : array.strides)
      stride = stride / size_of(Type::int32) * int64_t{sizeof(Member)};
    const Array whole = shape.with({order, order});
    return {.name = "a",
            .data = array.data,
            .type = type,
            .rank = whole.rank,
            .shape = whole.shape,
            .strides = array.strides};
  }
};

HandleTable<Factorization>& factorizations() {
  static auto* const table = new HandleTable<Factorization>("factorization", 0xF1);
  return *table;
}

// The matrix or vector of the member with this number.
Array part_of(const Array& whole, const BatchShape& shape, int64_t index) {
  const std::vector<Operand> operands{{&whole, whole, whole.rank - shape.rank, false}};
  return Item(operands, shape, index)[whole];
}

Optional part_of(const Optional& whole, const BatchShape& shape, int64_t index) {
  return whole ? Optional(part_of(*whole, shape, index)) : std::nullopt;
}

void Factorization::write_each(
    Call& call, const Array& matrices, const Optional& vectors,
    FunctionRef<void(Job&, Kept&, const Array&, const Optional&)> body) const {
  const Array& other = vectors ? *vectors : matrices;
  for (const Array* const output : {&matrices, &other}) {
    if (!output->extent().overlaps(borrowed)) continue;
    fail(TOW_ERROR_ARGUMENT, output->name, " overlaps a, which holds the factors");
  }
  Findings findings(call, shape);
  run(call, {&matrices, &other, call.status ? &*call.status : &other}, [&](Job& job) {
    if (shape.rank == 0 && !call.status) {
      if (!members[0].kept) throw members[0].error();
      return body(job, *members[0].kept, matrices, vectors);
    }
    run_pieces(call, lanes(job), std::ssize(members), [&](Call& part, int64_t index) {
      const Member& member = members[index];
      const Array matrix = part_of(matrices, shape, index);
      const Optional vector = part_of(vectors, shape, index);
      Job own(part, member.kept ? member.kept->station() : job.station());
      const Error outcome = Findings::attempt(part, [&] {
        if (!member.kept) throw member.error();
        body(own, *member.kept, matrix, vector);
      });
      if (outcome.status() < 0) spoil(own, matrix);
      if (outcome.status() < 0 && vector) spoil(own, *vector);
      own.finish();
      findings.add(index, outcome);
    });
    findings.conclude(job);
  });
}

// Gives the factors of the member with this number.
using Maker = FunctionRef<std::unique_ptr<Kept>(Job&, int64_t)>;

void make_stack(Job& job, const Array& a, Factorization& made, Findings& findings, Maker make) {
  Call& call = job.call();
  findings.clear();
  made.stations = stations_for_pieces(job, a.gpu == on_host);
  call.outcome.method = made.method();
  const bool expendable = call.overwrite_a && !a.overlaps_itself() && !a.read_only;
  call.input_spent = expendable && a.gpu == job.gpu();
  run_pieces(call, made.lanes(job), std::ssize(made.members), [&](Call& part, int64_t index) {
    Member& member = made.members[index];
    part.overwrite_a = expendable;
    Job own(part, *made.stations[index % made.stations.size()]);
    const Error outcome = Findings::attempt(part, [&] { member.kept = make(own, index); });
    member.failure = std::min<tow_status>(outcome.status(), TOW_OK);
    findings.add(index, outcome);
    if (index == 0 && member.kept) call.outcome.method = part.outcome.method;
  });
  findings.conclude(job);
}

// `a` holds the matrices or their factors, and `other` is any further input.
uintptr_t make_factorization(Call& call, const Array& a, const Array& other, bool cholesky,
                             Maker make) {
  const int64_t n = a.shape[a.rank - 1];
  const BatchShape shape = BatchShape::broadcast({{a, 2}});
  Findings findings(call, shape);
  const auto made = std::make_shared<Factorization>(
      Factorization{call.context, a.type, n, shape, {}, {}, {}, {}});
  if (cholesky) made->cholesky = call.half(Half::upper);
  run_on_best_device(call, {&a, &other, call.status ? &*call.status : &a}, is_worth_a_gpu(n, 1),
                     [&](Job& job) {
                       made->members = std::vector<Member>(shape.count());
                       if (shape.rank > 0 || call.status)
                         return make_stack(job, a, *made, findings, make);
                       made->members[0].kept = make(job, 0);
                       made->stations = {&made->members[0].kept->station()};
                     });
  const auto borrows = [](const Member& member) {
    return member.kept && !member.kept->factors()->lu.factors.block;
  };
  if (std::ranges::any_of(made->members, borrows)) made->borrowed = a.extent();
  return factorizations().add(made);
}

void solve_run(Call& call, StackCall& whole, Station& elsewhere, Transpose transpose,
               const Run& run) {
  const auto& member = *run.a.view.first.as<Member>();
  Job job(call, member.kept ? member.kept->station() : elsewhere);
  if (!member.kept) {
    whole.give_up(job, member.error(), run);
  } else if (const auto factors = member.kept->factors(); run.count() > 1 && !factors->mixed) {
    member.kept->describe(call);
    const Error warning = Findings::attempt(call, [&] { judge(call, *factors); });
    whole.solve_with_factors(job, *factors, warning, transpose, run);
  } else {
    for (int64_t i = 0; i < run.count(); ++i) {
      whole.solve_alone(job, run.range(i, i + 1),
                        [&] { member.kept->solve(job, transpose, run.b[i], run.x[i]); });
      job.collect();
    }
  }
  job.finish();
}

void check_shape(const Array& array, const Array& wanted) {
  if (array.same_shape(wanted)) return;
  fail(TOW_ERROR_SHAPE, array.name, " is ", array.describe_shape(), ", but it must be ",
       wanted.describe_shape());
}

void check_result(const Array& output, const Array& shape, bool type_fits, const char* wanted) {
  if (!type_fits) {
    fail(TOW_ERROR_TYPE, output.name, " is ", name_of(output.type), ", but it must be ", wanted);
  }
  check_shape(output, shape);
  check_output(output);
}

void check_real_result(const Array& output, const BatchShape& shape) {
  check_result(output, shape.with({}), is_floating(output.type) && !is_complex(output.type),
               "float32 or float64");
}

void check_matrices(const Array& output, const Factorization& made) {
  check_result(output, made.shape.with({made.order, made.order}), output.type == made.type,
               name_of(made.type));
}

using Results = std::vector<std::complex<double>>;

// What a member without factors gives: `if_singular`, or else NaN.
Results results_for(const Factorization& factorization, double if_singular) {
  Results results;
  results.reserve(factorization.members.size());
  for (const Member& member : factorization.members) {
    results.emplace_back(member.failure == TOW_ERROR_SINGULAR ? if_singular : NAN);
  }
  return results;
}

}  // namespace

uintptr_t factor(Call& call, const Array& a) {
  check_matrix(a);
  const BatchShape shape = BatchShape::broadcast({{a, 2}});
  return make_factorization(call, a, a, call.assume_a == TOW_ASSUME_POSITIVE_DEFINITE,
                            [&](Job& job, int64_t index) {
                              return std::make_unique<Kept>(job, part_of(a, shape, index));
                            });
}

uintptr_t import_factors(Call& call, const Array& factors, const Optional& pivots) {
  const int64_t n = Sizes::of_square(factors).rows;
  const BatchShape shape = BatchShape::broadcast({{factors, 2}});
  if (pivots) {
    check_pivot_type(*pivots);
    check_shape(*pivots, shape.with({n}));
    if (call.assume_a == TOW_ASSUME_POSITIVE_DEFINITE) {
      fail(TOW_ERROR_ARGUMENT, "pivots must be null, since a Cholesky factor has none");
    }
  }
  call.overwrite_a = false;
  return make_factorization(call, factors, pivots ? *pivots : factors, !pivots,
                            [&](Job& job, int64_t index) {
                              return std::make_unique<Kept>(job, part_of(factors, shape, index),
                                                            part_of(pivots, shape, index));
                            });
}

void release_factorization(uintptr_t handle) { factorizations().remove(handle); }

void solve_with(Call& call, uintptr_t handle, Transpose transpose, const Array& b, const Array& x) {
  const auto factorization = factorizations().get(handle);
  if (x.extent().overlaps(factorization->borrowed)) {
    fail(TOW_ERROR_ARGUMENT, "x overlaps a, which holds the factors");
  }
  if (!has_stacks(call, factorization->shape.rank + 2, b)) {
    const Member& member = factorization->members[0];
    check_right_hand_sides(factorization->type, factorization->order, b, x);
    if (!member.kept) throw member.error();
    return factorization->run(call, {&b, &x},
                              [&](Job& job) { member.kept->solve(job, transpose, b, x); });
  }
  const Array a = factorization->as_array();
  StackCall whole(call, a, b, x);
  factorization->run(call, {&b, &x, call.status ? &*call.status : &x}, [&](Job& job) {
    whole.run(job, {}, 2, [&](const Runs& runs) {
      const int64_t most = runs[0].a.view.stride == 0 ? runs[0].count() : 1;
      run_pieces(call, factorization->lanes(job), runs.count_pieces(most),
                 [&](Call& part, int64_t index) {
                   solve_run(part, whole, job.station(), transpose, runs.piece(most, index));
                   if (index == 0 && *part.outcome.method != '\0')
                     call.outcome.method = part.outcome.method;
                 });
    });
  });
}

void rcond(Call& call, uintptr_t handle, const Array& rcond) {
  const auto factorization = factorizations().get(handle);
  check_real_result(rcond, factorization->shape);
  factorization->run(call, {&rcond}, [&](Job& job) {
    Results results = results_for(*factorization, 0);
    factorization->for_each(
        job, [&](Job& own, Kept& kept, int64_t index) { results[index] = kept.rcond(own); });
    store(job, results, rcond);
  });
}

void slogdet(Call& call, uintptr_t handle, const Array& sign, const Array& logabsdet) {
  const auto factorization = factorizations().get(handle);
  const Type type = factorization->type;
  check_result(sign, factorization->shape.with({}), sign.type == type, name_of(type));
  check_real_result(logabsdet, factorization->shape);
  factorization->run(call, {&sign, &logabsdet}, [&](Job& job) {
    Results signs = results_for(*factorization, 0);
    Results logarithms = results_for(*factorization, -HUGE_VAL);
    factorization->for_each(job, [&](Job& own, Kept& kept, int64_t index) {
      const Determinant determinant = kept.determinant(own);
      signs[index] = determinant.sign();
      logarithms[index] = determinant.logarithm();
    });
    store(job, signs, sign);
    store(job, logarithms, logabsdet);
  });
}

void invert_factors(Call& call, uintptr_t handle, const Array& inverse) {
  const auto factorization = factorizations().get(handle);
  check_matrices(inverse, *factorization);
  factorization->write_each(
      call, inverse, std::nullopt,
      [](Job& job, Kept& kept, const Array& matrix, const Optional&) { kept.invert(job, matrix); });
}

void export_factors(Call& call, uintptr_t handle, const Array& factors, const Optional& pivots) {
  const auto factorization = factorizations().get(handle);
  const std::optional<Half> cholesky = factorization->cholesky;
  check_matrices(factors, *factorization);
  if (cholesky && pivots) {
    fail(TOW_ERROR_ARGUMENT, "pivots must be null, since a Cholesky factor has none");
  }
  if (!cholesky && !pivots) fail(TOW_ERROR_ARGUMENT, "pivots is null, but the factors are LU's");
  if (pivots) {
    check_pivot_type(*pivots);
    check_result(*pivots, factorization->shape.with({factorization->order}), true, "");
  }
  factorization->write_each(call, factors, pivots,
                            [&](Job& job, Kept& kept, const Array& matrix, const Optional& rows) {
                              kept.write(job, matrix, rows, cholesky.value_or(Half::upper));
                            });
}

}  // namespace towline::ops
