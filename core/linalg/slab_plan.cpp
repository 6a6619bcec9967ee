#include "core/linalg/slab_plan.hpp"

#include <cmath>

#include "core/linalg/workspace.hpp"

namespace towline {
namespace {

// With fewer columns in a slab, the CPU is faster by itself. With more, the bus is idle anyway.
constexpr int64_t narrowest_slab = 32;
constexpr int64_t widest_slab = 16384;

// A slab's column with its padding and its measures.
int64_t column_bytes(Type type, int64_t order) {
  return round_up(order * size_of(type), 128) + 64 + int64_t{sizeof(FactorColumn)};
}

// The pivot and the measures of each row.
int64_t row_bytes(int64_t order) { return order * int64_t{sizeof(int32_t) + sizeof(ColumnSize)}; }

}  // namespace

std::optional<SlabPlan> SlabPlan::within(int64_t room, Type type, int64_t order) {
  // The slots take a tenth of the room. A tile of this size is on the bus for about 2 ms.
  constexpr int64_t largest_tile = 96 << 20;
  const int64_t size = size_of(type);
  const int64_t tile = std::min(room / 10 / (slots_in + slots_out), largest_tile);
  const int64_t columns = (room - Slots::bytes(slots_in + slots_out, tile) - row_bytes(order)) /
                          column_bytes(type, order);
  if (columns < std::min(order, narrowest_slab) || tile < size) return std::nullopt;

  const int64_t elements = tile / size;
  const auto square = static_cast<int64_t>(std::sqrt(elements));
  const int64_t panel = power_of_two_within(std::min({widest_panel, columns / 4, square}));
  const int64_t whole = round_up(order, panel);
  const int64_t length = std::min(elements / panel / panel * panel, whole);
  return SlabPlan{order, panel, length, length * panel * size,
                  std::min(std::min(columns, widest_slab) / panel * panel, whole)};
}

int64_t SlabPlan::least_room(Type type, int64_t order) {
  const int64_t slab = std::min(order, narrowest_slab) * column_bytes(type, order);
  return (slab + row_bytes(order) + Slots::bytes(slots_in + slots_out, 1)) / 9 * 10;
}

Workspace SlabPlan::workspace(Job& job, const Matrix& columns) const {
  const ProductSize size{columns.type, tile_length, columns.columns, panel};
  return workspace_for(job, size.type, room_for_products(job, size, INT64_MAX));
}

std::vector<Region> SlabPlan::tiles_of(const Region& region) const {
  std::vector<Region> tiles;
  for (int64_t left = region.left; left < region.right(); left += tile_length) {
    for (int64_t top = region.top; top < region.bottom(); top += tile_length) {
      tiles.push_back({top, left, std::min(tile_length, region.bottom() - top),
                       std::min(tile_length, region.right() - left)});
    }
  }
  return tiles;
}

Region SlabPlan::diagonal(int64_t left) const {
  const int64_t width = std::min(panel, order - left);
  return {left, left, width, width};
}

std::vector<Region> SlabPlan::tiles_of(int64_t left, Half triangle, Transpose transpose) const {
  const Region block = diagonal(left);
  std::vector<Region> tiles =
      tiles_of(triangle == Half::upper
                   ? Region{0, left, left, block.columns}
                   : Region{block.bottom(), left, order - block.bottom(), block.columns});
  tiles.insert(transpose == Transpose::none ? tiles.begin() : tiles.end(), block);
  return tiles;
}

}  // namespace towline
