#include "tests/core/reference.hpp"

#include <cmath>
#include <functional>

#include "core/backend/cpu/queue.hpp"
#include "tests/core/bench.hpp"

namespace test {
namespace {

using towline::Transpose;

void each_entry(const Array& a, const std::function<void(int64_t, int64_t)>& visit) {
  for (int64_t j = 0; j < a.shape[1]; ++j) {
    for (int64_t i = 0; i < a.shape[0]; ++i) visit(i, j);
  }
}

double size(Number value) { return std::abs(value.real()) + std::abs(value.imag()); }

// A sum whose own rounding does not count, with the sum of its terms' sizes.
struct Sum {
  void add(Number factor, Number other, double other_size) {
    value += factor * other;
    bound += size(factor) * other_size;
  }
  Number rounded() const { return Number(value); }

  std::complex<long double> value;
  double bound = 0;
};

class Worst {
 public:
  explicit Worst(tow_dtype dtype) : epsilon_(epsilon(dtype)) {}
  void note(const Sum& sum, Number expected) {
    const double difference = size(sum.rounded() - expected);
    const double error = difference == 0 ? 0 : difference / sum.bound / epsilon_;
    if (!std::isnan(error_) && !(error <= error_)) error_ = error;
  }
  double error() const { return error_; }

 private:
  double epsilon_;
  double error_ = 0;
};

// Row i of op(a) times column k of x, where entry(i, j) gives a's.
template <class Entry>
Sum row_times_column(const Entry& entry, Transpose transpose, int64_t i, const Array& x,
                     int64_t k) {
  Sum sum;
  for (int64_t j = 0; j < x.shape[0]; ++j) {
    const Number value = transpose == Transpose::none ? entry(i, j) : entry(j, i);
    const Number weight = get(x, j, k);
    sum.add(transpose == Transpose::conjugate ? std::conj(value) : value, weight, size(weight));
  }
  return sum;
}

}  // namespace

Array random_array(tow_dtype dtype, int64_t rows, int64_t columns, uint64_t seed, Layout layout,
                   double scale) {
  Array result(dtype, rows, columns, layout);
  fill_random(result, seed);
  if (scale != 1) {
    each_entry(result, [&](int64_t i, int64_t j) { set(result, i, j, scale * get(result, i, j)); });
  }
  return result;
}

Array copy_of(const Array& array, Layout layout) {
  Array result(array.dtype, array.shape[0], array.shape[1], layout);
  assign(result, array);
  return result;
}

void keep_signs(const Array& array) {
  each_entry(array,
             [&](int64_t i, int64_t j) { set(array, i, j, get(array, i, j).real() < 0 ? -1 : 1); });
}

Array random_factors(tow_dtype dtype, int64_t order) {
  Array lu = random_array(dtype, order, order, order, Layout::padded_columns,
                          0.5 / std::sqrt(static_cast<double>(order)));
  for (int64_t j = 0; j < order; ++j) set(lu, j, j, get(lu, j, j) + Number(j % 2 ? 2 : -3, 1));
  return lu;
}

void interchange_rows(const Array& a, const std::vector<int32_t>& pivots, int64_t first) {
  for (int64_t j = 0; j < a.shape[1]; ++j) {
    for (int64_t k = 0; k < std::ssize(pivots); ++k) {
      const Number top = get(a, k, j);
      set(a, k, j, get(a, pivots[k] - first, j));
      set(a, pivots[k] - first, j, top);
    }
  }
}

double factor_error(const Array& a, const Array& lu, const std::vector<int32_t>& pivots,
                    int64_t first) {
  const int64_t width = a.shape[1];
  const Array permuted = copy_of(a);
  interchange_rows(permuted, pivots, first);
  const Array v = random_array(TOW_COMPLEX128, width, 1, 7);
  std::vector<Sum> uv(width);
  std::vector<Sum> luv(a.shape[0]);
  std::vector<Sum> av(a.shape[0]);
  each_entry(a, [&](int64_t i, int64_t j) {
    av[i].add(get(permuted, i, j), get(v, j), 0);
    if (i <= j) uv[i].add(get(lu, i, j), get(v, j), size(get(v, j)));
  });
  each_entry(a, [&](int64_t i, int64_t j) {
    if (i >= j) luv[i].add(i == j ? 1 : get(lu, i, j), uv[j].rounded(), uv[j].bound);
  });
  Worst worst(a.dtype);
  for (int64_t i = 0; i < a.shape[0]; ++i) worst.note(luv[i], av[i].rounded());
  return worst.error();
}

double largest_multiplier(const Array& lu) {
  double square = 0;
  each_entry(lu, [&](int64_t i, int64_t j) {
    if (i > j) square = std::max(square, std::norm(get(lu, i, j)));
  });
  return std::sqrt(square);
}

double triangle_error(const Array& lu, towline::Half triangle, Transpose transpose, const Array& x,
                      const Array& b) {
  const auto entry = [&](int64_t i, int64_t j) -> Number {
    if (triangle == towline::Half::upper) return i <= j ? get(lu, i, j) : 0;
    return i > j ? get(lu, i, j) : i == j ? 1 : 0;
  };
  Worst worst(x.dtype);
  each_entry(x, [&](int64_t i, int64_t k) {
    Sum sum = row_times_column(entry, transpose, i, x, k);
    // Solving by inverted blocks is stable in the norm, but not for an unknown that is tiny.
    sum.bound += 1;
    worst.note(sum, get(b, i, k));
  });
  return worst.error();
}

double product_error(const Array& a, Transpose transpose, const Array& x, const Array& y,
                     const Array& bound) {
  Worst worst(y.dtype);
  each_entry(y, [&](int64_t i, int64_t k) {
    const auto entry = [&](int64_t row, int64_t column) { return get(a, row, column); };
    const Sum sum = row_times_column(entry, transpose, i, x, k);
    worst.note(sum, get(y, i, k));
    set(bound, i, k, sum.bound);
  });
  return worst.error();
}

double entrywise_error(Number alpha, const Array& a, const Array& b, Number beta,
                       const Array& before, const Array& after) {
  using Long = std::complex<long double>;
  double worst = 0;
  each_entry(after, [&](int64_t i, int64_t j) {
    const Number old = beta == 0.0 ? 0 : get(before, i, j);
    Long sum = 0;
    double bound = 0;
    for (int64_t k = 0; k < a.shape[1]; ++k) {
      const Number left = get(a, i, k);
      const Number right = get(b, k, j);
      sum += Long(left) * Long(right);
      bound += size(left) * size(right);
    }
    const double error =
        size(Number(Long(alpha) * sum + Long(beta) * Long(old) - Long(get(after, i, j))));
    const double share = error == 0 ? 0 : error / (size(alpha) * bound + size(beta * old));
    if (!std::isnan(worst) && !(share <= worst)) worst = share;
  });
  return worst / epsilon(after.dtype);
}

double update_error(const Array& a, const Array& b, const Array& before, const Array& after,
                    double scale) {
  const auto widened = [](const Array& array) {
    Array wide(is_complex(array.dtype) ? TOW_COMPLEX128 : TOW_FLOAT64, array.shape[0],
               array.shape[1]);
    assign(wide, array);
    return wide;
  };
  const Array expected = widened(before);
  towline::cpu::CpuQueue().multiply(
      towline::Product::update(matrix_of(widened(a)), matrix_of(widened(b)), matrix_of(expected)));
  return distance(after, expected) / scale / static_cast<double>(a.shape[1] + 2) / epsilon(a.dtype);
}

}  // namespace test
