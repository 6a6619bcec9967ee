// How work on a matrix in host memory is cut to fit a device's room.
#pragma once

#include <optional>
#include <vector>

#include "core/runtime/job.hpp"

namespace towline::ops {

// A block of the whole matrix.
struct Region {
  int64_t top;
  int64_t left;
  int64_t rows;
  int64_t columns;

  int64_t bottom() const { return top + rows; }
  int64_t right() const { return left + columns; }
  Matrix in(const Matrix& whole) const { return whole.block(top, left, rows, columns); }
};

struct SlabPlan {
  static constexpr int64_t slots_in = 5;
  static constexpr int64_t slots_out = 3;

  // Empty if the room is too small.
  static std::optional<SlabPlan> within(int64_t room, Type type, int64_t order);
  // About the least that is not.
  static int64_t least_room(Type type, int64_t order);

  // Cuts a region that is no wider, or no taller, than a panel.
  std::vector<Region> tiles_of(const Region& region) const;
  // The diagonal block of the panel that starts at `left`.
  Region diagonal(int64_t left) const;
  // One triangle's part of a panel, in the order in which a solve needs it.
  std::vector<Region> tiles_of(int64_t left, Triangle triangle, Transpose transpose) const;

  int64_t order;
  int64_t panel;  // columns that are factored, and applied, together
  int64_t tile_length;
  int64_t tile_bytes;
  int64_t slab;  // whole columns that are on the device at once
};

// One step of x = inverse(op(triangle)) x, with the tile that holds this region of the factors.
void substitute_tile(Queue& queue, const Region& region, Matrix tile, Triangle triangle,
                     Transpose transpose, Matrix x);

}  // namespace towline::ops
