#include "core/ops/stack_call.hpp"

#include <algorithm>

#include "core/ops/copy.hpp"
#include "core/ops/inverse.hpp"
#include "core/ops/system.hpp"

namespace towline::ops {
namespace {

int core_of(const Array& a, const Array& b, const Array& x) {
  check_types(a.type, b, x);
  return b.rank == 1 || b.rank == a.rank - 1 ? 1 : 2;
}

bool is_same_view(const Array& one, const Array& other) {
  return one.data == other.data && one.same_shape(other) && one.strides == other.strides;
}

std::vector<ColumnSize> measure(Job& job, Matrix columns) {
  auto* const sizes = job.allocate<ColumnSize>(columns.columns);
  job.queue().measure_columns(columns, sizes);
  return fetch(job, sizes, columns.columns);
}

}  // namespace

bool has_stacks(const Call& call, int rank_of_a, const Array& b) {
  return rank_of_a > 2 || b.rank > 2 || call.status;
}

StackCall::StackCall(Call& call, const Array& a, const Array& b, const Array& x)
    : call_(call),
      a_(a),
      b_(b),
      x_(x),
      core_(core_of(a, b, x)),
      shape_(BatchShape::broadcast({{a, 2}, {b, core_}})),
      findings_(call, shape_) {
  const int64_t n = a.shape[a.rank - 1];
  const Matrix first = Stacked{b, core_}.first();
  if (first.rows != n) {
    fail(TOW_ERROR_SHAPE, "b is ", b.describe_shape(), ", so its ",
         core_ == 1 ? "vectors" : "matrices", " have ", first.rows, " rows, but a is ",
         a.describe_shape());
  }
  const Array expected = core_ == 1 ? shape_.with({n}) : shape_.with({n, first.columns});
  if (!x.same_shape(expected)) {
    fail(TOW_ERROR_SHAPE, "x is ", x.describe_shape(), ", but it must be ",
         expected.describe_shape());
  }
  check_output(x);
}

void StackCall::run(Job& job, Extent inputs, int64_t worth_sharing,
                    FunctionRef<void(const Runs&)> solve) {
  findings_.clear();
  const bool in_place = is_same_view(x_, b_);
  const bool entangled =
      x_.extent().overlaps(inputs) || (!in_place && x_.extent().overlaps(b_.extent()));
  Array target = x_;
  if (entangled) {
    Station& home = x_.gpu == on_host ? Station::cpu() : Station::gpu(x_.gpu);
    const Binding binding(home.device());
    const Block block =
        home.pool().allocate(call_.context->account(), x_.count() * size_of(x_.type));
    job.hold(block);
    target = Array::contiguous(block.get(), x_.type, x_.rank, x_.shape.data(), TOW_ROW_MAJOR);
    target.gpu = x_.gpu;
  }
  if (shape_.count() > 0 && a_.shape[a_.rank - 1] > 0) {
    try {
      solve(Runs(shape_, {a_, 2}, {b_, core_}, {target, core_}, worth_sharing));
    } catch (...) {
      call_.input_spent = in_place && !entangled && writing_;
      throw;
    }
  }
  call_.input_spent = in_place || entangled;
  findings_.explain();
  if (entangled) copy_apart(job, target, x_);
  findings_.conclude(job);
}

void StackCall::solve_with_factors(Job& job, const Factors& factors, const Error& warning,
                                   Transpose transpose, const Run& run) {
  constexpr int64_t most_bytes = 256 << 20;
  const int64_t n = factors.order;
  const int64_t k = sides();
  const int64_t most = std::max<int64_t>(
      job.call().room(most_bytes) / std::max<int64_t>(run.x.view.first.bytes(), 1), 1);
  const double least = smallest_normal_of(factors.type) * static_cast<double>(n);
  for (int64_t i = 0; k == 0 && i < run.count(); ++i) {
    findings_.add(run.index(i), warning);
  }
  for (int64_t begin = 0; k > 0 && begin < run.count(); begin += most) {
    job.call().progress.report(0);
    const Run part = run.range(begin, std::min(begin + most, run.count()));
    const Matrix columns =
        Matrix::column_major(job.allocate(part.count() * part.x.view.first.bytes()).get(),
                             factors.type, n, k * part.count());
    const PlacedStack work{{columns.column_range(0, k), part.count(), k * columns.column_stride},
                           job.gpu()};
    copy_apart(job, part.b.array(), work.array());
    const bool check = job.call().check;
    const auto given = check ? measure(job, columns) : std::vector<ColumnSize>{};
    Inverse(job, factors, columns.columns).apply(transpose, columns);
    const auto found = check ? measure(job, columns) : std::vector<ColumnSize>{};

    for (int64_t i = 0; i < part.count(); ++i) {
      tow_status code = TOW_OK;
      for (int64_t j = i * k; check && j < (i + 1) * k && code != TOW_ERROR_NOT_FINITE; ++j) {
        if (given[j].first_not_finite >= 0) {
          code = TOW_ERROR_NOT_FINITE;
        } else if (found[j].first_not_finite >= 0) {
          code = TOW_ERROR_OVERFLOW;
        } else if (code == TOW_OK && given[j].largest > 0 &&
                   found[j].sum * std::min(factors.norm, 1.0) < least) {
          code = TOW_WARNING_INACCURATE;
        }
      }
      if (code < 0) job.queue().fill(work.view[i].data, work.view.stride, 0xFF);
      findings_.add(part.index(i), code != TOW_OK ? Error(code, describe_code(code)) : warning);
    }
    note_writing();
    copy_apart(job, work.array(), part.x.array());
    job.collect();
  }
}

void StackCall::give_up(Job& job, const Error& error, const Run& run) {
  note_writing();
  spoil(job, run.x.array());
  for (int64_t i = 0; i < run.count(); ++i) findings_.add(run.index(i), error);
}

void StackCall::solve_alone(Job& job, const Run& run, FunctionRef<void()> solve) {
  note_writing();
  const Error outcome = Findings::attempt(job.call(), solve);
  if (outcome.status() < 0) return give_up(job, outcome, run);
  findings_.add(run.index(0), outcome);
}

}  // namespace towline::ops
