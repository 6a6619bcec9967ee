// What the copy engine of capability 9.0 is told about an array.
#pragma once

#include <cuda.h>

#include <array>

#include "kernels/kernels.hpp"

namespace towline::kernels {

// Describes lines of numbers, so many bytes apart, and the boxes in which they will be read.
CUtensorMap map_of_units(const Stream& stream, CUtensorMapDataType unit, void* data,
                         std::array<cuuint64_t, 2> shape, cuuint64_t pitch,
                         std::array<cuuint32_t, 2> box, CUtensorMapSwizzle swizzle);

}  // namespace towline::kernels
