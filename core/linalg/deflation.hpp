// Speeds up refinement that a few small singular values hold back.
//
// Each step shows what its corrections did to the residuals. The combination of those that best
// cancels each present residual is applied before the next solve, as in the block GCR method. It
// needs no product with the matrix, and the true residual still decides when to stop.
#pragma once

#include "core/transfer/copy.hpp"

namespace towline {

// The same directions hold back every column, so all share what the last few teach.
class Deflation {
 public:
  // `x` and the unknowns' scales are on the device. Empty if there is no room.
  static std::optional<Deflation> of(Job& job, Matrix x, const double* scales);

  // Improves the columns of x that are not `done`, and takes what that gains off their scaled
  // residuals, which are `single` times `units`.
  void before_solve(Matrix single, const std::vector<double>& units, const std::vector<bool>& done);
  // `single` now holds the corrections, in the same units.
  void after_solve(Matrix single);
  bool has_learnt() const { return !known_.empty(); }

 private:
  Deflation(Job& job, Matrix x, const double* scales) : job_(job), x_(x), scales_(scales) {}

  Matrix teachers_of(Matrix all) const {
    return all.column_range(all.columns - hoped_.columns, all.columns);
  }
  void add_product(double alpha, Matrix a, const Numbers& b, Matrix c);
  void learn(const Numbers& among_gains, const Numbers& among_hoped);
  void cancel(const Numbers& shares, const std::vector<double>& units,
              const std::vector<bool>& done);

  Job& job_;
  Matrix x_;
  const double* scales_;
  // The scaled matrix times each correction is its gain. Each is in the unit of its own residual,
  // which keeps the squares in range.
  Matrix corrections_;
  Matrix gains_;
  Matrix hoped_;  // the residuals that the latest corrections were made for
  Matrix residuals_;
  Matrix small_;
  int64_t count_ = 0;     // of corrections
  bool pending_ = false;  // whether the latest have yet to show their gains
  std::vector<double> last_units_;
  std::vector<Numbers> known_;  // weights that combine the gains into orthonormal directions
};

}  // namespace towline
