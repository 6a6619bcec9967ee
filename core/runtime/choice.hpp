// Where a call runs.
#pragma once

#include <initializer_list>

#include "core/base/function_ref.hpp"
#include "core/runtime/job.hpp"

namespace towline {

// The GPU that the call asks for or its rank is given, but `resident` wherever that is allowed.
Station& choose_gpu(const Call& call, int resident = on_host);

// The GPU for which to pin memory; null if the call asks for the CPU or no GPU can be used.
Station* gpu_for_pinning(const Call& call);

// Runs `work` on `station` once the producers of the arrays have finished, and reports the device.
void run_on(Station& station, Call& call, std::initializer_list<const Array*> arrays,
            FunctionRef<void(Job&)> work);

// Runs `work` where the call asks. For `auto` that is the GPU if the arrays are there or the
// problem is `large`, and the CPU if the GPU then fails.
void run_on_best_device(Call& call, std::initializer_list<const Array*> arrays, bool large,
                        FunctionRef<void(Job&)> work);

}  // namespace towline
