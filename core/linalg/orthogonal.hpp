// The steps that the decompositions share. Matrices are column-major, in the job's memory.
#pragma once

#include "core/backend/decompositions.hpp"
#include "core/transfer/copy.hpp"

namespace towline {

inline auto lender_of(Job& job) {
  return [&job](int64_t bytes) { return job.allocate(bytes).get(); };
}

Matrix product_of(Job& job, Matrix a, Transpose on_a, Matrix b, Transpose on_b = Transpose::none);
// Of the columns, in the 2-norm.
std::vector<double> squared_norms(Job& job, Matrix a);

// a = q r, which takes a's place.
class Reflectors {
 public:
  Reflectors(Job& job, Matrix a);

  Matrix tau() const { return tau_; }
  // A copy of r, with so many rows.
  Matrix triangle(int64_t rows) const;
  // b = q b, or the same with q's adjoint.
  void apply(Matrix b, bool adjoint) const;
  // The first `columns` of q diag(top, 1), where top is as tall as a is wide.
  Matrix extend(Matrix top, int64_t columns) const;

 private:
  Job& job_;
  Matrix a_;
  Matrix tau_;
};

// a = u diag(s) vh, of a matrix that is no wider than tall and is overwritten.
struct Singular {
  enum class Vectors { none, reduced, full };
  static Singular of(Job& job, Matrix a, Vectors vectors);

  // How many values exceed cutoff times the largest. Throws NeedsDouble if rounding may decide.
  int64_t rank(double cutoff, int64_t length) const;
  std::vector<double> reciprocals(int64_t count) const;

  Matrix u;
  std::vector<double> s;
  Matrix vh;
};

}  // namespace towline
