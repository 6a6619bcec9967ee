#include "core/ops/factorization.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/scalar.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/kept.hpp"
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
    return {failure, text("a could not be factored: ", failure == TOW_ERROR_SINGULAR
                                                           ? "it is singular"
                                                           : "it or its factors are not finite")};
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
  Extent borrowed;  // the part of the caller's memory that may hold factors

  void run(Call& call, std::initializer_list<const Array*> arrays,
           FunctionRef<void(Job&)> work) const {
    for (const Station* const station : stations) {
      if (station->device().alive()) continue;
      fail(TOW_ERROR_HANDLE, "the factorization on ", station->device().traits().name,
           " ended with a device reset, a fork or exit; factor the matrix again");
    }
    call.context = context;
    call.outcome.method = "lu";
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

void factor_stack(Job& job, const Array& a, Factorization& made, Findings& findings) {
  Call& call = job.call();
  findings.clear();
  made.stations = stations_for_pieces(job, a.gpu == on_host);
  call.outcome.method = "lu";
  const Runs runs(made.shape, {a, 2}, {a, 2}, {a, 2}, INT64_MAX);
  const bool expendable = call.overwrite_a && !a.overlaps_itself() && !a.read_only;
  call.input_spent = expendable && a.gpu == job.gpu();
  run_pieces(call, made.lanes(job), std::ssize(made.members), [&](Call& part, int64_t index) {
    const Run one = runs.piece(1, index);
    Member& member = made.members[one.index(0)];
    part.overwrite_a = expendable;
    Job own(part, *made.stations[index % made.stations.size()]);
    const Error outcome =
        Findings::attempt(part, [&] { member.kept = std::make_unique<Kept>(own, one.a[0]); });
    member.failure = std::min<tow_status>(outcome.status(), TOW_OK);
    findings.add(one.index(0), outcome);
    if (index == 0 && member.kept) call.outcome.method = part.outcome.method;
  });
  findings.conclude(job);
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

void check_result(const Array& output, const BatchShape& shape, bool type_fits,
                  const char* wanted) {
  if (!type_fits) {
    fail(TOW_ERROR_TYPE, output.name, " is ", name_of(output.type), ", but it must be ", wanted);
  }
  if (!output.same_shape(shape.with({}))) {
    fail(TOW_ERROR_SHAPE, output.name, " is ", output.describe_shape(), ", but it must be ",
         shape.with({}).describe_shape());
  }
  check_output(output);
}

void check_real_result(const Array& output, const BatchShape& shape) {
  check_result(output, shape, is_floating(output.type) && !is_complex(output.type),
               "float32 or float64");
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

void write(Job& job, const Results& results, const Array& output) {
  if (results.empty()) return;
  dispatch(output.type, [&]<class T>(T) {
    std::vector<T> converted(results.size());
    std::ranges::transform(results, converted.begin(), [](std::complex<double> value) {
      if constexpr (is_complex_v<T>) {
        return static_cast<T>(value);
      } else {
        return static_cast<T>(value.real());
      }
    });
    copy_apart(job,
               Array::contiguous(converted.data(), output.type, output.rank, output.shape.data(),
                                 TOW_ROW_MAJOR),
               output);
  });
}

}  // namespace

uintptr_t factor(Call& call, const Array& a) {
  check_matrix(a);
  const int64_t n = a.shape[a.rank - 1];
  const BatchShape shape = BatchShape::broadcast({{a, 2}});
  Findings findings(call, shape);
  const auto made =
      std::make_shared<Factorization>(Factorization{call.context, a.type, n, shape, {}, {}, {}});
  run_on_best_device(call, {&a, call.status ? &*call.status : &a}, is_worth_a_gpu(n, 1),
                     [&](Job& job) {
                       made->members = std::vector<Member>(shape.count());
                       if (shape.rank > 0 || call.status)
                         return factor_stack(job, a, *made, findings);
                       made->stations = {&job.station()};
                       made->members[0].kept = std::make_unique<Kept>(job, a);
                     });
  const auto borrows = [](const Member& member) {
    return member.kept && !member.kept->factors()->lu.factors.block;
  };
  if (std::ranges::any_of(made->members, borrows)) made->borrowed = a.extent();
  return factorizations().add(made);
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
    write(job, results, rcond);
  });
}

void slogdet(Call& call, uintptr_t handle, const Array& sign, const Array& logabsdet) {
  const auto factorization = factorizations().get(handle);
  const Type type = factorization->type;
  check_result(sign, factorization->shape, sign.type == type, name_of(type));
  check_real_result(logabsdet, factorization->shape);
  factorization->run(call, {&sign, &logabsdet}, [&](Job& job) {
    Results signs = results_for(*factorization, 0);
    Results logarithms = results_for(*factorization, -HUGE_VAL);
    factorization->for_each(job, [&](Job& own, Kept& kept, int64_t index) {
      const Kept::Determinant determinant = kept.determinant(own);
      signs[index] = determinant.sign;
      logarithms[index] = determinant.logarithm;
    });
    write(job, signs, sign);
    write(job, logarithms, logabsdet);
  });
}

}  // namespace towline::ops
