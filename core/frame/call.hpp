// One call into the library: its task, and the options that it was given.
#pragma once

#include "core/runtime/task.hpp"

namespace towline {

// An array that the caller may leave out.
using Optional = std::optional<Array>;

struct Call : Task {
  void* stream = nullptr;
  bool overwrite_a = false;
  bool unit_diagonal = false;
  bool judges_factors = false;
  UpperHalf other_triangle = UpperHalf::zero;  // of a triangular result
  tow_assumption assume_a = TOW_ASSUME_GENERAL;
  tow_triangle triangle = TOW_TRIANGLE_DEFAULT;
  bool check = true;
  bool sampled = false;
  double tolerance = 0;
  tow_method method = TOW_METHOD_AUTO;
  tow_precision precision = TOW_PRECISION_AUTO;
  Optional status{};

  Half half(Half by_default) const {
    if (triangle == TOW_TRIANGLE_DEFAULT) return by_default;
    return triangle == TOW_TRIANGLE_LOWER ? Half::lower : Half::upper;
  }
  bool assumes_zeros() const { return assume_a >= TOW_ASSUME_TRIANGULAR; }
  // What assume_a makes of the half that is not read. Empty if all of a is read.
  std::optional<Symmetry> symmetry() const {
    if (assume_a == TOW_ASSUME_GENERAL) return std::nullopt;
    if (assumes_zeros()) {
      fail(TOW_ERROR_UNSUPPORTED,
           "only solve with an array, and inv, take a as triangular, diagonal or tridiagonal");
    }
    return assume_a == TOW_ASSUME_SYMMETRIC ? Symmetry::symmetric : Symmetry::hermitian;
  }
};

}  // namespace towline
