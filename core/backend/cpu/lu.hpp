// LU on the host's cores.
#pragma once

#include "core/backend/queue.hpp"

namespace towline::cpu {

void swap_rows(Matrix a, Pivots pivots);
void factor(Matrix a, Pivots pivots, const HostShare& share);

}  // namespace towline::cpu
