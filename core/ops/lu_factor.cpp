#include "core/ops/lu_factor.hpp"

#include <algorithm>

#include "core/ops/factors.hpp"
#include "core/ops/halves.hpp"
#include "core/ops/operation.hpp"
#include "core/ops/small_stack.hpp"

namespace towline::ops {
namespace {

// Where a GPU overtakes the CPU, from host arrays. Measured on an H100 beside 16 cores.
constexpr int64_t order_for_gpu = 512;

// From 1, or 0 if there is none.
int64_t first_zero(std::span<const std::complex<double>> pivots) {
  const auto zero = std::ranges::find(pivots, 0.0);
  return zero == pivots.end() ? 0 : zero - pivots.begin() + 1;
}

void factor_one(Job& job, const Array& a, const Array& lu, const Array& pivots) {
  Call& call = job.call();
  const Lu made = factor_plainly(job, place_of(a), call.check, &lu);
  const Matrix& factors = made.factors.view;
  const int64_t k = std::ssize(made.pivots);
  call.outcome.failed_pivot =
      first_zero(fetch_entries(job, diagonals_of(alone(factors.block(0, 0, k, k)))));
  call.input_spent |= lu.extent().overlaps(a.extent());
  store_pivots(job, made.pivots, 0, pivots);
  store(job, factors, lu);
  if (call.outcome.failed_pivot > 0) {
    call.outcome.warn(TOW_WARNING_SINGULAR, describe_singular(call, call.outcome.failed_pivot));
  }
}

void factor_many(Job& job, const Run& run, Findings& findings) {
  const Call& call = job.call();
  const Stack lu = pack(job, run.a, Half::lower, Above::copied);
  const int64_t n = lu.first.rows;
  std::vector<ColumnSize> sizes;
  if (call.check)
    sizes = measure(job, Matrix::column_major(lu.first.data, lu.first.type, n * n, lu.count));
  auto* const rows = job.allocate<int32_t>(n * lu.count);
  job.queue().algebra().factor_each(lu, rows);
  store_pivots(job, fetch(job, rows, n * lu.count), 1, run.b.array());
  const std::vector<std::complex<double>> pivots = fetch_entries(job, diagonals_of(lu));
  unpack(job, lu, run.x, Half::lower, Above::copied);
  for (int64_t i = 0; i < lu.count; ++i) {
    if (const int64_t place = call.check ? sizes[i].first_not_finite : -1; place >= 0) {
      findings.add(run.index(i), not_finite(call, "a", place % n, place / n));
      spoil(job, run.x[i]);
      spoil(job, run.b[i]);
    } else if (const int64_t zero = first_zero(std::span(pivots).subspan(i * n, n)); zero > 0) {
      findings.add(run.index(i), {TOW_WARNING_SINGULAR, describe_singular(call, zero)});
    }
  }
}

}  // namespace

void check_pivot_type(const Array& pivots) {
  if (!is_floating(pivots.type)) return;
  fail(TOW_ERROR_TYPE, "pivots is ", name_of(pivots.type), ", but it must be int32 or int64");
}

void store_pivots(Job& job, const std::vector<int32_t>& rows, int base, const Array& pivots) {
  std::vector<std::complex<double>> counted(rows.size());
  std::ranges::transform(rows, counted.begin(),
                         [&](int32_t row) { return row - base + job.call().index_base; });
  store(job, counted, pivots);
}

std::vector<int32_t> load_pivots(Job& job, const Array& pivots) {
  const int64_t n = pivots.shape[0];
  const int base = job.call().index_base;
  std::vector<int32_t> rows(n);
  const auto read = [&]<class T>(std::vector<T> given) {
    transfer(job, place_of(pivots), {Matrix::column_major(given.data(), pivots.type, n, 1)});
    for (int64_t k = 0; k < n; ++k) {
      if (given[k] < base || given[k] >= n + base) {
        fail(TOW_ERROR_ARGUMENT, "pivots holds ", given[k], " at place ", k + base,
             ", but the rows count from ", base, " to ", n - 1 + base);
      }
      rows[k] = to_int(given[k] - base);
    }
  };
  pivots.type == Type::int32 ? read(std::vector<int32_t>(n)) : read(std::vector<int64_t>(n));
  return rows;
}

void lu_factor(Call& call, const Array& a, const Array& lu, const Array& pivots) {
  const Sizes sizes = Sizes::of(a);
  check_pivot_type(pivots);
  Operation operation(call, "lu");
  operation.reads(a);
  operation.writes(lu, a.type, {sizes.rows, sizes.columns});
  operation.writes(pivots, pivots.type, {sizes.least()});
  if (const SmallStack stack{a, {lu, 2}, {pivots, 1}}; stack.suits(Algebra::widest_in_each)) {
    return stack.run(
        call, "batched lu", stack.reaches(order_for_gpu),
        [](Job& job, const Run& run, Findings& findings) { factor_many(job, run, findings); });
  }
  operation.run(sizes.reach(order_for_gpu), [&](Job& job, const Item& item) {
    factor_one(job, item[a], item[lu], item[pivots]);
  });
}

}  // namespace towline::ops
