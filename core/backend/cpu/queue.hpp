// The CPU's queue. Its work is done by the time each call returns.
#pragma once

#include "core/backend/cpu/algebra.hpp"
#include "core/backend/cpu/lapack.hpp"
#include "core/backend/queue.hpp"

namespace towline::cpu {

class CpuQueue : public Queue {
 public:
  void lend(HostShare share) override { share_ = std::move(share); }
  void record(Event& /*event*/) override {}
  void wait(Event& /*event*/) override {}
  void finish() override {}

  void transfer(Matrix source, Matrix destination) override;
  void copy(Matrix source, Matrix destination) override;
  void fill(std::byte* data, int64_t bytes, uint8_t value) override;
  void gather_rows(Matrix source, const int32_t* order, Matrix destination) override;
  void evaluate(const Code* code, const formula::Program& program,
                const formula::Sweep& sweep) override;
  void measure_columns(Matrix a, ColumnSize* sizes) override;
  void measure_factors(Matrix lu, FactorColumn* columns) override;
  void narrow(Matrix a, const ColumnSize* sizes, int32_t* row_exponents, bool scale_rows,
              Matrix single) override;
  void multiply_with_bound(Matrix a, Transpose transpose, Matrix x, Matrix y,
                           Matrix bound) override;
  void measure_residual(const Residual& residual, Matrix single, ResidualSize* sizes) override;
  void add_correction(Matrix single, const ResidualSize* sizes, const double* scales,
                      Matrix x) override;
  void factor_panel(Matrix a, Pivots pivots) override;
  void swap_rows(Matrix a, Pivots pivots) override;
  void solve_unit_lower(Matrix l, Matrix b) override;
  void subtract_product(Matrix a, Matrix b, Matrix c, Workspace workspace) override;
  void solve_triangular(Matrix lu, Triangle triangle, Transpose transpose, Matrix x) override;
  void solve_stack(const Systems& systems, Workspace workspace) override;
  Algebra& algebra() override { return algebra_; }
  Decompositions& decompositions() override { return lapack_; }

 private:
  // Calls body(begin, end) on ranges of `count` lines, each of which costs about `bytes_each`.
  template <class Body>
  void in_ranges(int64_t count, int64_t bytes_each, const Body& body) const;

  HostShare share_;
  CpuAlgebra algebra_{share_};
  Lapack lapack_;
};

}  // namespace towline::cpu
