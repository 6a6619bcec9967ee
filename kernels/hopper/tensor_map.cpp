#include "kernels/hopper/tensor_map.hpp"

#include <memory>

#include "kernels/driver.hpp"

namespace towline::kernels {

CUtensorMap map_of_units(const Stream& stream, CUtensorMapDataType unit, void* data,
                         std::array<cuuint64_t, 2> shape, cuuint64_t pitch,
                         std::array<cuuint32_t, 2> box, CUtensorMapSwizzle swizzle) {
  const std::array<cuuint32_t, 2> steps{1, 1};
  // The driver wants it aligned to 64 bytes, which GCC does not do on Windows's stack.
  const auto map = std::make_unique<CUtensorMap>();
  stream.check(driver().cuTensorMapEncodeTiled(
                   map.get(), unit, 2, data, shape.data(), &pitch, box.data(), steps.data(),
                   CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                   CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
               "cuTensorMapEncodeTiled");
  return *map;
}

}  // namespace towline::kernels
