// A CUDA stream as a queue. The GPU's context is current whenever these are used or destroyed.
#pragma once

#include "core/backend/cuda/device.hpp"

namespace towline::cuda {

using OwnedStream = std::unique_ptr<CUstream_st, decltype(&cuStreamDestroy)>;

// `multiprocessors` is how many the stream may use, or zero for all.
std::unique_ptr<Queue> queue_on(OwnedStream stream, const Hardware& hardware, int multiprocessors);
std::unique_ptr<Event> make_event();

}  // namespace towline::cuda
