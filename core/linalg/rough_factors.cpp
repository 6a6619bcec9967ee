#include "core/linalg/rough_factors.hpp"

#include "core/base/scalar.hpp"
#include "core/linalg/equilibration.hpp"
#include "core/linalg/ldl.hpp"

namespace towline {
namespace {

// Powers of two that bring each exponent to zero; empty where one is out of range.
std::vector<double> scales_for(Type type, const std::vector<int32_t>& exponents) {
  // In single precision, the probe must stay in range with the scales applied.
  const int32_t most = is_double(type) ? 1022 : 60;
  std::vector<double> scales;
  scales.reserve(exponents.size());
  for (const int32_t exponent : exponents) {
    if (exponent < -most || exponent > most) return {};
    scales.push_back(std::ldexp(1.0, -exponent));
  }
  return scales;
}

bool can_be_scaled(const Factors& factors) {
  return !factors.rough->rows.empty() && !factors.rough->columns.empty() &&
         (!(factors.norm > 0) || is_moderate(factors.type, factors.norm));
}

// Single-precision factors are judged by their growth, and rough ones must get the same verdict.
void measure_growth(Job& job, Factors& factors) {
  const std::vector<FactorColumn> columns = factors.measure_columns(job);
  for (int64_t j = 0; j < factors.order; ++j) {
    factors.growth =
        std::max(factors.growth, columns[j].update / factors.rough->columns[j] / factors.norm);
  }
}

// Columns are scaled as they arrive. Rows are known only after the last, and seldom need it, so the
// factorization starts without and starts again if one turns out to be small.
std::optional<Factors> scale_and_factor(Job& job, Source& source, const FactorPlan& plan) {
  constexpr int32_t smallest_unscaled_row = -5;
  Factors factors(source.view, plan);
  const int64_t n = factors.order;
  const StoredMatrix single = job.matrix(single_of(factors.type), n, n);
  Arrival arrival(job, source, Arrival::part_to_copy(job, source, !plan.lasting || source.block));
  const Matrix a = arrival.matrix().view;
  std::vector<int32_t> column_exponents;
  auto* const sizes = job.allocate<ColumnSize>(n);
  auto* const exponents = job.allocate<int32_t>(n);
  job.queue().fill(reinterpret_cast<std::byte*>(exponents), n * int64_t{sizeof(int32_t)}, 0x80);

  std::vector<int32_t> row_exponents;
  const auto admit = [&](int64_t begin, int64_t end) {
    arrival.await(end);
    job.queue().measure_columns(a.column_range(begin, end), sizes + begin);
    job.queue().narrow(a.column_range(begin, end), sizes + begin, exponents, false,
                       single.view.column_range(begin, end));
    const std::vector<ColumnSize> fresh = fetch(job, sizes + begin, end - begin);
    factors.inspect(job, plan, fresh, begin);
    for (const ColumnSize& size : fresh) column_exponents.push_back(exponent_of(size.largest));
    if (end < n) return true;
    row_exponents = fetch(job, exponents, n);
    if (arrival.matrix().block) source = {{a, job.gpu()}, arrival.matrix().block, true};
    return std::ranges::min(row_exponents) >= smallest_unscaled_row;
  };
  std::optional<Lu> lu = factor_in_place(job, single, true, {arrival.gradual(), admit, true});

  factors.rough = {lu ? std::vector<double>(n, 1.0) : scales_for(factors.type, row_exponents),
                   scales_for(factors.type, column_exponents)};
  if (!can_be_scaled(factors)) {
    job.outcome().explain("a cannot be scaled into single precision");
    return std::nullopt;
  }
  if (!lu) {
    job.queue().narrow(a, sizes, exponents, true, single.view);
    job.collect();
    lu = factor_in_place(job, single, true);
  }
  factors.lu = std::move(lu).value();
  factors.original = arrival.matrix();
  if (!is_double(factors.type) && plan.check) measure_growth(job, factors);
  return factors;
}

// An entry is below the largest of its row and of its column, so each takes half of its exponent.
std::optional<Factors> scale_and_factor_half(Job& job, const Source& a, const FactorPlan& plan) {
  Factors factors(a.view, plan);
  const int64_t n = factors.order;
  std::vector<ColumnSize> sizes = measure(job, a.view);
  factors.inspect(job, plan, sizes, 0);
  std::vector<int32_t> exponents;
  for (ColumnSize& size : sizes) {
    exponents.push_back((exponent_of(size.largest) + 1) >> 1);
    size.largest = std::ldexp(0.5, exponents.back());
  }
  factors.rough = {scales_for(factors.type, exponents), scales_for(factors.type, exponents)};
  if (!can_be_scaled(factors)) return std::nullopt;

  const StoredMatrix single = job.matrix(single_of(factors.type), n, n);
  auto* const of_columns = job.allocate<ColumnSize>(n);
  auto* const of_rows = job.allocate<int32_t>(n);
  send(job, sizes, of_columns);
  send(job, exponents, of_rows);
  // Strips spare most of the upper half.
  const int64_t width = std::max<int64_t>(round_up(n / 8, 128), 1024);
  for (int64_t left = 0; left < n; left += width) {
    const auto strip = [&](Matrix m) {
      return m.block(left, left, n - left, std::min(width, n - left));
    };
    job.queue().narrow(strip(a.view), of_columns + left, of_rows + left, true, strip(single.view));
  }
  factors.lu = factor_symmetric_in_place(job, single, plan.symmetry.value());
  factors.symmetric = true;
  factors.original = {a.view, a.block};
  return factors;
}

std::optional<Factors> if_memory_allows(Job& job, FunctionRef<std::optional<Factors>()> factor) {
  std::optional<Factors> factors;
  try {
    factors = factor();
  } catch (const Error& error) {
    if (error.status() != TOW_ERROR_OUT_OF_MEMORY) throw;
    job.outcome().explain("there is no memory for a copy in single precision");
  }
  job.collect();
  return factors;
}

}  // namespace

std::optional<Factors> factor_mixed(Job& job, Source& a, const FactorPlan& plan) {
  return if_memory_allows(job, [&] { return scale_and_factor(job, a, plan); });
}

std::optional<Factors> factor_symmetric(Job& job, const Source& a, const FactorPlan& plan) {
  return if_memory_allows(job, [&] { return scale_and_factor_half(job, a, plan); });
}

}  // namespace towline
