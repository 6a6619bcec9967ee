// Factors a stack of small matrices into an array, by the quickest way that the device has.
#pragma once

#include "core/linalg/factors.hpp"

namespace towline {

// All in the job's memory. The pivots are int32 and count from 0; Cholesky's factors have none.
struct MemberFactors {
  Stack factors;
  Stack pivots;
  Stack norms;
  PlaceList doubts;  // with room for each member twice
};

// For an array of rank 3, of order at most Queue::widest_in_each. The result is a substitution
// with the factors. If its `check` is set, they are not finished or judged until it has run.
SmallTask factor_members(Job& job, const Array& matrices, const FactorPlan& plan,
                         const MemberFactors& into);

// The same for factors that are already there.
SmallTask verdict_on(const MemberFactors& made, const FactorPlan& plan);
// The bytes that it takes for each member, with two places for doubts.
int64_t members_workspace(const Array& matrices, const FactorPlan& plan);

}  // namespace towline
