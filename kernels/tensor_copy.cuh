// The copy engine of capability 9.0, which moves boxes of a matrix to and from shared memory.
#pragma once

#include <cuda.h>

#include "kernels/launch.cuh"

namespace towline::kernels {

// Describes a complex128 matrix, and the boxes in which it will be read.
inline CUtensorMap map_of(const Stream& stream, const Matrix& a, unsigned box_rows,
                          unsigned box_columns, CUtensorMapSwizzle swizzle) {
  static const auto encode = [&] {
    void* function = nullptr;
    stream.check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                                  cudaEnableDefault),
                 "finding cuTensorMapEncodeTiled");
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  // The engine knows real numbers alone.
  const cuuint64_t shape[]{cuuint64_t(2 * a.rows), cuuint64_t(a.columns)};
  const cuuint64_t pitch = a.leading() * sizeof(Complex<double>);
  const cuuint32_t box[]{2 * box_rows, box_columns};
  const cuuint32_t steps[]{1, 1};
  CUtensorMap map;
  stream.check(encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 2, a.data, shape, &pitch, box, steps,
                      CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
               "cuTensorMapEncodeTiled");
  return map;
}

__device__ inline uint32_t shared_address(const void* place) {
  return __cvta_generic_to_shared(place);
}

// It lies in shared memory. A phase ends once all have arrived and the expected bytes are in.
class Barrier {
 public:
  __device__ void start(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                 : "memory");
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  // Arrives too.
  __device__ void expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes)
                 : "memory");
  }
  // For the end of a phase, whose numbers alternate between 0 and 1.
  __device__ void wait(int phase) {
    asm volatile(
        "{ .reg .pred over;\n"
        "again: mbarrier.try_wait.parity.shared.b64 over, [%0], %1;\n"
        "@!over bra again; }" ::"r"(shared_address(this)),
        "r"(phase)
        : "memory");
  }

 private:
  uint64_t state_;
};

// True in one lane of the warp, all of whose lanes must call it.
__device__ inline bool is_elected() {
  int elected = 0;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.b32 %0, 1, 0, one; }"
               : "=r"(elected));
  return elected != 0;
}

// For what this thread has written to shared memory.
__device__ inline void show_to_copy_engine() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void copy_box(void* destination, const CUtensorMap& map, int top, int left,
                                Barrier& filled) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(destination)),
      "l"(&map), "r"(2 * top), "r"(left), "r"(shared_address(&filled))
      : "memory");
}

// Adds those in shared memory to those in global memory, and returns once they have been read.
__device__ inline void add_doubles(void* global, const void* shared, uint32_t bytes) {
  asm volatile(
      "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f64 [%0], [%1], %2;\n"
      "cp.async.bulk.commit_group;\n"
      "cp.async.bulk.wait_group.read 0;" ::"l"(global),
      "r"(shared_address(shared)), "r"(bytes)
      : "memory");
}

}  // namespace towline::kernels
