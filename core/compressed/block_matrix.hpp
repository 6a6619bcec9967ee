// A compressed copy of a scaled matrix, which stands in for entries that are dear to work out.
#pragma once

#include "core/compressed/store.hpp"
#include "core/compressed/work.hpp"

namespace towline {

// Blocks that cover the matrix once.
struct BlockMatrix {
  // x y^T, or if it is dense, x alone.
  struct Part {
    Region at;
    AnyMatrix x;
    AnyMatrix y{};
    bool dense = true;

    Part transposed() const;
  };

  BlockMatrix(const Job& job, Type element, int64_t bytes) : type(element), store(job, bytes) {}

  // With a symmetry, a block off the diagonal stands for its mirror image too.
  void add(const Part& part, std::optional<Symmetry> symmetry);
  // Must follow the last block.
  void sort();

  // No part reaches across the region's border. The block has any strides and precision.
  void fill(Queue& queue, const Region& region, Matrix block) const;
  // y = op(a) x
  void multiply(Job& job, Reused& room, Transpose op, Matrix x, Matrix y) const;

  Type type;
  TileStore store;
  std::vector<Part> parts;
  // The 2-norm of what was dropped: a bound, or if the entries were sampled an estimate.
  double error = 0;
  bool sampled = false;
};

}  // namespace towline
