// LAPACK's decompositions, from the library that a back end has. Each follows the work on the queue
// that gave this. No matrix is empty, and but for QR the entries are finite.
#pragma once

#include "core/backend/queue.hpp"
#include "core/base/function_ref.hpp"

namespace towline {

// Lends so many bytes of the device's memory, until the queue has finished.
using Lender = FunctionRef<std::byte*(int64_t)>;

// a = u diag(s) vh. Empty u and vh are not wanted.
struct SingularFactors {
  Matrix u;
  Matrix s;
  Matrix vh;
};

class Decompositions : Immovable {
 public:
  virtual ~Decompositions() = default;

  // As geqrf.
  virtual void factor_qr(Matrix a, Matrix tau, Lender lend) = 0;
  // Turns the reflectors, which are q's first columns, into q.
  virtual void form_q(Matrix q, Matrix tau, Lender lend) = 0;
  // b = q b, or the same with q's adjoint.
  virtual void apply_q(Matrix reflectors, Matrix tau, bool adjoint, Matrix b, Lender lend) = 0;

  // These three overwrite a, and say whether they converged.
  // It reads the lower half, and leaves the vectors in a.
  virtual bool hermitian_eigen(Matrix a, Matrix values, bool vectors, Lender lend) = 0;
  // The same for matrices without gaps, with a column of values for each. It says which converged.
  virtual std::vector<bool> hermitian_eigen_each(Stack a, Matrix values, bool vectors,
                                                 Lender lend) {
    std::vector<bool> converged(a.count);
    for (int64_t k = 0; k < a.count; ++k) {
      converged[k] = hermitian_eigen(a[k], values.column_range(k, k + 1), vectors, lend);
    }
    return converged;
  }
  // The values are complex. The vectors, unless empty, have a's type and geev's layout.
  virtual bool general_eigen(Matrix a, Matrix values, Matrix vectors, Lender lend) = 0;
  // The same without scaling rows against columns first. Only the CPU offers it.
  virtual bool unbalanced_eigen(Matrix /*a*/, Matrix /*values*/, Matrix /*vectors*/,
                                Lender /*lend*/) {
    return false;
  }
  // a is square.
  virtual bool singular(Matrix a, const SingularFactors& factors, Lender lend) = 0;
};

}  // namespace towline
