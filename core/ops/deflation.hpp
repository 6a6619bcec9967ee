// Speeds up refinement that a few small singular values hold back.
//
// Each step shows what one correction did to the residual. The combination of those that best
// cancels the present residual is applied before the next solve, as in the GCR method. It needs no
// product with the matrix, and the true residual still decides when to stop.
#pragma once

#include <memory>

#include "core/runtime/job.hpp"

namespace towline::ops {

// For one column. Few systems need it, so its vectors are on the host.
class Deflation : Immovable {
 public:
  // `x` is on the device, and `scales` are the unknowns'.
  static std::unique_ptr<Deflation> make(Job& job, Matrix x, const std::vector<double>& scales);
  virtual ~Deflation() = default;

  // Improves x, and takes what that gains off the scaled residual, which is `single` times `unit`.
  virtual void before_solve(Matrix single, double unit) = 0;
  // `single` is now the correction, in the same unit.
  virtual void after_solve(Matrix single) = 0;
};

}  // namespace towline::ops
