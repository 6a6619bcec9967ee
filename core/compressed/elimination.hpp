// Making a TileLu: left-looking, a column and a row of tiles at a time.
#pragma once

#include "core/compressed/tile_lu.hpp"

namespace towline {

struct EliminationPlan {
  Type type;
  // A column's cut, over the smallest singular value of its diagonal tile. A step of refinement
  // gains about this factor.
  double tightness;
  // The most that rounding may be on that scale. Beyond it, single precision throws NeedsDouble.
  double most_rounding;
  float shift;  // of the diagonal of a tile that is singular
  std::optional<Symmetry> symmetry;
  bool may_give_up;  // see Sketcher::Plan

  // Writes a tile of the scaled matrix, with any strides.
  FunctionRef<void(const Region&, Matrix)> fill;
  // Given the sizes of a tile that is not finite, fails if the matrix is to blame.
  FunctionRef<void(const Region&, std::span<const ColumnSize>)> blame;
};

TileLu eliminate_in_tiles(Job& job, const Ordering& ordering, const EliminationPlan& plan);

}  // namespace towline
