#include "core/ops/factors.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/scalar.hpp"
#include "core/ops/cholesky.hpp"
#include "core/ops/condition.hpp"
#include "core/ops/halves.hpp"
#include "core/ops/operation.hpp"
#include "core/ops/slab_lu.hpp"
#include "core/runtime/arrival.hpp"
#include "core/runtime/prefault.hpp"

namespace towline::ops {
namespace {

double norm_of(const std::vector<ColumnSize>& sizes) {
  return std::ranges::max(sizes, {}, &ColumnSize::sum).sum;
}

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
    require_finite(job_.call(), "a", fresh, begin, false, reads_upper_half(job_.call()));
    sizes_.insert(sizes_.end(), fresh.begin(), fresh.end());
  }

  const ColumnSize* on_device() const { return on_device_; }
  const std::vector<ColumnSize>& sizes() const { return sizes_; }
  double norm() const { return norm_of(sizes_); }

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

void examine_columns(Job& job, Factors& factors) {
  const double smallest = smallest_normal_of(factors.type);
  for (int64_t j = 0; j < factors.order; ++j) {
    const FactorColumn& column = factors.columns[j];
    const std::complex<double> pivot(column.pivot_re, column.pivot_im);
    const int64_t place = j + job.call().index_base;
    if (pivot == 0.0) fail_singular(job.call(), j + 1);
    // Dividing by a complex pivot overflows once the sum of its parts does, at 4 / smallest.
    if (job.call().check && !(magnitude(pivot) * smallest < 4)) {
      fail(TOW_ERROR_OVERFLOW, "the factors of a overflow in column ", place,
           "; scale a towards 1, or use a wider type");
    }
    factors.growth = std::max(factors.growth, column.update / factors.norm);
    if (largest_part(pivot) < smallest) factors.subnormal_pivot = true;
  }
}

void examine_factors(Job& job, Factors& factors, FactorColumn* on_device) {
  job.queue().measure_factors(factors.lu.factors.view, on_device);
  factors.columns = fetch(job, on_device, factors.order);
  examine_columns(job, factors);
}

// For L in the lower half, which this mirrors into the upper.
void examine_cholesky(Job& job, Factors& factors) {
  const Matrix& l = factors.lu.factors.view;
  job.queue().algebra().complete(l, Half::lower, Symmetry::hermitian);
  factors.columns.reserve(factors.order);
  for (const std::complex<double> entry : fetch_entries(job, diagonals_of(alone(l)))) {
    const double root = entry.real();
    // After the check for NaN, one can only come from overflow in an indefinite matrix.
    if (root <= 0 || (job.call().check && std::isnan(root))) {
      fail_not_positive_definite(job.call(), "a", std::ssize(factors.columns) + 1);
    }
    factors.columns.push_back({root, 0, 0, 0});
    if (root * root < smallest_normal_of(factors.type)) factors.subnormal_pivot = true;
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

bool reads_upper_half(const Call& call) {
  return call.assume_a != TOW_ASSUME_GENERAL && call.half(Half::upper) == Half::upper;
}

void require_finite(const Call& call, const char* name, const std::vector<ColumnSize>& sizes,
                    int64_t first_column, bool is_vector, bool flipped) {
  if (!call.check) return;
  const auto bad =
      std::ranges::find_if(sizes, [](auto& size) { return size.first_not_finite >= 0; });
  if (bad == sizes.end()) return;
  const int64_t row = bad->first_not_finite;
  const int64_t column = is_vector ? -1 : first_column + (bad - sizes.begin());
  throw not_finite(call, name, flipped ? column : row, flipped ? row : column);
}

Error not_finite(const Call& call, const char* name, int64_t row, int64_t column) {
  return {TOW_ERROR_NOT_FINITE,
          text(name, " holds a NaN or an infinity at row ", row + call.index_base,
               column < 0 ? "" : text(", column ", column + call.index_base))};
}

std::string describe_singular(const Call& call, int64_t pivot) {
  return text("a is singular: the pivot in column ", pivot - 1 + call.index_base, " is zero");
}

void fail_singular(Call& call, int64_t pivot) {
  call.outcome.failed_pivot = pivot;
  throw Error(TOW_ERROR_SINGULAR, describe_singular(call, pivot));
}

Factors factor_full(Job& job, const Input& input) {
  const Matrix& a = input.matrix.view;
  Factors factors;
  factors.type = a.type;
  factors.order = a.rows;
  if (a.empty()) return factors;
  if (input.slabs != nullptr) {
    factor_in_slabs(job, input, factors);
    examine_columns(job, factors);
    return factors;
  }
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
  if (input.slabs != nullptr) return factors;
  try {
    factors = scale_and_factor(job, input, own_copy);
  } catch (const Error& error) {
    if (error.status() != TOW_ERROR_OUT_OF_MEMORY) throw;
    job.call().outcome.explain("there is no memory for a copy in single precision");
  }
  job.collect();
  return factors;
}

Factors factor_positive_definite(Job& job, const Input& input) {
  const Placed& a = input.matrix;
  Call& call = job.call();
  Factors factors;
  factors.type = a.view.type;
  factors.order = a.view.rows;
  factors.cholesky = true;
  if (a.view.empty()) return factors;
  const StoredMatrix whole = load_whole(job, a, call.half(Half::upper), Symmetry::hermitian);
  if (input.slabs != nullptr) {
    factor_in_slabs(job, {{whole.view}, whole.block, true, input.slabs}, factors);
  } else {
    const std::vector<ColumnSize> sizes = measure(job, whole.view);
    require_finite(call, "a", sizes, 0, false, reads_upper_half(call));
    factors.norm = norm_of(sizes);
    factors.lu.factors = whole;
    cholesky_in_place(job, whole.view);
  }
  examine_cholesky(job, factors);
  job.collect();
  return factors;
}

Factors import_factors(Job& job, const Placed& given, std::optional<std::vector<int32_t>> pivots) {
  Call& call = job.call();
  Factors factors;
  factors.type = given.view.type;
  factors.order = given.view.rows;
  factors.cholesky = !pivots;
  if (given.view.empty()) return factors;
  const Half half = call.half(Half::upper);
  if (pivots) {
    const auto copy = StoredMatrix::allocate(job, factors.type, factors.order, factors.order);
    transfer(job, given, {copy.view, job.gpu()});
    factors.lu = adopt_factors(job, copy, std::move(*pivots));
  } else {
    factors.lu.factors = load_whole(job, given, half, Symmetry::hermitian);
  }
  if (call.check) {
    require_finite(call, "factors", measure(job, factors.lu.factors.view), 0, false,
                   factors.cholesky && half == Half::upper);
  }
  factors.norm = call.check ? estimate_norm(job, factors) : NAN;
  if (factors.cholesky) {
    examine_cholesky(job, factors);
  } else {
    examine_factors(job, factors, job.allocate<FactorColumn>(factors.order));
  }
  job.collect();
  return factors;
}

Lu factor_plainly(Job& job, const Placed& a, bool check, const Array* output) {
  const int64_t m = a.view.rows;
  const int64_t n = a.view.columns;
  if (a.view.empty()) return {{a.view, {}}, {}};
  Arrival arrival(job, a);
  std::optional<Prefault> pages;
  if (output != nullptr) pages.emplace(job, *output, a.view.extent());
  const Matrix whole = arrival.matrix().view;
  const auto admit = [&](int64_t begin, int64_t end) {
    arrival.await(end);
    if (check)
      require_finite(job.call(), "a", measure(job, whole.column_range(begin, end)), begin, false);
    return true;
  };
  const Matrix left = whole.column_range(0, std::min(m, n));
  Lu lu = factor_in_place(job, {left, {}}, false, {arrival.gradual(), admit}).value();
  if (n > m) {
    admit(m, n);
    const Matrix right = whole.column_range(m, n);
    RowShuffler(job, whole.type, m, right.columns).apply(right, lu.order(false));
    job.queue().solve_triangular(left, Triangle::unit_lower, Transpose::none, right);
  }
  lu.factors = arrival.matrix();
  job.finish();
  return lu;
}

}  // namespace towline::ops
