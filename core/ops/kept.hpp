// One matrix's factors, kept for later calls.
#pragma once

#include <complex>
#include <memory>

#include "core/ops/factors.hpp"

namespace towline::ops {

// Many threads may use it at once, each with a job on its station.
class Kept {
 public:
  Kept(Job& job, const Array& a);

  Station& station() const { return station_; }
  std::shared_ptr<const Factors> factors() const;
  // Gives the call the method, and the estimate of rcond that factoring made.
  void describe(Call& call) const;

  void solve(Job& job, Transpose transpose, const Array& b, const Array& x);
  double rcond(Job& job);

  struct Determinant {
    std::complex<double> sign;
    double logarithm;
  };
  Determinant determinant(Job& job);

 private:
  // Replaces mixed-precision factors, for good. Threads that race here each make their own.
  std::shared_ptr<const Factors> in_full_precision(Job& job);

  Station& station_;
  double rcond_;
  std::shared_ptr<const Factors> factors_;
};

}  // namespace towline::ops
