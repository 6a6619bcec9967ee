// A dense matrix's factors, in its own precision or in single, with what was learnt while making
// them.
#pragma once

#include "core/linalg/faults.hpp"
#include "core/linalg/lu.hpp"
#include "core/linalg/system.hpp"

namespace towline {

// How a square matrix is to be read and factored.
struct FactorPlan {
  std::optional<Symmetry> symmetry{};  // if set, only `half` is read
  Half half = Half::upper;
  bool cholesky = false;
  bool check = true;             // for entries that are not finite, and factors that overflow
  bool mixed = false;            // whether to try single precision first
  bool lasting = false;          // whether the factors outlive the source
  DeviceState* slabs = nullptr;  // see in_core_or_in_slabs

  // A fault that is found in a completed matrix's lower half may be in the caller's upper one.
  Measured measured() const {
    return symmetry && half == Half::upper ? Measured::rows : Measured::columns;
  }
};

struct Factors : System {
  Factors(const Matrix& a, const FactorPlan& plan);

  const char* method() const override;
  Inverse inverse(Job& job, int64_t most_columns) const override;
  void multiply(Job& job, Transpose op, Matrix x, Matrix y, Matrix bound) const override;
  bool multiply_plainly(Job& job, Transpose op, Matrix x, Matrix y) const override;
  // Takes note of a's columns from `first` on.
  void inspect(const Job& job, const FactorPlan& plan, std::span<const ColumnSize> sizes,
               int64_t first);
  std::vector<FactorColumn> measure_columns(Job& job) const;
  // The norm of the matrix that factors in full precision multiply out to, or somewhat less.
  // It is infinite if they are not finite. Each step reads them twice.
  double estimated_norm(Job& job, int steps = 2) const;
  // Those of a itself, in LAPACK's layout. Fails if that cannot hold them.
  Matrix unscaled(Job& job) const;

  Lu lu;
  // lu.factors then holds L in its lower half and L^H in its upper, and no row has moved.
  bool cholesky;
  // The columns have then moved as the rows have, and no interchanges are listed.
  bool symmetric = false;
  // Set where the factors are on the host, and go through this device in slabs.
  DeviceState* slabs;
  StoredMatrix original;  // beside rough factors: a, on the device, with any strides
  Numbers pivots;         // of any others. Each of a Cholesky factor's stands twice.
};

// For a whole matrix, which for Cholesky's factors is our own copy. Fails if it is singular, or is
// not positive definite as the plan has it.
Factors factor_full(Job& job, const Source& a, const FactorPlan& plan);

// From factors in LAPACK's layout: a copy, unless they need not last and can be used where they
// lie. With no checks, the norm is left as NaN.
Factors import_factors(Job& job, const Source& given, std::vector<int32_t> interchanges,
                       const FactorPlan& plan);

}  // namespace towline
