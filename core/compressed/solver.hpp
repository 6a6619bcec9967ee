// Compressed factors that are made better whenever a solve needs it.
#pragma once

#include "core/compressed/attempt.hpp"

namespace towline {

// Many threads may use it at once, each with a job on its home device.
class CompressedSolver : Immovable {
 public:
  // Factors `a`, and replaces the right-hand sides in `b`, if it has any, with their solutions.
  // With `has_other_way`, it throws DoesNotCompress where it would otherwise warn of a stall.
  CompressedSolver(Job& job, const Operator& a, const CompressionPlan& plan, Matrix b,
                   bool has_other_way);
  // What the first solve showed of the matrix.
  struct Conditioning {
    double rcond = std::numeric_limits<double>::quiet_NaN();
    bool doubts_regularity = false;
  };
  CompressedSolver(Job& job, CompressedFactors made, double tolerance, const Conditioning& found);

  DeviceState& home() const { return home_; }
  double tolerance() const { return tolerance_; }
  const Conditioning& conditioning() const { return conditioning_; }
  // The job holds them.
  const CompressedFactors& current(Job& job) const;
  std::shared_ptr<const CompressedFactors> current() const;

  // A tolerance of zero is that of the factors.
  void solve(Job& job, Transpose op, Accuracy accuracy, Matrix b);
  // Into the outcome.
  void estimate_rcond(Job& job) const;

 private:
  Attempt insist(Job& job, Transpose op, const Accuracy& accuracy, Matrix b, bool probed,
                 bool has_other_way);
  void replace(Job& job, const CompressedFactors& old, const CompressionPlan& plan);
  void remake_for(Job& job, const CompressedFactors& unchecked, double tolerance);
  void conclude(Job& job, const Accuracy& accuracy, const Attempt& attempt, bool solved) const;

  DeviceState& home_;
  double tolerance_;  // of a solve that has none of its own
  std::shared_ptr<const CompressedFactors> factors_;
  Conditioning conditioning_;
};

}  // namespace towline
