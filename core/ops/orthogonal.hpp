// The steps that the decompositions share. Matrices are column-major, in the job's memory.
#pragma once

#include "core/backend/algebra.hpp"
#include "core/backend/decompositions.hpp"
#include "core/ops/operation.hpp"

namespace towline::ops {

Matrix allocate(Job& job, Type type, int64_t rows, int64_t columns);
inline auto lender_of(Job& job) {
  return [&job](int64_t bytes) { return job.allocate(bytes).get(); };
}

// `view` is a caller's matrix, or its transpose, divided by `unit`: a power of four that keeps the
// squares of its entries in range.
struct Scaled {
  // These fail on a NaN or an infinity, on which an iteration might never end.
  static Scaled load(Job& job, const Array& a, bool transposed = false);
  static Scaled load_half(Job& job, const Array& a, Symmetry symmetry);
  // As the call's assume_a says, and no wider than tall.
  static Scaled load_tall(Job& job, const Array& a);
  // Empty if it is not finite.
  static std::optional<Scaled> in_place(Job& job, Matrix a);

  Matrix view;
  double unit = 1;
  bool transposed = false;
};

// The unit by which it was divided. One that is not finite stays as it is.
double scale_if_finite(Job& job, Matrix a);

// Fails unless a is square or the call assumes nothing of it.
Sizes sizes_as_assumed(const Call& call, const Array& a);

void scale(Job& job, Matrix a, double factor);
void scale_rows(Job& job, Matrix a, const std::vector<double>& factors);
Matrix product_of(Job& job, Matrix a, Transpose on_a, Matrix b, Transpose on_b = Transpose::none);
// Of the columns, in the 2-norm.
std::vector<double> squared_norms(Job& job, Matrix a);

// A column, to the host.
std::vector<std::complex<double>> fetch_numbers(Job& job, Matrix column);
std::vector<double> fetch_reals(Job& job, Matrix column);
void store(Job& job, const std::vector<double>& values, double factor, const Array& output);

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

  // How many values exceed cutoff times the largest.
  int64_t rank(double cutoff) const;
  std::vector<double> reciprocals(int64_t count) const;

  Matrix u;
  std::vector<double> s;
  Matrix vh;
};

// For the argument of that name.
void reads_cutoff(Operation& operation, const Optional& cutoff);
double cutoff_of(Job& job, const Optional& cutoff, const Array& a);

}  // namespace towline::ops
