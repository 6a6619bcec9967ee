#include "core/ops/factors.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/scalar.hpp"
#include "core/runtime/arrival.hpp"

namespace towline::ops {
namespace {

// Measures and checks a's columns as they reach the device.
class Inspection {
 public:
  Inspection(Job& job, Arrival& arrival)
      : job_(job),
        arrival_(arrival),
        on_device_(job.allocate<ColumnSize>(arrival.matrix().view.columns)) {}

  void admit(int64_t begin, int64_t end) {
    arrival_.await(end);
    job_.queue().measure_columns(arrival_.matrix().view.column_range(begin, end),
                                 on_device_ + begin);
    const std::vector<ColumnSize> fresh = fetch(job_, on_device_ + begin, end - begin);
    require_finite(job_.call(), "a", fresh, begin, false);
    sizes_.insert(sizes_.end(), fresh.begin(), fresh.end());
  }

  const ColumnSize* on_device() const { return on_device_; }
  const std::vector<ColumnSize>& sizes() const { return sizes_; }
  double norm() const { return std::ranges::max(sizes_, {}, &ColumnSize::sum).sum; }

 private:
  Job& job_;
  Arrival& arrival_;
  ColumnSize* on_device_;
  std::vector<ColumnSize> sizes_;
};

Arrival bring(Job& job, const Input& input, bool usable_as_it_is) {
  const Matrix& a = input.matrix.view;
  if (usable_as_it_is && input.matrix.gpu == job.gpu() && a.is_aligned()) {
    return {job, StoredMatrix{a, input.block}};
  }
  job.hold(input.block);
  return {job, input.matrix};
}

void examine_factors(Job& job, Factors& factors, FactorColumn* on_device) {
  job.queue().measure_factors(factors.lu.factors.view, on_device);
  factors.columns = fetch(job, on_device, factors.order);
  const double smallest = smallest_normal_of(factors.type);
  for (int64_t j = 0; j < factors.order; ++j) {
    const FactorColumn& column = factors.columns[j];
    const std::complex<double> pivot(column.pivot_re, column.pivot_im);
    const int64_t place = j + job.call().index_base;
    if (pivot == 0.0) {
      fail(TOW_ERROR_SINGULAR, "a is singular: the pivot in column ", place, " is zero");
    }
    // Dividing by a complex pivot overflows once the sum of its parts does, at 4 / smallest.
    if (job.call().check && !(magnitude(pivot) * smallest < 4)) {
      fail(TOW_ERROR_OVERFLOW, "the factors of a overflow in column ", place,
           "; scale a towards 1, or use a wider type");
    }
    factors.growth = std::max(factors.growth, column.update / factors.norm);
    if (largest_part(pivot) < smallest) factors.subnormal_pivot = true;
  }
}

// Powers of two that bring each exponent to zero; empty where one is not a normal double.
std::vector<double> scales_for(const std::vector<int32_t>& exponents) {
  std::vector<double> scales;
  scales.reserve(exponents.size());
  for (const int32_t exponent : exponents) {
    if (exponent < -1022 || exponent > 1022) return {};
    scales.push_back(std::ldexp(1.0, -exponent));
  }
  return scales;
}

// Columns are scaled as they arrive. Rows are known only after the last, and seldom need it, so the
// factorization starts without and starts again if one turns out to be small.
std::optional<Factors> scale_and_factor(Job& job, Input& input, bool own_copy) {
  constexpr int32_t smallest_unscaled_row = -5;
  const Type type = input.matrix.view.type;
  const int64_t n = input.matrix.view.rows;
  const StoredMatrix single = StoredMatrix::allocate(job, single_of(type), n, n);
  Arrival arrival = bring(job, input, !own_copy);
  const Matrix a = arrival.matrix().view;
  Inspection inspection(job, arrival);
  auto* const exponents = job.allocate<int32_t>(n);
  job.queue().fill(reinterpret_cast<std::byte*>(exponents), n * int64_t{sizeof(int32_t)}, 0x80);

  std::vector<int32_t> row_exponents;
  const auto admit = [&](int64_t begin, int64_t end) {
    inspection.admit(begin, end);
    job.queue().narrow(a.column_range(begin, end), inspection.on_device() + begin, exponents, false,
                       single.view.column_range(begin, end));
    if (end < n) return true;
    row_exponents = fetch(job, exponents, n);
    if (arrival.matrix().block) input = {{a, job.gpu()}, arrival.matrix().block, true};
    return std::ranges::min(row_exponents) >= smallest_unscaled_row;
  };
  std::optional<Lu> lu = factor_in_place(job, single, true, {arrival.gradual(), admit});

  std::vector<int32_t> column_exponents;
  column_exponents.reserve(n);
  for (const ColumnSize& size : inspection.sizes()) {
    column_exponents.push_back(exponent_of(size.largest));
  }
  Scaling scaling{lu ? std::vector<double>(n, 1.0) : scales_for(row_exponents),
                  scales_for(column_exponents), arrival.matrix()};
  if (scaling.rows.empty() || scaling.columns.empty()) {
    job.call().outcome.explain("a cannot be scaled into single precision");
    return std::nullopt;
  }
  if (!lu) {
    job.queue().narrow(a, inspection.on_device(), exponents, true, single.view);
    job.collect();
    lu = factor_in_place(job, single, true, {false, [](int64_t, int64_t) { return true; }});
  }
  return Factors{type, n, std::move(lu).value(), inspection.norm(), std::move(scaling), {}, 0};
}

}  // namespace

void require_finite(const Call& call, const char* name, const std::vector<ColumnSize>& sizes,
                    int64_t first_column, bool is_vector) {
  if (!call.check) return;
  const auto bad =
      std::ranges::find_if(sizes, [](auto& size) { return size.first_not_finite >= 0; });
  if (bad == sizes.end()) return;
  const int64_t column = first_column + (bad - sizes.begin()) + call.index_base;
  fail(TOW_ERROR_NOT_FINITE, name, " holds a NaN or an infinity at row ",
       bad->first_not_finite + call.index_base, is_vector ? "" : text(", column ", column));
}

Factors factor_full(Job& job, const Input& input) {
  const Matrix& a = input.matrix.view;
  Factors factors;
  factors.type = a.type;
  factors.order = a.rows;
  if (a.empty()) return factors;
  Arrival arrival = bring(job, input, input.expendable && a.is_column_major());
  Inspection inspection(job, arrival);
  auto* const columns = job.allocate<FactorColumn>(a.rows);
  const auto admit = [&](int64_t begin, int64_t end) {
    inspection.admit(begin, end);
    if (!arrival.matrix().block) job.call().input_spent = true;
    return true;
  };
  factors.lu = factor_in_place(job, arrival.matrix(), false, {arrival.gradual(), admit}).value();
  factors.norm = inspection.norm();
  examine_factors(job, factors, columns);
  job.collect();
  return factors;
}

std::optional<Factors> factor_mixed(Job& job, Input& input, bool own_copy) {
  std::optional<Factors> factors;
  try {
    factors = scale_and_factor(job, input, own_copy);
  } catch (const Error& error) {
    if (error.status() != TOW_ERROR_OUT_OF_MEMORY) throw;
    job.call().outcome.explain("there is no memory for a copy in single precision");
  }
  job.collect();
  return factors;
}

}  // namespace towline::ops
