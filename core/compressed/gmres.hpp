// GMRES with a preconditioner on the right, for many columns in step.
//
// It has the form known as GCR: beside each direction it keeps its image, so that the residual of
// the exact products is always at hand.
#pragma once

#include "core/compressed/work.hpp"

namespace towline {

class Gmres : Immovable {
 public:
  using Multiply = FunctionRef<void(Matrix x, Matrix y)>;
  using Precondition = FunctionRef<void(Matrix x)>;

  struct Plan {
    int64_t depth;  // the directions that are kept
    double norm;    // of the matrix, roughly
    // The residuals of the first columns are measured with a weight for each row. None is above 1.
    const double* weights;
    int64_t weighted;
  };

  // The bytes that it takes for each column.
  static int64_t bytes(Type type, int64_t order, int64_t depth) {
    return (2 * depth + 2) * order * size_of(type);
  }

  // x starts as zero.
  Gmres(Job& job, Matrix b, Matrix x, const Plan& plan);

  // Goes on from x, until each residual over its b is at most its goal. Unless `confirmed`, it
  // spares the last product where rounding cannot have reached the goal. False if it stalled; a
  // residual that only rounding keeps above its goal is no stall.
  bool run(Multiply multiply, Precondition precondition, std::span<const double> goals,
           bool confirmed);

  // What rounding may have added to a column's residual.
  double rounding(int64_t column) const;

  // For each column:
  std::vector<double> lengths;      // of b, weighted
  std::vector<double> residuals;    // over that
  std::vector<double> gains;        // |x| over that
  std::vector<double> first_gains;  // the same for the preconditioner's own answer
  int64_t steps = 0;

 private:
  void step(Multiply multiply, Precondition precondition);
  void measure(Multiply multiply);
  std::vector<double> lengths_of(Matrix a, bool weighted);
  std::vector<double> relative(std::vector<double> sizes) const;
  // For each column k: c[k] = alpha op(a[k]) b[k] + beta c[k].
  void for_each_column(const Stack& a, Transpose op, const Stack& b, const Stack& c, double alpha,
                       double beta);
  Stack kept(const Matrix& all, int64_t begin, int64_t end) const;
  Matrix direction(const Matrix& all, int64_t index) const;

  Job& job_;
  Plan plan_;
  Matrix b_;
  Matrix x_;
  Matrix residual_;
  Matrix spare_;
  // Each column's lie together.
  Matrix directions_;
  Matrix images_;
  Matrix coefficients_;
  int64_t used_ = 0;
  Reused room_{job_};
};

// Divides each column by a power of two near its largest entry, and gives those.
std::vector<double> normalize_columns(Reused& room, Matrix a);

}  // namespace towline
