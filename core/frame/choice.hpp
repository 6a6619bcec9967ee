// Where a call runs, and its second try on the CPU.
#pragma once

#include "core/frame/call.hpp"
#include "core/runtime/job.hpp"

namespace towline {

// Null ones do not count.
using Arrays = std::span<const Array* const>;

// The first GPU that holds any, or else `on_host`.
int resident_gpu(Arrays arrays);

// Runs `work` there once the producers of the arrays have finished, and reports the device.
void run_on(DeviceState& state, Call& call, Arrays arrays, FunctionRef<void(Job&)> work);

// Runs `work` where the call asks. For `auto` that is the GPU if the arrays are there or the
// problem `gains` from it, and the CPU if the GPU then fails. Given the `method`, whose operands
// come first, it is also the CPU where that beats the GPU's double precision.
void run_on_best_device(Call& call, Arrays arrays, bool gains, FunctionRef<void(Job&)> work,
                        const char* method = "");

}  // namespace towline
