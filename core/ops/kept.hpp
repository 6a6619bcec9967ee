// One matrix's factors, kept for later calls.
#pragma once

#include <memory>

#include "core/ops/det.hpp"
#include "core/ops/factors.hpp"

namespace towline::ops {

// Many threads may use it at once, each with a job on its station.
class Kept {
 public:
  Kept(Job& job, const Array& a);
  // From factors in LAPACK's layout. Without pivots they are a Cholesky factor.
  Kept(Job& job, const Array& factors, const std::optional<Array>& pivots);

  Station& station() const { return *station_; }
  std::shared_ptr<const Factors> factors() const;
  // Gives the call the method, and the estimate of rcond that factoring made.
  void describe(Call& call) const;

  void solve(Job& job, Transpose transpose, const Array& b, const Array& x);
  double rcond(Job& job);
  Determinant determinant(Job& job);
  void invert(Job& job, const Array& inverse);
  // In LAPACK's layout. A Cholesky factor has no pivots, and goes into this half.
  void write(Job& job, const Array& factors, const std::optional<Array>& pivots, Half half);

 private:
  // Replaces mixed-precision factors, for good. Threads that race here each make their own.
  std::shared_ptr<const Factors> in_full_precision(Job& job);

  Station* station_ = nullptr;
  double rcond_;
  std::shared_ptr<const Factors> factors_;
};

}  // namespace towline::ops
