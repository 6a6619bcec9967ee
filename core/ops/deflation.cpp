#include "core/ops/deflation.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/inverse.hpp"

namespace towline::ops {
namespace {

// Written out, since std::complex's product checks for infinities and is not vectorized.
template <class T>
T times(T a, T b) {
  if constexpr (is_complex_v<T>) {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  } else {
    return a * b;
  }
}

template <class T>
T dot(const std::vector<T>& a, const std::vector<T>& b) {
  double re = 0;
  double im = 0;
#pragma omp simd reduction(+ : re, im)
  for (size_t i = 0; i < a.size(); ++i) {
    const T product = times(conjugate(a[i]), b[i]);
    re += std::real(product);
    im += std::imag(product);
  }
  if constexpr (is_complex_v<T>) {
    return {re, im};
  } else {
    return re;
  }
}

template <class T>
double length(const std::vector<T>& a) {
  return std::sqrt(std::real(dot(a, a)));
}

template <class T>
void add(T factor, const std::vector<T>& a, std::vector<T>& sum) {
  for (size_t i = 0; i < a.size(); ++i) sum[i] += times(factor, a[i]);
}

template <class T>
class Directions : public Deflation {
 public:
  Directions(Job& job, Matrix x, const std::vector<double>& scales)
      : job_(job), x_(x), scales_(scales), single_(x.rows, 1) {}

  void before_solve(Matrix single, double unit) override {
    if (first_unit_ == 0) first_unit_ = unit;
    unit_ = unit / first_unit_;
    std::vector<T> residual = fetch_widened(single);
    if (!last_.correction.empty()) learn(residual);
    if (!known_.empty()) cancel(residual, single);
    last_.gain = std::move(residual);
  }

  void after_solve(Matrix single) override { last_.correction = fetch_widened(single); }

 private:
  // In the scaled system, `gain` is the matrix times `correction`.
  struct Direction {
    std::vector<T> correction;
    std::vector<T> gain;
  };

  // In units of the first residual, which keeps the squares in range.
  std::vector<T> fetch_widened(Matrix single) {
    single_.fetch(job_, single);
    std::vector<T> wide(x_.rows);
    std::ranges::transform(single_[0], wide.begin(),
                           [&](Single<T> value) { return static_cast<T>(value) * unit_; });
    return wide;
  }

  // Keeps the gains orthonormal.
  void learn(const std::vector<T>& residual) {
    constexpr size_t most_known = 6;
    // A correction that does less has met a singular value far below single precision. Such a
    // system is better factored again, and its rcond could not be had from these factors.
    constexpr double least_gain = 1.0 / 16;
    const double hoped_for = length(last_.gain);
    add(T{-1}, residual, last_.gain);
    for (const Direction& earlier : known_) {
      const T share = -dot(earlier.gain, last_.gain);
      add(share, earlier.gain, last_.gain);
      add(share, earlier.correction, last_.correction);
    }
    const double gained = length(last_.gain);
    if (!(gained > least_gain * hoped_for) || known_.size() == most_known) return;
    for (T& value : last_.gain) value *= 1 / gained;
    for (T& value : last_.correction) value *= 1 / gained;
    known_.push_back(std::move(last_));
    last_ = {};
  }

  // x moves in double precision: rounding so large a step would bring back most of the residual.
  void cancel(std::vector<T>& residual, Matrix single) {
    std::vector<T> step(x_.rows);
    for (const Direction& direction : known_) {
      const T share = dot(direction.gain, residual);
      add(-share, direction.gain, residual);
      add(share, direction.correction, step);
    }
    HostColumns<T> x(job_, x_);
    const std::span<T> unknowns = x[0];
    for (int64_t i = 0; i < x_.rows; ++i) unknowns[i] += step[i] * first_unit_ * scales_[i];
    x.send(job_, x_);
    std::ranges::transform(residual, single_[0].begin(),
                           [&](T value) { return static_cast<Single<T>>(value * (1 / unit_)); });
    single_.send(job_, single);
  }

  Job& job_;
  Matrix x_;
  const std::vector<double>& scales_;
  HostColumns<Single<T>> single_;
  double first_unit_ = 0;
  double unit_ = 1;
  Direction last_;  // until the next residual is known, its gain is the whole residual
  std::vector<Direction> known_;
};

}  // namespace

std::unique_ptr<Deflation> Deflation::make(Job& job, Matrix x, const std::vector<double>& scales) {
  return dispatch_double(x.type, [&]<class T>(T) -> std::unique_ptr<Deflation> {
    return std::make_unique<Directions<T>>(job, x, scales);
  });
}

}  // namespace towline::ops
