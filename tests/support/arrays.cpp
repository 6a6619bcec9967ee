#include "tests/support/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

namespace test {
namespace {

constexpr unsigned char kUnwritten = 0xFF;

bool is_single(tow_dtype dtype) { return dtype == TOW_FLOAT32 || dtype == TOW_COMPLEX64; }
int64_t rows_of(const tow_array& array) { return array.rank > 0 ? array.shape[0] : 1; }
int64_t columns_of(const tow_array& array) { return array.rank > 1 ? array.shape[1] : 1; }

unsigned char* address(const tow_array& array, int64_t row, int64_t column) {
  return static_cast<unsigned char*>(array.data) + row * array.strides[0] +
         column * array.strides[1];
}

template <class Visit>
void each(const tow_array& array, Visit visit) {
  for (int64_t j = 0; j < columns_of(array); ++j) {
    for (int64_t i = 0; i < rows_of(array); ++i) visit(i, j);
  }
}

template <class T>
Number load(const unsigned char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return Number(value);
}

template <class T>
void store(unsigned char* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// Unlike std::max, this keeps a NaN.
double worse(double left, double right) { return std::isnan(left) || left > right ? left : right; }

// SplitMix64, which gives the same numbers with every standard library.
uint64_t next_random(uint64_t& state) {
  uint64_t bits = state += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

double uniform(uint64_t& state) {
  return static_cast<double>(next_random(state) >> 11) * 0x1p-52 - 1;
}

}  // namespace

bool is_complex(tow_dtype dtype) { return dtype == TOW_COMPLEX64 || dtype == TOW_COMPLEX128; }

int64_t size_of(tow_dtype dtype) {
  const int64_t part = is_single(dtype) || dtype == TOW_INT32 ? 4 : 8;
  return is_complex(dtype) ? 2 * part : part;
}

double epsilon(tow_dtype dtype) {
  return is_single(dtype) ? std::numeric_limits<float>::epsilon()
                          : std::numeric_limits<double>::epsilon();
}

Array::Array(tow_dtype type, int64_t rows, int64_t columns, Layout layout) : tow_array{} {
  dtype = type;
  rank = columns == kVector ? 1 : 2;
  shape[0] = rows;
  shape[1] = columns == kVector ? 1 : columns;

  const int64_t size = size_of(type);
  const int fast = layout == Layout::rows || layout == Layout::padded_rows ? 1 : 0;
  const bool padded = layout == Layout::padded_columns || layout == Layout::padded_rows;
  strides[fast] = layout == Layout::stepped ? 2 * size : size;
  strides[1 - fast] = strides[fast] * (shape[fast] + (padded ? 3 : 0));
  if (layout == Layout::unaligned) strides[1] += 3;

  const int64_t margin = layout == Layout::unaligned ? 33 : 32;
  bytes_.assign(strides[1 - fast] * shape[1 - fast] + 2 * margin, kUnwritten);
  data = bytes_.data() + margin;
  if (layout == Layout::reversed && shape[0] > 0 && shape[1] > 0) {
    data = address(*this, shape[0] - 1, shape[1] - 1);
    strides[0] = -strides[0];
    strides[1] = -strides[1];
  }
}

bool Array::gaps_are_untouched() const {
  Bytes gaps = bytes_;
  const tow_array copy = rebased(gaps.data());
  each(copy,
       [&](int64_t i, int64_t j) { std::memset(address(copy, i, j), kUnwritten, size_of(dtype)); });
  return gaps == Bytes(gaps.size(), kUnwritten);
}

tow_array Array::rebased(void* base) const {
  tow_array view = *this;
  view.data = static_cast<unsigned char*>(base) + (address(*this, 0, 0) - bytes_.data());
  return view;
}

Number get(const tow_array& array, int64_t row, int64_t column) {
  const unsigned char* from = address(array, row, column);
  switch (array.dtype) {
    case TOW_FLOAT32:
      return load<float>(from);
    case TOW_FLOAT64:
      return load<double>(from);
    case TOW_COMPLEX64:
      return load<std::complex<float>>(from);
    case TOW_INT32:
      return load<int32_t>(from);
    case TOW_INT64:
      return load<int64_t>(from);
    default:
      return load<Number>(from);
  }
}

void set(const tow_array& array, int64_t row, int64_t column, Number value) {
  unsigned char* to = address(array, row, column);
  switch (array.dtype) {
    case TOW_FLOAT32:
      return store(to, static_cast<float>(value.real()));
    case TOW_FLOAT64:
      return store(to, value.real());
    case TOW_COMPLEX64:
      return store(to, std::complex<float>(value));
    case TOW_INT32:
      return store(to, static_cast<int32_t>(value.real()));
    case TOW_INT64:
      return store(to, static_cast<int64_t>(value.real()));
    default:
      return store(to, value);
  }
}

void fill(const tow_array& array, std::initializer_list<Number> by_rows) {
  if (std::ssize(by_rows) != rows_of(array) * columns_of(array)) throw std::length_error("fill");
  each(array,
       [&](int64_t i, int64_t j) { set(array, i, j, by_rows.begin()[i * columns_of(array) + j]); });
}

void fill_random(const tow_array& array, uint64_t seed) {
  const double scale = array.dtype == TOW_INT32 || array.dtype == TOW_INT64 ? 1e9 : 1;
  each(array, [&](int64_t i, int64_t j) {
    set(array, i, j, scale * Number{uniform(seed), uniform(seed)});
  });
}

void assign(const tow_array& to, const tow_array& from) {
  each(to, [&](int64_t i, int64_t j) { set(to, i, j, get(from, i, j)); });
}

tow_array block(const tow_array& array, int64_t row, int64_t column, int64_t rows,
                int64_t columns) {
  tow_array view = array;
  view.data = address(array, row, column);
  view.rank = columns == kVector ? 1 : 2;
  view.shape[0] = rows;
  view.shape[1] = columns;
  return view;
}

double distance(const tow_array& left, const tow_array& right) {
  double largest = 0;
  each(left, [&](int64_t i, int64_t j) {
    largest = worse(largest, std::abs(get(left, i, j) - get(right, i, j)));
  });
  return largest;
}

bool near(const tow_array& array, std::initializer_list<Number> by_rows) {
  const Array expected(TOW_COMPLEX128, rows_of(array), columns_of(array));
  fill(expected, by_rows);
  return distance(array, expected) < 200 * epsilon(array.dtype);
}

double backward_error(const tow_array& a, const tow_array& b, const tow_array& x,
                      tow_transpose transpose) {
  const int64_t n = rows_of(a);
  tow_array op = a;
  if (transpose != TOW_NO_TRANSPOSE) std::swap(op.strides[0], op.strides[1]);
  const Array residual(TOW_COMPLEX128, n, columns_of(b));
  assign(residual, b);
  auto* const r = static_cast<Number*>(residual.data);

  double norm = 0;
  std::vector<Number> column(n);
  for (int64_t j = 0; j < n; ++j) {
    double sum = 0;
    for (int64_t i = 0; i < n; ++i) {
      column[i] = transpose == TOW_CONJUGATE_TRANSPOSE ? std::conj(get(op, i, j)) : get(op, i, j);
      sum += std::abs(column[i]);
    }
    norm = worse(norm, sum);
    for (int64_t k = 0; k < columns_of(b); ++k) {
      const Number weight = get(x, j, k);
      for (int64_t i = 0; i < n; ++i) r[k * n + i] -= column[i] * weight;
    }
  }

  double largest = 0;
  for (int64_t k = 0; k < columns_of(b); ++k) {
    double r_norm = 0;
    double x_norm = 0;
    for (int64_t i = 0; i < n; ++i) {
      r_norm += std::abs(r[k * n + i]);
      x_norm += std::abs(get(x, i, k));
    }
    largest = worse(largest, r_norm / norm / x_norm / std::sqrt(n) / epsilon(a.dtype));
  }
  return largest;
}

Call::Call(const char* device_name) : tow_options TOW_OPTIONS_INIT {
  device = device_name;
  report = &result;
}

bool Call::ran_on(const std::string& prefix) const {
  return std::string(result.device).starts_with(prefix);
}

System::System(tow_dtype dtype, int64_t n, int64_t columns, Layout layout, uint64_t seed)
    : a(dtype, n, n, layout), b(dtype, n, columns, layout), x(dtype, n, columns, layout) {
  fill_random(a, 2 * seed);
  fill_random(b, 2 * seed + 1);
  // A large entry in each row and column, off the diagonal so that rows must be swapped.
  const double large = 3 * std::sqrt(n) + 1;
  for (int64_t j = 0; j < n; ++j) set(a, (j + n / 3 + 1) % n, j, large);
}

System::System(tow_dtype dtype) : System(dtype, 2) {
  fill(a, {2, 1, 0, 4});
  fill(b, {4, 8});
}

tow_status System::solve(const tow_options* options, tow_context context) const {
  return tow_solve(context, &a, &b, &x, options);
}

double System::error(tow_transpose transpose) const { return backward_error(a, b, x, transpose); }

bool System::solves_on(const char* device, tow_context context) const {
  const Call call(device);
  assign(x, b);
  return solve(&call, context) == TOW_OK && call.ran_on(device) && error() < kErrorBound;
}

SparseSystem::SparseSystem(tow_dtype dtype, int64_t n, tow_order order)
    : bytes(n * n * size_of(dtype)),
      pages(bytes),
      a(tow_matrix(pages.data(), dtype, n, n, order)),
      b(dtype, n, kVector),
      x(dtype, n, kVector),
      expected(dtype, n, kVector) {
  constexpr int64_t tail = 40;
  for (int64_t j = 0; j < n; ++j) {
    const int64_t i = j < n - tail ? j : 2 * n - tail - 1 - j;
    const auto value = static_cast<double>(j % 97 + 1);
    set(a, i, j, 2);
    set(expected, j, 0, value);
    set(b, i, 0, 2 * value);
  }
  set(a, n - 1, 0, 1);
  set(b, n - 1, 0, get(b, n - 1) + get(expected, 0));
}

tow_status SparseSystem::solve(const tow_array& matrix, const tow_options* options,
                               tow_context context) const {
  assign(x, b);
  return tow_solve(context, &matrix, &b, &x, options);
}

}  // namespace test
