// The order and the scaling in which a matrix is compressed.
#pragma once

#include "core/compressed/ordering.hpp"
#include "core/linalg/system.hpp"

namespace towline {

struct Layout {
  // Scales the matrix so that an entry and its mirror image are alike in size, and the largest in
  // each row is about 1. That takes the tiles on the diagonal and those of the landmarks, each of
  // which `seen` gets once it is scaled. Of a symmetric matrix, it gets one of each pair.
  static Layout of(Job& job, const Operator& a, Type type, bool symmetric, Ordering ordering,
                   FunctionRef<void(const Region&, Matrix)> seen);

  Ordering ordering;
  Scaling scaling{};  // in that order
  // The 1-norms of the matrix and of the scaled one, or somewhat less.
  double norm = 0;
  double scaled_norm = 0;
};

}  // namespace towline
