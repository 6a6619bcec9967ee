// A CUDA stream as a queue. The GPU's context is current whenever these are used or destroyed.
#pragma once

#include "core/backend/cuda/device.hpp"

namespace towline::cuda {

using OwnedStream = std::unique_ptr<CUstream_st, decltype(&cuStreamDestroy)>;

std::unique_ptr<Queue> queue_on(OwnedStream stream, const Hardware& hardware);
std::unique_ptr<Event> make_event();

}  // namespace towline::cuda
