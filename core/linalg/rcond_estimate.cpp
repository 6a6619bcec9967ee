// Both estimates are by Hager's method. Work that is linear in the order is done on the host.
#include "core/linalg/rcond_estimate.hpp"

#include "core/base/scalar.hpp"
#include "core/linalg/scaling.hpp"

namespace towline {
namespace {

using Number = std::complex<double>;

// Right-hand sides of this size keep both the solution and its products with a in range.
double probe_size(const System& system) {
  const int limit = is_double(system.type) ? 500 : 60;
  return std::ldexp(1.0, std::clamp(exponent_of(system.norm) / 2, -limit, limit));
}

double length_of(Number value) {
  return value.imag() == 0 ? std::abs(value.real()) : modulus(value);
}

double norm_of(const Numbers& values) {
  double sum = 0;
  for (const Number value : values) sum += length_of(value);
  return sum;
}

void keep_signs(Numbers& values, double size) {
  for (Number& value : values) value = value == 0.0 ? size : value / length_of(value) * size;
}

// Puts `size` where the largest value was and zeros elsewhere, and gives that value's modulus.
double keep_peak(Numbers& values, double size) {
  Number& peak = *std::ranges::max_element(values, {}, magnitude<Number>);
  const double height = std::ranges::all_of(values, is_finite<Number>) ? length_of(peak) : HUGE_VAL;
  std::ranges::fill(values, 0.0);
  peak = size;
  return height;
}

// Takes z to the device, through `apply`, and back.
void round_trip(Job& job, const System::Inverse& apply, Transpose op, Matrix column, Numbers& z) {
  send_numbers(job, z, {column, job.gpu()});
  apply(op, column);
  z = fetch_numbers(job, column);
}

}  // namespace

// SplitMix64.
double probe_entry(uint64_t index) {
  uint64_t bits = (index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  const double centred = static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63;
  return centred + std::copysign(0.5, centred);
}

double write_probe(Job& job, const System& system, Matrix column) {
  Numbers values(column.rows);
  const double size = probe_size(system);
  for (size_t i = 0; i < values.size(); ++i) {
    // It must be random in the scaled system, whose singularity it is there to show.
    values[i] = probe_entry(i) * size / (system.rough ? system.rough->rows[i] : 1);
  }
  send_numbers(job, values, {column, job.gpu()});
  return norm_of(values);
}

double estimate_rcond(Job& job, const System& system, Matrix solved, double probe_norm,
                      bool thorough) {
  constexpr int most_steps = 5;
  constexpr double doubt = 1000;
  const double epsilon = epsilon_of(system.type);
  const double size = probe_size(system);
  const System::Inverse inverse = system.inverse(job, 1);
  const auto in_units = [&](Transpose op, Matrix x) {
    solve_in_range(job, inverse, system.exponents, system.norm, op, x, system.unit);
  };
  const Matrix column = job.matrix(system.inverse_type(), system.order, 1).view;
  Numbers z = fetch_numbers(job, solved);
  const auto solve = [&](Transpose op) {
    if (!system.exponents.empty()) return round_trip(job, in_units, op, column, z);
    if (!system.rough) return round_trip(job, inverse, op, column, z);
    for (size_t i = 0; i < z.size(); ++i) z[i] *= system.rough->of_equations(op)[i];
    const double largest = largest_part(std::ranges::max(z, {}, largest_part<Number>));
    const double unit = std::ldexp(1.0, std::clamp(exponent_of(largest), -1022, 1022));
    for (Number& value : z) value *= 1 / unit;
    round_trip(job, inverse, op, column, z);
    for (size_t i = 0; i < z.size(); ++i) z[i] = z[i] * unit * system.rough->of_unknowns(op)[i];
  };

  // Each image gives a lower bound on the 1-norm of the inverse.
  double rcond = 1;
  const auto lower = [&](double image, double source) {
    rcond = std::isfinite(image) ? std::min(rcond, source / system.norm / image) : 0;
  };
  lower(norm_of(z), probe_norm);
  for (int step = 0; step < most_steps && rcond > 0; ++step) {
    keep_signs(z, size);
    solve(Transpose::conjugate);
    const double before = rcond;
    lower(keep_peak(z, size), size);
    const bool settled = rcond < epsilon || rcond > doubt * epsilon;
    if ((settled && !thorough) || (step > 0 && rcond > 0.99 * before)) break;
    solve(Transpose::none);
    lower(norm_of(z), size);
  }
  return rcond;
}

double estimate_norm(Job& job, Type type, int64_t order, int steps,
                     const System::Inverse& multiply) {
  const Matrix column = job.matrix(type, order, 1).view;
  Numbers z(order);
  for (int64_t i = 0; i < order; ++i) z[i] = probe_entry(i);
  double norm = 0;
  for (int step = 0; step < steps; ++step) {
    keep_signs(z, 1);
    round_trip(job, multiply, Transpose::conjugate, column, z);
    if (std::isinf(keep_peak(z, 1))) return HUGE_VAL;
    round_trip(job, multiply, Transpose::none, column, z);
    norm = std::max(norm, norm_of(z));
  }
  return norm;
}

}  // namespace towline
