// substitute_many_sides on the tensor cores of capability 9.0, in double precision.
#pragma once

#include "kernels/small.hpp"

namespace towline::kernels {

void substitute_on_tensor_cores(const Stream& stream, const SmallTask& task, int most_bytes);

}  // namespace towline::kernels
