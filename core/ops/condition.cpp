#include "core/ops/condition.hpp"

#include <algorithm>

#include "core/backend/algebra.hpp"
#include "core/ops/inverse.hpp"

namespace towline::ops {
namespace {

// Right-hand sides of this size keep both the solution and its products with a in range.
double probe_size(const Factors& factors) {
  const int limit = is_double(factors.type) ? 500 : 60;
  return std::ldexp(1.0, std::clamp(exponent_of(factors.norm) / 2, -limit, limit));
}

// SplitMix64, mapped to a random sign times a size in [1/2, 3/2). The same on every run.
double probe_entry(uint64_t row) {
  uint64_t bits = (row + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  const double centred = static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63;
  return centred + std::copysign(0.5, centred);
}

template <class T>
double norm_of(std::span<T> values) {
  double sum = 0;
  for (const T value : values) sum += modulus(value);
  return sum;
}

template <class T>
void keep_signs(std::span<T> values, double size) {
  for (T& value : values) {
    const auto length = static_cast<Real<T>>(modulus(value));
    value = (length > 0 ? value / length : T{1}) * static_cast<Real<T>>(size);
  }
}

// Hager's method. Each step gives a lower bound on the 1-norm of the inverse.
template <class T>
double estimate(Job& job, const Factors& factors, Matrix solved, double probe_norm, bool thorough) {
  constexpr int most_steps = 5;
  constexpr double doubt = 1000;
  const double epsilon = epsilon_of(factors.type);
  const double size = probe_size(factors);
  Inverse inverse(job, factors, 1);
  HostColumns<T> work(job, solved);
  const std::span<T> z = work[0];
  double rcond = 1;
  const auto lower = [&](double image, double source) {
    rcond = std::isfinite(image) ? std::min(rcond, source / factors.norm / image) : 0;
  };
  lower(norm_of(z), probe_norm);
  for (int step = 0; step < most_steps && rcond > 0; ++step) {
    keep_signs(z, size);
    inverse.apply(Transpose::conjugate, work);
    T& peak = *std::ranges::max_element(z, {}, [](T value) { return magnitude(value); });
    const double before = rcond;
    lower(std::ranges::all_of(z, is_finite<T>) ? modulus(peak) : HUGE_VAL, size);
    const bool settled = rcond < epsilon || rcond > doubt * epsilon;
    if ((settled && !thorough) || (step > 0 && rcond > 0.99 * before)) break;
    std::ranges::fill(z, T{});
    peak = static_cast<Real<T>>(size);
    inverse.apply(Transpose::none, work);
    lower(norm_of(z), size);
  }
  return rcond;
}

// The same method for L U, whose order of rows does not matter.
template <class T>
double estimate_product(Job& job, const Factors& factors) {
  constexpr int steps = 2;
  const int64_t n = factors.order;
  const Matrix column = StoredMatrix::allocate(job, factors.type, n, 1).view;
  HostColumns<T> work(n, 1);
  const std::span<T> z = work[0];
  const auto multiply = [&](Transpose transpose) {
    const Triangular l{factors.lu.factors.view, Half::lower, transpose, !factors.cholesky};
    const Triangular u{factors.lu.factors.view, Half::upper, transpose};
    work.send(job, column);
    job.queue().algebra().multiply_column(transpose == Transpose::none ? u : l, column);
    job.queue().algebra().multiply_column(transpose == Transpose::none ? l : u, column);
    work.fetch(job, column);
  };
  for (int64_t i = 0; i < n; ++i) z[i] = static_cast<Real<T>>(probe_entry(i));
  double norm = 0;
  for (int step = 0; step < steps; ++step) {
    keep_signs(z, 1);
    multiply(Transpose::conjugate);
    T& peak = *std::ranges::max_element(z, {}, [](T value) { return magnitude(value); });
    std::ranges::fill(z, T{});
    peak = 1;
    multiply(Transpose::none);
    norm = std::max(norm, norm_of(z));
  }
  return norm;
}

}  // namespace

double estimate_norm(Job& job, const Factors& factors) {
  return dispatch(factors.type, [&]<class T>(T) { return estimate_product<T>(job, factors); });
}

double write_probe(Job& job, const Factors& factors, Matrix column) {
  return dispatch(column.type, [&]<class T>(T) {
    HostColumns<T> probe(column.rows, 1);
    const std::span<T> values = probe[0];
    const double size = probe_size(factors);
    for (size_t i = 0; i < values.size(); ++i) {
      // It must be random in the scaled system, whose singularity it is there to show.
      const double scale = factors.mixed ? factors.mixed->rows[i] : 1;
      values[i] = static_cast<Real<T>>(probe_entry(i) * size / scale);
    }
    probe.send(job, column);
    return norm_of(values);
  });
}

double estimate_rcond(Job& job, const Factors& factors, Matrix solved, double probe_norm,
                      bool thorough) {
  return dispatch(solved.type, [&]<class T>(T) {
    return estimate<T>(job, factors, solved, probe_norm, thorough);
  });
}

}  // namespace towline::ops
