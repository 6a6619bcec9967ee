// The launch functions. Matrices are on the GPU, aligned and column-major, unless a comment here or
// on the Queue function of the same name says otherwise.
#pragma once

#include <cstdint>

#include "core/base/matrix.hpp"
#include "core/base/measures.hpp"
#include "core/base/stack.hpp"

struct CUstream_st;

namespace towline::kernels {

struct Stream {
  CUstream_st* handle = nullptr;
  // Throws unless the CUDA status is zero.
  void (*check)(int status, const char* what) = nullptr;
  // Whether a kernel may be set up while the one before it still runs. Needs capability 9.0.
  bool overlaps_launches = false;

  // Waiting blocks hold a multiprocessor's room, and are packed onto the few that are free.
  Stream overlapping(bool gains) const { return {handle, check, overlaps_launches && gains}; }
};

// Device memory through which the blocks of one kernel pass values. Each word carries a tag beside
// its value, so one load both waits and reads. No word may hold `tag`, or a later one, beforehand.
struct Mailbox {
  uint64_t* words;
  uint32_t tag;
};

constexpr int widest_leaf = 32;

// What a run of row interchanges comes to, for each of the rows at the top: where its new content
// comes from, and where its old content goes.
struct Moves {
  int32_t* sources;
  int32_t* destinations;

  // The leaves of a stack have one after another.
  constexpr Moves of_system(int64_t index) const {
    return {sources + index * widest_leaf, destinations + index * widest_leaf};
  }
};

// ---- Copies and measures ----

void copy(const Stream& stream, Matrix source, Matrix destination);
void gather_rows(const Stream& stream, Matrix source, const int32_t* order, Matrix destination);
void measure_columns(const Stream& stream, Matrix a, ColumnSize* sizes);
void measure_factors(const Stream& stream, Matrix lu, FactorColumn* columns);

// ---- Refinement ----

void narrow(const Stream& stream, Matrix a, const ColumnSize* sizes, int32_t* row_exponents,
            bool scale_rows, Matrix single);
void multiply_with_bound(const Stream& stream, Matrix a, bool conjugated, Matrix x, Matrix y,
                         Matrix bound);
void measure_residual(const Stream& stream, const Residual& residual, Matrix single,
                      ResidualSize* sizes);
void add_correction(const Stream& stream, Matrix single, const ResidualSize* sizes,
                    const double* scales, Matrix x);

// ---- Panels ----

// A leaf is as many columns of a panel as fit in the registers of the threads that factor it.
struct Leaf {
  static constexpr int most_threads = 256;
  static constexpr int most_rows_each = 8;
  static constexpr int most_cluster_blocks = 16;
  static constexpr int most_grid_blocks = 160;
  static constexpr int widest = widest_leaf;
  static constexpr int64_t mailbox_words = int64_t{2} * most_grid_blocks * 132;

  static constexpr int width_for(int64_t element_bytes, int rows_each) {
    const auto fitting = static_cast<int>(512 / element_bytes / rows_each);
    return fitting < widest ? fitting : widest;
  }

  int blocks = 0;
  int threads = 0;
  int rows_each = 0;  // a power of two
};

// Readies the current context for cluster leaves, and gives the most blocks that one may have.
int prepare_clusters(const Stream& stream);

// LU with partial pivoting. Pivots are recorded as `first` plus the row in `a`.
void factor_leaf_in_cluster(const Stream& stream, Leaf leaf, Matrix a, int32_t* pivots, int first,
                            Moves moves);
// The same on any GPU, with at most a block for each multiprocessor. It uses a tag for each column.
void factor_leaf_in_grid(const Stream& stream, Leaf leaf, Matrix a, int32_t* pivots, int first,
                         Moves moves, Mailbox mailbox);

// Applies each leaf's moves to the other columns of its matrix, and solves for U's rows on its
// right. With `probed`, the last column is a stack's probe.
void spread_leaves(const Stream& stream, Stack a, int64_t left, int64_t width, Moves moves,
                   bool probed = false);

// c -= a b, for an `a` that is no wider than a leaf.
void subtract_thin_product(const Stream& stream, Matrix a, Matrix b, Matrix c);

constexpr int64_t most_swaps = 2048;
void swap_rows(const Stream& stream, Matrix a, const int32_t* pivots, int first, int count,
               Moves scratch);

// ---- Triangles ----

constexpr int64_t widest_unit_lower = 128;
void solve_unit_lower(const Stream& stream, Matrix l, Matrix b);

struct TriangleShape {
  bool unit;
  bool conjugated;
  bool rough;  // see Triangular::rough
};
constexpr int64_t substitution_columns = 2;
constexpr int64_t substitution_words(Type type, int64_t order) {
  return round_up(order, 64) * substitution_columns * size_of(type) / 4;
}
// x = inverse(t) x in one pass over the lower half of t. Both have any strides. `ticket` is zero
// before and after.
void substitute(const Stream& stream, Matrix t, TriangleShape shape, Matrix x, Mailbox mailbox,
                uint32_t* ticket);

}  // namespace towline::kernels
