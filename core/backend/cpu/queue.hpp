// The CPU's queue. Its work is done by the time each call returns.
#pragma once

#include "core/backend/cpu/blas.hpp"
#include "core/backend/cpu/interpreter.hpp"
#include "core/backend/decompositions.hpp"

namespace towline::cpu {

class CpuQueue : public Queue, Decompositions {
 public:
  void lend(HostShare share) override { share_ = std::move(share); }
  void record(Event& /*event*/) override {}
  void wait(Event& /*event*/) override {}
  void finish() override {}

  void transfer(Matrix source, Matrix destination) override { copy_on_host(source, destination); }
  void copy(Matrix source, Matrix destination) override;
  void copy_lower(Stack source, Stack destination, UpperHalf upper) override;
  void gather_rows(Matrix source, const int32_t* order, Matrix destination) override;
  void swap_rows(Matrix a, Pivots pivots) override { blas::swap_rows(a, pivots); }

  void fill(std::byte* data, int64_t bytes, uint8_t value) override;
  void set_identity(Matrix a) override;
  void conjugate(Matrix a) override;
  void complete(Matrix a, Half given, Symmetry symmetry) override;
  void scale_rows(Matrix a, const double* scales) override;
  void measure_columns(Matrix a, ColumnSize* sizes) override;
  void measure_factors(Matrix lu, FactorColumn* columns) override;

  void multiply(const Product& product) override;
  void multiply_list(std::span<const ListedProduct> products, Type arithmetic) override;
  void multiply_column(const Triangular& t, Matrix x) override;
  void solve_triangular(Side side, const Triangular& t, Matrix x) override;

  void factor_panel(Matrix a, Pivots pivots) override;
  void cholesky_leaves(Stack a) override;
  void symmetric_leaf(Matrix a, Symmetry symmetry, int32_t* order) override;
  void order_by_leaves(Matrix a, const int32_t* in_leaves, int32_t* orders) override;
  void factor_each(Stack a, int32_t* pivots) override;
  void solve_stack(const Systems& systems, Workspace workspace) override;
  void work_on_small(const SmallTask& task) override;
  Decompositions& decompositions() override { return *this; }

  void narrow(Matrix a, const ColumnSize* sizes, int32_t* row_exponents, bool scale_rows,
              Matrix single) override;
  void multiply_with_bound(Matrix a, Transpose transpose, Matrix x, Matrix y,
                           Matrix bound) override;
  void measure_residual(const Residual& residual, Matrix single, ResidualSize* sizes) override;
  void add_correction(Matrix single, const ResidualSize* sizes, const double* scales,
                      Matrix x) override;

  void evaluate(const Code* /*code*/, const formula::Program& program,
                const Sweep& sweep) override {
    interpret(program, sweep, share_.threads);
  }

 private:
  void factor_qr(Matrix a, Matrix tau, Lender lend) override;
  void form_q(Matrix q, Matrix tau, Lender lend) override;
  void apply_q(Matrix reflectors, Matrix tau, bool adjoint, Matrix b, Lender lend) override;
  bool hermitian_eigen(Matrix a, Matrix values, bool vectors, Lender lend) override;
  bool general_eigen(Matrix a, Matrix values, Matrix vectors, Lender lend) override;
  bool unbalanced_eigen(Matrix a, Matrix values, Matrix vectors, Lender lend) override;
  bool singular(Matrix a, const SingularFactors& factors, Lender lend) override;

  // Shares `count` lines among the threads, as ranges. Each line costs about so many bytes or
  // multiplications. Only work that is `long_running` gives the caller a chance to cancel.
  void in_ranges(int64_t count, int64_t cost_each, FunctionRef<void(int64_t, int64_t)> body,
                 bool long_running = false) const;
  // Calls body(zero of a's type, j) for each column.
  template <class Body>
  void each_column(const Matrix& a, const Body& body) const {
    dispatch(a.type, [&](auto zero) {
      in_ranges(a.columns, a.rows * size_of(a.type), [&](int64_t begin, int64_t end) {
        for (int64_t j = begin; j < end; ++j) body(zero, j);
      });
    });
  }

  HostShare share_;
};

}  // namespace towline::cpu
