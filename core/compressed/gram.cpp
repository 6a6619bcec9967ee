#include "core/compressed/gram.hpp"

#include "core/base/scalar.hpp"

namespace towline {
namespace {

std::complex<double> entry_of(const Matrix& a, int64_t i, int64_t j) {
  return is_complex(a.type) ? *a.as<std::complex<double>>(i, j) : *a.as<double>(i, j);
}

void set_column(const Matrix& a, int64_t j, const std::vector<std::complex<double>>& values) {
  dispatch_double(a.type,
                  [&]<class T>(T) { std::ranges::transform(values, a.as<T>(0, j), number_as<T>); });
}

}  // namespace

Gram::Gram(const Matrix& products, double least, double range)
    : order_(products.rows), l_(order_ * order_) {
  std::vector<double> left(order_);
  for (int64_t i = 0; i < order_; ++i) squares += left[i] = entry_of(products, i, i).real();
  finite = std::isfinite(squares);
  if (!finite || order_ == 0) return;
  const double lowest = std::ranges::max(left) * range * range;
  for (int64_t k = 0; k < order_; ++k) {
    const int64_t pivot = std::ranges::max_element(left) - left.begin();
    if (left[pivot] <= std::max(least * least, lowest)) {
      out_of_range = lowest > least * least;
      return;
    }
    for (int64_t i = 0; i < order_; ++i) l(i, k) = entry_of(products, i, pivot);
    for (int64_t j = 0; j < k; ++j) {
      const Number factor = std::conj(l(pivot, j));
      for (int64_t i = 0; i < order_; ++i) l(i, k) -= times(l(i, j), factor);
    }
    const double root = std::sqrt(left[pivot]);
    for (const int64_t earlier : pivots_) l(earlier, k) = 0;
    for (int64_t i = 0; i < order_; ++i) {
      const Number entry = l(i, k) *= 1 / root;
      left[i] -= entry.real() * entry.real() + entry.imag() * entry.imag();
    }
    l(pivot, k) = root;
    left[pivot] = 0;
    pivots_.push_back(pivot);
  }
}

double Gram::strength(int64_t direction) const {
  double sum = 0;
  for (int64_t i = 0; i < order_; ++i)
    sum += times(l(i, direction), std::conj(l(i, direction))).real();
  return std::sqrt(sum);
}

void Gram::drop_weak(double strength) {
  while (rank() > 0 && this->strength(rank() - 1) <= strength) pivots_.pop_back();
}

// Among the pivots' rows, it is the inverse of l's adjoint.
void Gram::write_basis(const Matrix& m, bool weighted) const {
  std::vector<Number> column(order_);
  for (int64_t k = 0; k < rank(); ++k) {
    std::ranges::fill(column, 0);
    for (int64_t i = k; i >= 0; --i) {
      Number sum = i < k ? 0 : weighted ? strength(k) : 1;
      for (int64_t j = i + 1; j <= k; ++j)
        sum -= times(std::conj(l(pivots_[j], i)), column[pivots_[j]]);
      column[pivots_[i]] = sum / l(pivots_[i], i).real();
    }
    set_column(m, k, column);
  }
}

void Gram::write_coefficients(const Matrix& m) const {
  std::vector<Number> column(order_);
  for (int64_t k = 0; k < rank(); ++k) {
    const double factor = 1 / strength(k);
    for (int64_t i = 0; i < order_; ++i) column[i] = std::conj(l(i, k)) * factor;
    set_column(m, k, column);
  }
}

}  // namespace towline
