// How a GPU cuts up a factorization.
#pragma once

#include "core/backend/cuda/hardware.hpp"
#include "core/backend/device.hpp"

namespace towline::cuda {

Blocking blocking_for(const Hardware& hardware, Type type, int64_t order, bool refined);

}  // namespace towline::cuda
