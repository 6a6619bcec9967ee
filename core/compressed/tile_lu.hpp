// The factors of a matrix in tiles: those on the diagonal are dense, and the others of low rank.
// Rows are interchanged only within a tile.
#pragma once

#include "core/compressed/ordering.hpp"
#include "core/compressed/store.hpp"
#include "core/compressed/work.hpp"

namespace towline {

// x y^T
struct LowRank {
  AnyMatrix x;
  AnyMatrix y;

  int64_t rank() const { return x.columns(); }
};

struct TileLu {
  TileLu(Job& job, Type element, const Ordering& ordering);

  // Tile (i, k) of L, or on side 1 of U's transpose, for k < i.
  LowRank& tile(size_t side, int64_t i, int64_t k) { return sides[side][i * (i - 1) / 2 + k]; }
  const LowRank& tile(size_t side, int64_t i, int64_t k) const {
    return sides[side][i * (i - 1) / 2 + k];
  }
  // Of the tile that starts at `begin`, on the device; see DiagonalLu.
  int32_t* orders_at(int64_t begin) const {
    return reinterpret_cast<int32_t*>(orders.get()) + 2 * begin;
  }

  Type type;
  TileStore store;
  std::vector<AnyMatrix> diagonal;  // L and U of each
  std::array<std::vector<LowRank>, 2> sides;
  Block orders;
  double error = 0;      // a generous estimate of the 2-norm of a - L U
  bool shifted = false;  // whether a singular tile was moved off its singularity
};

// x = inverse(op(L U)) x, in any precision. All but x must outlive the job's work.
class TileSolver {
 public:
  TileSolver(Job& job, const TileLu& lu, const Ordering& ordering, int64_t most_columns);

  void operator()(Transpose op, Matrix x);

 private:
  void solve_diagonal(int64_t k, Half half, Transpose op, Matrix x);
  void reorder(const Cluster& tile, bool undo, Matrix x);
  // Takes the part of tile k's unknowns from the rows of the tiles after it, or before it.
  void eliminate(int64_t k, size_t side, bool after, Matrix x);

  Job& job_;
  const TileLu& lu_;
  const Ordering& ordering_;
  Matrix work_;
  Reused diagonal_{job_};
  Reused passing_{job_};
};

}  // namespace towline
