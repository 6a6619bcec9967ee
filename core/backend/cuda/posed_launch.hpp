// Launches as the card of a pose would take them.
#pragma once

#include "kernels/driver.hpp"

namespace towline::cuda {

// The same functions, but in a pose a launch fails if it is beyond that card.
kernels::LaunchApi posed(const kernels::LaunchApi& real);

}  // namespace towline::cuda
