#include "core/frame/arguments.hpp"

#include "core/base/overlap.hpp"

namespace towline {

void require_type(const Array& array, bool fits, const char* wanted) {
  if (!fits)
    fail(TOW_ERROR_TYPE, array.name, " is ", name_of(array.type), ", but it must be ", wanted);
}

void require_floating(const Array& array) {
  require_type(array, is_floating(array.type), "real or complex floating point");
}

void require_real(const Array& array) {
  require_type(array, is_floating(array.type) && !is_complex(array.type), "float32 or float64");
}

void require_alike(const Array& array, const Array& model) {
  if (array.type == model.type) return;
  fail(TOW_ERROR_TYPE, array.name, " is ", name_of(array.type), ", but ", model.name, " is ",
       name_of(model.type));
}

void require_shape(const Array& array, const Array& wanted, const char* why) {
  if (array.same_shape(wanted)) return;
  fail(TOW_ERROR_SHAPE, array.name, " is ", array.describe_shape(), ", but ",
       *wanted.name != '\0' ? text(wanted.name, " is ") : "it must be ", wanted.describe_shape(),
       why);
}

void require_writable(const Array& output) {
  if (output.read_only) fail(TOW_ERROR_ARGUMENT, output.name, " is read-only");
  if (!overlaps_itself(output)) return;
  fail(TOW_ERROR_ARGUMENT, output.name, " has elements that share memory, so it cannot be written");
}

Array with_axes(Array shape, std::initializer_list<int64_t> core) {
  for (const int64_t length : core) {
    if (shape.rank == TOW_MAX_RANK) fail(TOW_ERROR_SHAPE, "the result would have over 8 axes");
    shape.shape[shape.rank++] = length;
  }
  return shape;
}

Sizes Sizes::of(const Array& a, bool square) {
  require_floating(a);
  if (a.rank < 2 || (square && a.shape[a.rank - 2] != a.shape[a.rank - 1])) {
    fail(TOW_ERROR_SHAPE, a.name, " is ", a.describe_shape(), ", but it must be a ",
         square ? "square matrix" : "matrix");
  }
  return {a.shape[a.rank - 2], a.shape[a.rank - 1]};
}

int core_of_sides(const Array& a, const Array& b) {
  require_alike(b, a);
  if (b.rank == 0) fail(TOW_ERROR_SHAPE, "b is a scalar, but it must be a vector or a matrix");
  return b.rank == 1 || b.rank == a.rank - 1 ? 1 : 2;
}

// Rounding errors stay below this. The length of a tall matrix would cut off true values.
double default_cutoff(const Array& a) {
  const int64_t most = is_double(a.type) ? INT64_MAX : 40;
  return epsilon_of(a.type) *
         static_cast<double>(std::min(std::max(a.shape[a.rank - 2], a.shape[a.rank - 1]), most));
}

double read_cutoff(Job& job, const Optional& cutoff, const Array& a) {
  if (!cutoff) return default_cutoff(a);
  const double value = fetch_numbers(job, place_of(*cutoff))[0].real();
  if (!(value >= 0)) fail(TOW_ERROR_ARGUMENT, "cutoff is ", value, ", but it must be 0 or more");
  return value;
}

void require_pivot_type(const Array& pivots) {
  require_type(pivots, !is_floating(pivots.type), "int32 or int64");
}

std::vector<int32_t> load_pivots(Job& job, const Array& pivots) {
  std::vector<int32_t> rows;
  for (const std::complex<double> given : fetch_numbers(job, place_of(pivots))) {
    const auto row = static_cast<int64_t>(std::clamp(given.real(), -0x1p62, 0x1p62));
    if (row < job.place(0) || row >= job.place(pivots.shape[0])) {
      fail(TOW_ERROR_ARGUMENT, "pivots holds ", row, " at place ", job.place(std::ssize(rows)),
           ", but the rows count from ", job.place(0), " to ", job.place(pivots.shape[0] - 1));
    }
    rows.push_back(to_int(row - job.place(0)));
  }
  return rows;
}

void store_pivots(Job& job, std::span<const int32_t> rows, int base, Placed pivots) {
  Numbers counted(rows.size());
  std::ranges::transform(rows, counted.begin(), [&](int32_t row) { return job.place(row - base); });
  send_numbers(job, counted, pivots);
}

void store(Job& job, const std::vector<double>& values, double factor, const Array& output) {
  Numbers scaled(values.size());
  std::ranges::transform(values, scaled.begin(), [&](double value) { return value * factor; });
  send_numbers(job, scaled, place_of(output));
}

}  // namespace towline
