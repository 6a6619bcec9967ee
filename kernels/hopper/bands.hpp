// Passes over a large matrix with a block of columns, on capability 9.0. It has any strides.
#pragma once

#include "kernels/kernels.hpp"

namespace towline::kernels {

// How the columns are shared among blocks.
struct BandPlan {
  constexpr BandPlan(Type type, int64_t all_columns)
      : groups(divide_up(all_columns, is_complex(type) ? 20 : 24)),
        columns(divide_up(all_columns, groups)),
        eights(divide_up(columns * (is_complex(type) ? 2 : 1), 8) | 1) {}

  int64_t groups;
  int64_t columns;  // in each but the last
  int64_t eights;   // of real columns, for which a block has room
};

constexpr int64_t band_mail_words(Type type, int64_t order, int64_t columns) {
  const BandPlan plan(type, columns);
  return round_up(order, 64) * plan.groups * 8 * plan.eights * (is_double(type) ? 2 : 1);
}
// As `substitute`, for a lower triangle and any number of columns.
void substitute_block(const Stream& stream, Matrix t, TriangleShape shape, Matrix x,
                      Mailbox mailbox, uint32_t* ticket);

// As `multiply_with_bound`.
void multiply_block_with_bound(const Stream& stream, Matrix a, bool conjugated, Matrix x, Matrix y,
                               Matrix bound);

}  // namespace towline::kernels
