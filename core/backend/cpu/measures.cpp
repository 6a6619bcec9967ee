// The measures of the checks, and refinement. The loops are written to use vector instructions.
#include <vector>

#include "core/backend/cpu/queue.hpp"
#include "core/base/scalar.hpp"

namespace towline::cpu {
namespace {

// For a column that holds extreme or non-finite values.
template <class T>
ColumnSize measure_with_care(const T* column, int64_t rows) {
  ColumnSize size{0, 0, -1};
  for (int64_t i = rows - 1; i >= 0; --i) {
    size.sum += modulus(column[i]);
    size.largest = std::max<double>(size.largest, largest_part(column[i]));
    if (!is_finite(column[i])) size.first_not_finite = i;
  }
  return size;
}

template <class T>
ColumnSize measure(const T* column, int64_t rows) {
  using R = Real<T>;
  const auto* const parts = reinterpret_cast<const R*>(column);
  R sum = 0;
  R largest = 0;
#pragma omp simd reduction(+ : sum) reduction(max : largest)
  for (int64_t i = 0; i < rows; ++i) {
    R part = 0;
    if constexpr (is_complex_v<T>) {
      const R re = std::abs(parts[2 * i]);
      const R im = std::abs(parts[2 * i + 1]);
      sum += std::sqrt(re * re + im * im);
      part = re > im ? re : im;
    } else {
      part = std::abs(parts[i]);
      sum += part;
    }
    largest = part > largest ? part : largest;
  }
  const R least_safe = is_complex_v<T> ? (sizeof(R) == 8 ? 1e-140 : 1e-12) : 0;
  if (!std::isfinite(sum) || largest < least_safe) return measure_with_care(column, rows);
  return {sum, largest, -1};
}

template <class T>
Real<T> sum_of_magnitudes(const T* values, int64_t count) {
  const auto* const parts = reinterpret_cast<const Real<T>*>(values);
  const int64_t length = is_complex_v<T> ? 2 * count : count;
  Real<T> sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < length; ++i) sum += std::abs(parts[i]);
  return sum;
}

template <class T>
Real<T> largest_weighted(const T* values, const Real<T>* weights, int64_t count) {
  using R = Real<T>;
  const auto* const parts = reinterpret_cast<const R*>(values);
  constexpr int64_t step = is_complex_v<T> ? 2 : 1;
  R largest = 0;
#pragma omp simd reduction(max : largest)
  for (int64_t i = 0; i < count; ++i) {
    const R re = std::abs(parts[step * i]);
    const R im = std::abs(parts[step * i + step - 1]);
    const R weighted = weights[i] * (re > im ? re : im);
    largest = weighted > largest ? weighted : largest;
  }
  return largest;
}

// y = a x and bound = |a| |x|. Short sums are added with Kahan's compensation, so that the error
// does not grow with the order and refinement can reach the last bit.
template <class Entry, class T>
void multiply_rows(Matrix a, bool conjugated, const T* x, T* y, double* bound) {
  constexpr int64_t batch = 8;
  std::vector<T> lost(a.rows);
  std::fill_n(y, a.rows, T{});
  std::fill_n(bound, a.rows, 0.0);
  for (int64_t left = 0; left < a.columns; left += batch) {
    const int64_t right = std::min(left + batch, a.columns);
    for (int64_t i = 0; i < a.rows; ++i) {
      T sum = lost[i];
      double size = 0;
      for (int64_t j = left; j < right; ++j) {
        const T value = *a.as<Entry>(i, j);
        sum += (conjugated ? conjugate(value) : value) * x[j];
        size += magnitude(value) * magnitude(x[j]);
      }
      const T total = y[i] + sum;
      lost[i] = sum - (total - y[i]);
      y[i] = total;
      bound[i] += size;
    }
  }
}

template <class T>
ResidualSize measure_residual_column(const Residual& of, int64_t k, Single<T>* single) {
  const T* const b = of.b.as<T>(0, k);
  const T* const x = of.x.as<T>(0, k);
  const T* const product = of.product.as<T>(0, k);
  const double* const bound = of.bound.as<double>(0, k);
  double largest_x = 0;
  double largest = 0;
  for (int64_t i = 0; i < of.b.rows; ++i) {
    largest_x = std::max(largest_x, largest_part(x[i]));
    largest = std::max(largest, largest_part(b[i] - product[i]) * of.scales[i]);
  }
  const double floor = Residual::floor * largest_x / of.largest_unknown_scale;
  ResidualSize size{0, 0, 0, std::ldexp(1.0, std::clamp(exponent_of(largest), -1022, 1022))};
  for (int64_t i = 0; i < of.b.rows; ++i) {
    const T r = b[i] - product[i];
    const double equation = bound[i] + magnitude(b[i]) + floor / of.scales[i];
    if (magnitude(r) > size.backward_error * equation)
      size.backward_error = magnitude(r) / equation;
    if (!std::isfinite(magnitude(r) + equation)) size.backward_error = HUGE_VAL;
    size.sum += magnitude(r) * of.scales[i];
    size.largest_b = std::max(size.largest_b, magnitude(b[i]) * of.scales[i]);
    single[i] = static_cast<Single<T>>(r * of.scales[i] / size.unit);
  }
  return size;
}

}  // namespace

