// The elements that a program visits, and where each of its slots finds them.
#pragma once

#include <span>
#include <vector>

#include "core/base/array.hpp"
#include "core/formula/program.hpp"

namespace towline::formula {

using Axes = std::array<int64_t, TOW_MAX_RANK>;

// An array's addresses, or an index's values: `start` plus a multiple of each stride.
struct Track {
  int64_t start = 0;
  Axes strides{};

  static std::byte* address(int64_t position) {
    return reinterpret_cast<std::byte*>(position);  // NOLINT(performance-no-int-to-ptr)
  }
  bool is_aligned(Type type) const;
};

// There is at least one axis, and the first is the one that changes fastest.
struct Sweep {
  // `arrays` has an entry for each slot, which is null for an index. They broadcast to `shape`,
  // which is not empty.
  static Sweep over(const Program& program, std::span<const Array* const> arrays,
                    const Array& shape, int index_base);

  int64_t count() const;
  // Whether a track runs through memory without a gap or a repeat, in the sweep's own order.
  bool is_dense(size_t slot, Type type) const;

  // The sweep is cut into boxes of at most `most` elements.
  int64_t count_pieces(int64_t most) const;
  Sweep piece(int64_t most, int64_t index) const;

  int rank = 1;
  Axes shape{1};
  std::vector<Track> tracks;  // one for each slot
};

// The shape that the arrays broadcast to. Fails if there is none, or if an array that is written
// lacks it.
Array broadcast(const Program& program, std::span<const Array* const> arrays);
// Fails if an index names an axis that the shape lacks.
void check_indices(const Program& program, const Array& whole, int index_base);

// A contiguous array of this shape, at `data`, whose axes lie in the order of `model`'s.
Array contiguous_like(const Array& model, void* data);

// Whether two arrays in one address space have the same elements in the same places.
bool same_view(const Array& a, const Array& b);
// Whether they share a byte. Says yes if that would take long to decide.
bool may_overlap(const Array& a, const Array& b);

}  // namespace towline::formula
