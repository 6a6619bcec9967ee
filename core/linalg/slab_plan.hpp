// How work on a matrix in host memory is cut to fit a device's room, and the elimination by that
// plan.
#pragma once

#include "core/transfer/tiles.hpp"

namespace towline {

struct SlabPlan {
  static constexpr int64_t slots_in = 5;
  static constexpr int64_t slots_out = 3;
  static constexpr int64_t widest_panel = 1024;  // measured on an H100

  // Empty if the room is too small.
  static std::optional<SlabPlan> within(int64_t room, Type type, int64_t order);
  // About the least that is not.
  static int64_t least_room(Type type, int64_t order);

  // For the products of tiles with these columns, where they depend on one.
  Workspace workspace(Job& job, const Matrix& columns) const;

  // Cuts a region that is no wider, or no taller, than a panel.
  std::vector<Region> tiles_of(const Region& region) const;
  // The diagonal block of the panel that starts at `left`.
  Region diagonal(int64_t left) const;
  // One triangle's part of a panel, in the order in which a solve needs it.
  std::vector<Region> tiles_of(int64_t left, Half triangle, Transpose transpose) const;

  int64_t order;
  int64_t panel;  // columns that are factored, and applied, together
  int64_t tile_length;
  int64_t tile_bytes;
  int64_t slab;  // whole columns that are on the device at once
};

// Sees the sizes of a's columns from this one on, before they change.
using Inspect = FunctionRef<void(std::span<const ColumnSize>, int64_t)>;

// Asks for `a` once it has all that it needs of the device. `factors` is on the host, and may be a.
// Gives the interchanges, if there are any. `columns` are as Queue::measure_factors gives them, but
// an update may be booked to the column of the step that made it.
std::vector<int32_t> eliminate_in_slabs(Job& job, const SlabPlan& plan, FunctionRef<Source()> a,
                                        Matrix factors, bool cholesky, Inspect inspect,
                                        std::vector<FactorColumn>& columns);

}  // namespace towline
