// Solving with an operator to a tolerance: the choice of method, and the residual of a dense solve.
#pragma once

#include "core/compressed/factors.hpp"
#include "core/frame/operators.hpp"
#include "core/linalg/solve.hpp"

namespace towline {

// For a call whose matrix is an array.
void refuse_tolerance(const Call& call);
// For one whose matrix is an operator.
void require_tolerance_to_compress(const Call& call);

Accuracy accuracy_of(const Call& call);

// `has_other_way` is for CompressedSolver.
using Compress = FunctionRef<void(Job&, const CompressionPlan&, bool has_other_way)>;

// Calls the one that the call asks for or that is quicker, and `dense` after all if `a` does not
// compress.
void by_best_method(Job& job, const Call& call, const OperatorArgument& a, Compress compressed,
                    FunctionRef<void()> dense);

// A dense solve's promise bounds its residual. If that is not enough for the tolerance, and there
// is an operator, this measures it.
struct DenseResidual {
  void judge(Job& job, const Factors& factors, Transpose op, const Array& b,
             const RightHandSides& solved) const;

  double tolerance = 0;  // none if it is zero
  const Operator* a = nullptr;
  std::optional<Mirror> mirror{};
};

std::optional<Mirror> mirror_of(const Call& call);

}  // namespace towline
