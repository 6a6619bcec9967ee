#include "core/ops/lu_factor.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/scalar.hpp"
#include "core/ops/factors.hpp"
#include "core/ops/halves.hpp"
#include "core/ops/operation.hpp"
#include "core/ops/small_stack.hpp"

namespace towline::ops {
namespace {

// From here an H100 is about twice as fast as its host's 16 cores, on host arrays.
constexpr int64_t order_for_gpu = 256;

// From 1, or 0 if there is none.
int64_t first_zero(std::span<const std::complex<double>> pivots) {
  const auto zero = std::ranges::find(pivots, 0.0);
  return zero == pivots.end() ? 0 : zero - pivots.begin() + 1;
}

std::optional<Error> overflow(const Call& call, std::span<const std::complex<double>> pivots) {
  const auto bad = std::ranges::find_if_not(pivots, is_finite<std::complex<double>>);
  if (!call.check || bad == pivots.end()) return std::nullopt;
  return Error(TOW_ERROR_OVERFLOW,
               text("the factors of a overflow in column ", bad - pivots.begin() + call.index_base,
                    "; scale a towards 1"));
}

void factor_one(Job& job, const Array& a, const Array& lu, const Array& pivots) {
  Call& call = job.call();
  const Lu made = factor_plainly(job, place_of(a), call.check, &lu);
  const Matrix& factors = made.factors.view;
  const int64_t k = std::ssize(made.pivots);
  const auto diagonal = fetch_entries(job, diagonals_of(alone(factors.block(0, 0, k, k))));
  if (const std::optional<Error> error = overflow(call, diagonal)) throw Error(*error);
  call.outcome.failed_pivot = first_zero(diagonal);
  store_pivots(job, made.pivots, 0, pivots);
  store(job, factors, lu);
  if (call.outcome.failed_pivot > 0) {
    call.outcome.warn(TOW_WARNING_SINGULAR, describe_singular(call, call.outcome.failed_pivot));
  }
  warn_of_subnormals(job, a.type, diagonal);
}

void deliver_many(Job& job, const FactoredStack& made, const Run& run, Findings& findings) {
  const Call& call = job.call();
  const auto& [lu, rows, pivots, sizes] = made;
  const int64_t n = lu.first.rows;
  store_pivots(job, rows, 1, run.b.array());
  unpack(job, lu, run.x, Half::lower, Above::copied);
  for (int64_t i = 0; i < lu.count; ++i) {
    const int64_t place = call.check ? sizes[i].first_not_finite : -1;
    const std::optional<Error> error = place >= 0
                                           ? not_finite(call, "a", place % n, place / n)
                                           : overflow(call, std::span(pivots).subspan(i * n, n));
    if (error) {
      findings.add(run.index(i), *error);
      spoil(job, run.x[i]);
      spoil(job, run.b[i]);
    } else if (const int64_t zero = first_zero(std::span(pivots).subspan(i * n, n)); zero > 0) {
      findings.add(run.index(i), {TOW_WARNING_SINGULAR, describe_singular(call, zero)});
    }
  }
}

}  // namespace

void factor_small(Job& job, const PlacedStack& a, bool measured,
                  FunctionRef<void(Job&, const FactoredStack&)> use) {
  FactoredStack made{pack(job, a, Half::lower, Above::copied), {}, {}, {}};
  const Matrix& first = made.lu.first;
  const int64_t n = first.rows;
  const int64_t count = made.lu.count;
  if (measured)
    made.sizes = measure(job, Matrix::column_major(first.data, first.type, n * n, count));
  auto* const rows = job.allocate<int32_t>(n * count);
  job.queue().algebra().factor_each(made.lu, rows);
  made.rows = fetch(job, rows, n * count);
  made.pivots = fetch_entries(job, diagonals_of(made.lu));

  // cuBLAS leaves the factors unfinished after a zero pivot, and promises nothing of a pivot whose
  // square is out of range.
  const double least = std::sqrt(smallest_normal_of(first.type));
  const auto is_ordinary = [&](std::complex<double> pivot) {
    return magnitude(pivot) > 2 * least && magnitude(pivot) * least < 1;
  };
  if (job.gpu() == on_host || std::ranges::all_of(made.pivots, is_ordinary)) return use(job, made);
  Job host(job.call(), Station::cpu());
  factor_small(host, a, measured, use);
}

void warn_of_subnormals(Job& job, Type type, std::span<const std::complex<double>> pivots) {
  // OpenBLAS leaves such a pivot's column undivided. The last has no column.
  const auto is_subnormal = [&](std::complex<double> pivot) {
    return pivot != 0.0 && largest_part(pivot) < smallest_normal_of(type);
  };
  if (job.gpu() != on_host || !job.call().check || pivots.empty()) return;
  if (std::none_of(pivots.begin(), pivots.end() - 1, is_subnormal)) return;
  job.call().outcome.warn(TOW_WARNING_INACCURATE,
                          "a's factors lost digits to underflow; scale a up");
}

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
  operation.refuses_assumptions();
  operation.reads(a);
  operation.writes(lu, a.type, {sizes.rows, sizes.columns});
  operation.writes(pivots, pivots.type, {sizes.least()});
  if (const SmallStack stack{a, {lu, 2}, {pivots, 1}}; stack.suits(Algebra::widest_in_each)) {
    return stack.run(
        call, "batched lu", stack.is_large(), [](Job& job, const Run& run, Findings& findings) {
          factor_small(job, run.a, job.call().check, [&](Job& holder, const FactoredStack& made) {
            deliver_many(holder, made, run, findings);
          });
        });
  }
  operation.run(sizes.reach(order_for_gpu), [&](Job& job, const Item& item) {
    factor_one(job, item[a], item[lu], item[pivots]);
  });
}

}  // namespace towline::ops
