// Work on a stack of matrices that are each held whole in a device's nearest memory.
#pragma once

#include <array>

#include "core/base/stack.hpp"

namespace towline {

// Each kind lists its inputs and then its outputs. Those in brackets may be absent.
enum class SmallWork {
  // a's upper half -> u, where a = u^H u
  cholesky,
  // a -> [lu], [pivots], [the determinant, or beside its logarithm its sign], [that logarithm]
  lu,
  // a -> lu, pivots, a's norm. It judges the factors too.
  judged_lu,
  // factors, [b], [pivots], [the matrix] -> [x], [its norm], [int32 pivots from 0], [LU's rcond]
  substitution,
  // a -> [q], [r], [geqrf's reflectors], [their tau]
  qr,
  // a -> values, [vectors]
  eigen,
  // a -> values, [u], [vh]. In this and the rest, a is no wider than tall.
  singular,
  // a -> the ratio of its largest singular value to its smallest
  condition,
  // a, [cutoff] -> its pseudo-inverse
  pseudo_inverse,
  // a, [cutoff], b -> x, [residuals], [rank], [singular values]
  least_squares,
};

// It is only a filter, as the batched solver is: it doubts each member in which the route for one
// might find a fault, or might have to scale, and leaves that member's outputs as they were. The
// one exception is the x of a substitution with more than `most_sides` columns.
struct SmallTask {
  enum class Factors { triangle, lu, cholesky };
  static constexpr int most_sides = 32;

  static constexpr bool has(const Stack& operand) { return operand.count > 0; }
  constexpr int rows() const { return static_cast<int>(in[0].first.rows); }
  constexpr int columns() const { return static_cast<int>(in[0].first.columns); }

  SmallWork work;
  bool check = true;                    // whether a substitution judges its factors
  Factors factors = Factors::triangle;  // a substitution's
  bool upper = false;                   // the half of in[0] that is read, where only one is
  // What a decomposition makes of the other half, or Cholesky's factor leaves there.
  UpperHalf other_half = UpperHalf::copied;
  bool unit_diagonal = false;
  // The problem is that of in[0]'s transpose, or of its conjugate.
  bool transposed = false;
  bool conjugated = false;
  int index_base = 0;  // of the pivots
  double cutoff = 0;   // where none is given for each member

  std::array<Stack, 4> in{};  // of any strides, as the outputs are
  std::array<Stack, 4> out{};
  PlaceList doubts{};
};

}  // namespace towline
