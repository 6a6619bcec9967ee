// Products and triangles on the CPU, shared among a call's threads.
#pragma once

#include "core/backend/algebra.hpp"

namespace towline::cpu {

class CpuAlgebra : public Algebra {
 public:
  explicit CpuAlgebra(const HostShare& share) : share_(share) {}

  void multiply(const Product& product) override;
  void divide(Side side, const Triangular& t, Matrix x) override;
  void complete(Matrix a, Half given, Symmetry symmetry) override;
  void set_identity(Matrix a) override;
  void conjugate(Matrix a) override;
  void scale_rows(Matrix a, const double* scales) override;
  void multiply_column(const Triangular& t, Matrix x) override;
  void copy_lower(Stack source, Stack destination, Above above) override;
  void cholesky_leaves(Stack a) override;
  void factor_each(Stack a, int32_t* pivots) override;

 private:
  // Calls body(begin, end) on ranges of `count` lines that each take about `work_each` steps.
  template <class Body>
  void in_ranges(int64_t count, int64_t work_each, const Body& body) const;

  const HostShare& share_;
};

}  // namespace towline::cpu
