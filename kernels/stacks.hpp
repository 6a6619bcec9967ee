// The kernels for stacks of systems.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

// Systems that fit in one thread's registers.
constexpr int widest_tiny(int64_t element_bytes) {
  return element_bytes == 4 ? 12 : element_bytes == 8 ? 8 : 6;
}
void solve_tiny(const Stream& stream, const Systems& systems);

constexpr int widest_fused = 32;
// With `wholes`, these are the last corners of larger systems: their extremes get those of the
// factors, and none is doubted. If they are checked, the probe is the column after the last of b
// and of x.
void solve_fused(const Stream& stream, const Systems& systems, uint32_t* wholes = nullptr);

// The same for larger systems with few right-hand sides.
constexpr int widest_spread = 64;
constexpr int most_spread_sides = 4;
void solve_spread(const Stream& stream, const Systems& systems, uint32_t* wholes = nullptr);

// Larger ones are solved in `work`, a column-major copy of each [a | b], and then the probe if they
// are checked. `extremes` start as zeros.
constexpr int widest_blocked = 512;
constexpr int64_t most_blocked_systems = 65535;
constexpr int extreme_words = 7;  // for each system
void gather_systems(const Stream& stream, const Systems& systems, Stack work, uint32_t* extremes);
// Factors the leaf at the top left of each matrix, and gives its width.
int64_t factor_leaves(const Stream& stream, Stack a, Moves moves);
// Solves with U, judges each system, and writes x. The unknowns from `known` on are already in
// place; that is the order, or a multiple of 32.
void finish_systems(const Stream& stream, const Systems& systems, Stack work, int64_t known,
                    uint32_t* extremes);

// The moves of one of the leaves of `count` systems, which are all Leaf::widest wide if reviewed.
constexpr Moves moves_of_leaf(int32_t* all, int64_t count, int64_t leaf) {
  return {all + 2 * leaf * count * Leaf::widest, all + (2 * leaf + 1) * count * Leaf::widest};
}
// Adds to the doubts those of the reviews that it cannot clear, as Systems says. `work` is as
// finish_systems left it, with `known` columns factored.
void review_systems(const Stream& stream, const Systems& systems, Stack work = {},
                    int64_t known = 0, int32_t* moves = nullptr);

}  // namespace towline::kernels