void CpuQueue::measure_columns(Matrix a, ColumnSize* sizes) {
  dispatch(a.type, [&]<class T>(T) {
    in_ranges(a.columns, a.rows * size_of(a.type), [&](int64_t begin, int64_t end) {
      std::vector<T> packed(a.row_stride == sizeof(T) ? 0 : a.rows);
      for (int64_t j = begin; j < end; ++j) {
        if (!packed.empty()) {
          copy_on_host(a.column_range(j, j + 1),
                       Matrix::column_major(packed.data(), a.type, a.rows, 1));
        }
        sizes[j] = measure(packed.empty() ? a.as<T>(0, j) : packed.data(), a.rows);
      }
    });
  });
}

void CpuQueue::measure_factors(Matrix lu, FactorColumn* columns) {
  dispatch(lu.type, [&]<class T>(T) {
    const int64_t n = lu.columns;
    std::vector<Real<T>> weights(n);
    in_ranges(n, lu.rows * size_of(lu.type) / 2, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        weights[j] = 1 + sum_of_magnitudes(lu.as<T>(j + 1, j), lu.rows - j - 1);
      }
    });
    in_ranges(n, lu.rows * size_of(lu.type) / 2, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        const T pivot = *lu.as<T>(j, j);
        columns[j] = {std::real(pivot), std::imag(pivot), weights[j],
                      largest_weighted(lu.as<T>(0, j), weights.data(), j + 1)};
      }
    });
  });
}

void CpuQueue::narrow(Matrix a, const ColumnSize* sizes, int32_t* row_exponents, bool scale_rows,
                      Matrix single) {
  dispatch(a.type, [&]<class T>(T) {
    in_ranges(a.rows, a.columns * size_of(a.type), [&](int64_t begin, int64_t end) {
      for (int64_t j = 0; j < a.columns; ++j) {
        const int column_exponent = exponent_of(sizes[j].largest);
        for (int64_t i = begin; i < end; ++i) {
          const T value = *a.as<T>(i, j);
          const int exponent = column_exponent + (scale_rows ? row_exponents[i] : 0);
          *single.as<Single<T>>(i, j) =
              static_cast<Single<T>>(times_power_of_two(value, -exponent));
          if (!scale_rows && value != T{}) {
            row_exponents[i] =
                std::max(row_exponents[i], exponent_of(largest_part(value)) - exponent);
          }
        }
      }
    });
  });
}

void CpuQueue::multiply_with_bound(Matrix a, Transpose transpose, Matrix x, Matrix y,
                                   Matrix bound) {
  if (transpose != Transpose::none) a = a.transposed();
  dispatch(a.type, [&]<class Entry>(Entry) {
    using T = std::conditional_t<is_complex_v<Entry>, std::complex<double>, double>;
    in_ranges(a.rows, a.columns * size_of(a.type), [&](int64_t begin, int64_t end) {
      for (int64_t k = 0; k < x.columns; ++k) {
        multiply_rows<Entry>(a.row_range(begin, end), transpose == Transpose::conjugate,
                             x.as<T>(0, k), y.as<T>(begin, k), bound.as<double>(begin, k));
      }
    });
  });
}

void CpuQueue::measure_residual(const Residual& residual, Matrix single, ResidualSize* sizes) {
  dispatch_double(residual.b.type, [&]<class T>(T) {
    for (int64_t k = 0; k < single.columns; ++k) {
      sizes[k] = measure_residual_column<T>(residual, k, single.as<Single<T>>(0, k));
    }
  });
}

void CpuQueue::add_correction(Matrix single, const ResidualSize* sizes, const double* scales,
                              Matrix x) {
  dispatch_double(x.type, [&]<class T>(T) {
    for (int64_t k = 0; k < x.columns; ++k) {
      for (int64_t i = 0; i < x.rows; ++i) {
        *x.as<T>(i, k) += static_cast<T>(*single.as<Single<T>>(i, k)) * sizes[k].unit * scales[i];
      }
    }
  });
}

}  // namespace towline::cpu
