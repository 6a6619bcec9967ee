// The sizes from which a GPU gains on arrays in host memory, and from which mixed precision does.
//
// They were measured on an H100 behind PCIe 5, beside 16 cores. What follows from them for another
// description is an estimate.
#pragma once

#include <cmath>

#include "core/backend/device.hpp"

namespace towline {

class Crossovers {
 public:
  // A device is chosen before any is started, and so by the default description.
  explicit Crossovers(const DeviceTraits& gpu = {})
      : bus_(gpu.bus_bytes),
        slow_doubles_(gpu.single_to_double_speed > 4),
        in_pairs_(gpu.columns_in_pass <= 2) {}

  // Of a square matrix, at which the GPU is about twice as fast.
  enum Order { inverse = 192, factors = 256, vectors = 256, values_alone = 512, eig = 512 };
  bool reaches(Order order, int64_t rows, int64_t columns) const {
    const auto [least, most] = std::minmax(rows, columns);
    return beyond(least, 32) && cube(least, most) >= cube(scaled(order), scaled(order));
  }
  bool stack_of_factors(int64_t order, int64_t count) const {
    return beyond(order, 32) && cube(order, order * count) >= 0x1p26;
  }
  bool stack_of_decompositions(int64_t rows, int64_t columns, int64_t count) const {
    const auto [least, most] = std::minmax(rows, columns);
    return beyond(least, 2) && cube(1, least * most * count) >= scaled(1 << 19);
  }
  bool solve(int64_t order, int64_t columns, int64_t count = 1) const {
    const int64_t more = 3 * std::max<int64_t>(columns - 1, 0);
    const double whole = static_cast<double>(count) * cube(order, order + more + 3);
    return (beyond(order, 128) && cube(order, order + more) >= cube(scaled(512), scaled(512))) ||
           (count > 1 && beyond(order, 8) && whole >= 0x1p28);
  }
  bool substitution(int64_t order, int64_t columns) const {
    return beyond(order, 1024) ||
           (beyond(order, 128) && cube(order, columns) >= cube(scaled(256), scaled(256)));
  }
  bool product(double real_multiplications, double elements) const {
    return real_multiplications >= 0x1p26 && real_multiplications >= scaled(32) * elements;
  }
  // `nanoseconds` is what it takes one core.
  bool formula(double nanoseconds, double bytes, double threads) const {
    constexpr double copied_bytes = 4;  // in a nanosecond, by one thread
    constexpr double least_gain = 300e3;
    constexpr double crowding = 2.2;  // of threads that share cores, and fault pages in
    return crowding * nanoseconds / threads >
           bytes / std::min(bus_, copied_bytes * threads) + least_gain;
  }

  // Refinement costs a few passes over the matrix for each column, and repays them with products
  // that run many times faster. The first column shares its passes with the probe.
  bool mixed_precision(Type type, int64_t order, int64_t columns, bool symmetric) const {
    // Residuals are in double precision, and such a GPU's tensor cores gain little in single.
    if (slow_doubles_ && !is_double(type)) return false;
    const int64_t if_double = slow_doubles_ ? 1024 : is_complex(type) ? 3072 : 6144;
    const int64_t smallest = is_double(type) ? if_double : is_complex(type) ? 3840 : 12288;
    const int64_t in_a_pair = slow_doubles_ ? 512 : is_complex(type) ? 2400 : 4400;
    const int64_t in_a_block = type == Type::float64 ? 180 : type == Type::float32 ? 400 : 300;
    return (symmetric ? order / 3 * 4 : order) >=
           smallest + columns / 2 * (in_pairs_ ? in_a_pair : in_a_block);
  }

  // An operator that is solved to a tolerance. A function's cost is not known, and is zero here.
  struct Entries {
    Type type;
    int64_t order;
    double nanoseconds;  // for one, on one core
    bool sampled;
    double tolerance;

    // A step of refinement gains three digits, and works out a formula again.
    double more_passes() const { return std::ceil(-std::log10(tolerance) / 3); }
    // Of the work of a complex128 matrix.
    double share() const { return (is_complex(type) ? 1 : 0.35); }
    bool gains_from_sampling() const { return sampled && nanoseconds == 0 && order >= 4096; }
  };
  // Both sides are in seconds, and leave out the first pass over the entries.
  bool compression(const Entries& a, int64_t room) const {
    const auto n = static_cast<double>(a.order);
    const double copies =
        static_cast<double>(room) / (n * n * static_cast<double>(size_of(a.type)));
    const double slowness = slow_doubles_ ? 8 : 1;
    const bool mixed = copies > 1.55 && is_double(a.type);
    const double cube = slowness * (mixed ? 1.3e-14 : copies > 1 ? 3e-14 : 6e-14);
    const double dense = a.share() * (cube * n + 1.9e-10) * n * n;
    // Much of a dear formula's cost is in arms that are seldom taken. Its ranks are higher, too.
    const double pass = std::pow(a.nanoseconds, 0.77) * 5.4e-13 * slowness * n * n;
    const double ranks = a.nanoseconds == 0 ? 3 : a.nanoseconds > 100 ? 1.4 : 1;
    const double own = ranks * (5.6e-6 + 5e-11 * slowness * n) * n;
    return a.gains_from_sampling() || own + a.more_passes() * pass < dense;
  }
  // In nanoseconds for each entry, on one core with AVX2.
  static bool compression_on_cpu(const Entries& a) {
    const double dense = a.share() * static_cast<double>(a.order) / 15;
    const double own = a.share() * (a.nanoseconds == 0 ? 400 : 120);
    return a.gains_from_sampling() || own + a.more_passes() * std::pow(a.nanoseconds, 0.85) < dense;
  }

 private:
  // The work on each byte that crosses grows as the order does, so a slower bus needs a larger one.
  double scaled(double order) const { return order * DeviceTraits{}.bus_bytes / bus_; }
  bool beyond(double order, double least) const { return order >= scaled(least); }
  static double cube(double side, double length) { return side * side * length; }

  double bus_;
  bool slow_doubles_;
  bool in_pairs_;
};

}  // namespace towline
