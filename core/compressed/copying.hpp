// Making a BlockMatrix from an operator, which is asked for no entry twice unless it is sampled.
#pragma once

#include "core/compressed/block_matrix.hpp"
#include "core/compressed/layout.hpp"

namespace towline {

struct CopyPlan {
  Type type;
  double tolerance;  // that its error must leave room for
  bool sampled;
  std::optional<Symmetry> symmetry;
  bool may_give_up;  // see Sketcher::Plan
};

// The ordering's leaves must be small, if it is sampled.
std::pair<Layout, BlockMatrix> copy_compressed(Job& job, const Operator& a,
                                               const Ordering& ordering, const CopyPlan& plan);

constexpr int64_t leaf_for_sampling = 128;

}  // namespace towline
