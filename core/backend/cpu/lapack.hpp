// OpenBLAS's LAPACK, on the calling thread.
#pragma once

#include "core/backend/decompositions.hpp"

namespace towline::cpu {

class Lapack : public Decompositions {
 public:
  void factor_qr(Matrix a, Matrix tau, Lender lend) override;
  void form_q(Matrix q, Matrix tau, Lender lend) override;
  void apply_q(Matrix reflectors, Matrix tau, bool adjoint, Matrix b, Lender lend) override;
  bool hermitian_eigen(Matrix a, Matrix values, bool vectors, Lender lend) override;
  bool general_eigen(Matrix a, Matrix values, Matrix vectors, Lender lend) override;
  bool singular(Matrix a, const SingularFactors& factors, Lender lend) override;
};

}  // namespace towline::cpu
