#include "core/linalg/scaling.hpp"

#include <climits>
#include <utility>

#include "core/base/scalar.hpp"
#include "core/platform/workers.hpp"
#include "core/transfer/triangles.hpp"

namespace towline {
namespace {

// The exponent of the unit for a matrix or a column that is this large.
int excess_exponent(const Job& job, Type type, double largest) {
  // The exponents that a library takes as they are: LAPACK's own limits, and less for cuSOLVER.
  const bool lapack = job.on_cpu();
  const int harmless = is_double(type) ? (lapack ? 458 : 200) : (lapack ? 40 : 24);
  const int exponent = std::max(exponent_of(largest) / 2 * 2, -1022);
  if (std::abs(exponent) <= harmless) return 0;
  return exponent > 0 ? exponent - harmless : exponent;  // no further, or small entries are lost
}

// Whether one unit cannot serve all these rows or columns in single precision.
bool are_far_apart(std::span<const ColumnSize> lines, double largest) {
  return std::ranges::any_of(lines, [&](const ColumnSize& line) {
    return line.largest > 0 && line.largest < 0x1p-60 * largest;
  });
}

Scaled scale_finite(Job& job, Matrix a, const char* name, Measured measured) {
  const Scaled scaled = Scaled::in_place(job, a);
  if (!scaled.finite) require_finite(job, name, measure(job, a), measured);
  return scaled;
}

// Moves the entries of `rest` that are within `width` places of its largest, once they are scaled,
// into `band`, with that largest at 2^height. Gives the exponent that this took off, unless `rest`
// was zero.
std::optional<int> take_band(std::span<std::complex<double>> rest, std::span<const int> exponents,
                             int width, int height, std::span<std::complex<double>> band) {
  const auto exponent = [&](size_t i) { return exponent_of(largest_part(rest[i])) + exponents[i]; };
  int top = INT_MIN;
  for (size_t i = 0; i < rest.size(); ++i) {
    if (rest[i] != 0.0) top = std::max(top, exponent(i));
  }
  if (top == INT_MIN) return std::nullopt;
  for (size_t i = 0; i < rest.size(); ++i) {
    if (exponent(i) <= top - width) continue;
    band[i] = times_power_of_two(std::exchange(rest[i], 0), exponents[i] - top + height);
  }
  return top - height;
}

}  // namespace

bool strains_range(Type type, double size, std::span<const std::complex<double>> pivots,
                   double share) {
  const double least = std::max(std::max(size, 1.0) * least_moderate(type), size * share);
  const double most = most_moderate(type);
  return !is_moderate(type, size) || !std::ranges::all_of(pivots, [&](std::complex<double> pivot) {
    return magnitude(pivot) >= least && magnitude(pivot) <= most;
  });
}

bool strains_range(Type type, std::span<const ColumnSize> sides) {
  return std::ranges::any_of(sides, [&](const ColumnSize& side) {
    return side.largest > 0 && !is_moderate(type, side.largest);
  });
}

void scale(Job& job, Matrix a, double factor) {
  if (factor != 1) scale_rows(job, a, std::vector(a.rows, factor));
}

void scale_rows(Job& job, Matrix a, const std::vector<double>& factors) {
  if (a.empty() || factors.empty()) return;
  auto* const on_device = job.allocate<double>(a.rows);
  send(job, factors, on_device);
  job.queue().scale_rows(a, on_device);
}

void rescale(Job& job, Matrix a, FunctionRef<int(int64_t, int64_t)> exponent) {
  job.before_writing(a.extent());
  each_block_on_host(job, Placed{a, job.gpu()}, [&](Matrix block, int64_t left) {
    dispatch(a.type, [&]<class T>(T) {
      const int threads = block.bytes() > (256 << 10) ? job.threads() : 1;
      platform::parallel_for(threads, block.columns, [&](int64_t j) {
        for (int64_t i = 0; i < block.rows; ++i) {
          *block.as<T>(i, j) = times_power_of_two(*block.as<T>(i, j), exponent(i, left + j));
        }
      });
    });
    if (!job.on_cpu()) load(job, Placed{block}, a.column_range(left, left + block.columns));
  });
}

void rescale(Job& job, Matrix a, const Exponents& by, int64_t top, int64_t left) {
  if (by.empty()) return;
  rescale(job, a, [&](int64_t i, int64_t j) { return by.rows[top + i] + by.columns[left + j]; });
}

// A scaled column may span more than the type's range. It is then solved for in bands of like size.
void solve_in_range(Job& job, const System::Inverse& inverse, const Exponents& exponents,
                    double size, Transpose op, Matrix x, int shift) {
  const int64_t n = x.rows;
  const std::vector<int> zeros(n);
  const std::vector<int>& equations = exponents.empty() ? zeros : exponents.of_equations(op);
  const std::vector<int>& unknowns = exponents.empty() ? zeros : exponents.of_unknowns(op);
  const int height = exponents.empty() ? exponent_of(size) / 2 : 0;
  const int64_t group = divide_up(1 << 22, n);
  for (int64_t left = 0; left < x.columns; left += group) {
    const Matrix part = x.column_range(left, std::min(left + group, x.columns));
    const auto column = [&](Numbers& all, int64_t k) { return std::span(all).subspan(k * n, n); };
    Numbers rest = fetch_numbers(job, part);
    Numbers sum(rest.size());
    std::vector<std::optional<int>> taken(part.columns);
    while (std::ranges::count(rest, 0.0) < std::ssize(rest)) {
      Numbers band(rest.size());
      for (int64_t k = 0; k < part.columns; ++k) {
        taken[k] = take_band(column(rest, k), equations, moderate_exponent(x.type) / 2, height,
                             column(band, k));
      }
      send_numbers(job, band, {part, job.gpu()});
      inverse(op, part);
      band = fetch_numbers(job, part);
      for (int64_t k = 0; k < part.columns; ++k) {
        for (int64_t i = 0; taken[k] && i < n; ++i) {
          const int exponent = unknowns[i] + taken[k].value_or(0) + shift;
          sum[k * n + i] += times_power_of_two(band[k * n + i], exponent);
        }
      }
    }
    send_numbers(job, sum, {part, job.gpu()});
  }
}

Scaled Scaled::in_place(Job& job, Matrix a) {
  const std::vector<ColumnSize> columns = measure(job, a);
  if (!all_finite(columns)) return {a, 1, false};
  const double largest = largest_entry(columns);
  const int exponent = excess_exponent(job, a.type, largest);
  if (!is_double(a.type) &&
      (are_far_apart(columns, largest) ||
       (exponent > 0 && are_far_apart(measure(job, a.transposed()), largest)))) {
    throw NeedsDouble();
  }
  scale(job, a, std::ldexp(1.0, -exponent));
  return {a, std::ldexp(1.0, exponent)};
}

Scaled Scaled::load(Job& job, const Array& a, bool transposed) {
  const Matrix copy = towline::load(job, transposed ? place_of(a).transposed() : place_of(a)).view;
  Scaled scaled = scale_finite(job, copy, a.name, transposed ? Measured::rows : Measured::columns);
  scaled.transposed = transposed;
  return scaled;
}

Scaled Scaled::load_half(Job& job, const Array& a, Half half, Symmetry symmetry) {
  const Matrix copy = load_whole(job, place_of(a), half, symmetry).view;
  return scale_finite(job, copy, a.name, half == Half::upper ? Measured::rows : Measured::columns);
}

Scaled Scaled::load_tall(Job& job, const Array& a, Half half, std::optional<Symmetry> symmetry) {
  return symmetry ? load_half(job, a, half, *symmetry) : load(job, a, a.shape[0] < a.shape[1]);
}

bool has_one_unit(Type type, std::span<const ColumnSize> columns) {
  return all_finite(columns) &&
         (is_double(type) || !are_far_apart(columns, largest_entry(columns)));
}

std::vector<double> scale_each_column(Job& job, Matrix a) {
  std::vector<double> units;
  std::vector<double> reciprocals;
  for (const ColumnSize& size : measure(job, a)) {
    const int exponent = excess_exponent(job, a.type, size.largest);
    units.push_back(std::ldexp(1.0, exponent));
    reciprocals.push_back(std::ldexp(1.0, -exponent));
  }
  if (units == reciprocals) return {};
  scale_rows(job, a.transposed(), reciprocals);
  return units;
}

}  // namespace towline
