// Norms along any axes of an array, on the job's device.
#pragma once

#include "core/transfer/copy.hpp"

namespace towline {

// The p-norms, as tow_vector_norm has them, over the axes of x that follow those of `result`. Both
// may lie anywhere, and overlap. Over no entries they are 0, or for a negative p infinite.
void vector_norms(Job& job, const Array& x, double p, const Array& result);

}  // namespace towline
