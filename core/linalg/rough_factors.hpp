// Factors in single precision of a scaled matrix, for refinement.
#pragma once

#include "core/linalg/factors.hpp"

namespace towline {

// Empty, with the reason explained, where single precision cannot serve. `a` may become a copy on
// the device.
std::optional<Factors> factor_mixed(Job& job, Source& a, const FactorPlan& plan);

// The same with half the work, for a whole matrix on the device that has the plan's symmetry. These
// factors serve only to refine with.
std::optional<Factors> factor_symmetric(Job& job, const Source& a, const FactorPlan& plan);

}  // namespace towline
