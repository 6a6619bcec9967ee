// An order of the unknowns in which neighbours stand together, and its tiles.
#pragma once

#include "core/transfer/operator.hpp"

namespace towline {

// The positions from begin to just below end, and the box that holds their points.
struct Cluster {
  int64_t begin = 0;
  int64_t end = 0;
  std::array<double, 3> low{};
  std::array<double, 3> high{};
  int64_t halves = 0;  // the place of the first of its two, if it has any

  int64_t size() const { return end - begin; }
  double diameter() const;
  double gap_to(const Cluster& other) const;
  Region with(const Cluster& columns) const {
    return {begin, columns.begin, size(), columns.size()};
  }
};

struct Ordering {
  // Tiles have about `tile` unknowns, and are halved down to `leaf`. Without points, an unknown's
  // number stands for its place on a line.
  static Ordering of(const Operator& a, int64_t tile, int64_t leaf);

  int64_t widest() const;

  std::vector<int64_t> unknowns;  // the caller's number of each, ascending within a leaf
  // The tiles come first. Of several, the last is a few landmarks from all over, whose rows and
  // columns show how the matrix is scaled.
  std::vector<Cluster> clusters;
  int64_t tiles = 0;
};

}  // namespace towline
