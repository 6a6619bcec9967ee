// The copy engine of capability 9.0, which moves boxes of a matrix to and from shared memory.
#pragma once

#include "kernels/hopper/tensor_map.hpp"
#include "kernels/launch.cuh"

namespace towline::kernels {

// The engine's units have at most 8 bytes, so a row of a complex128 matrix counts as two.
inline CUtensorMap map_of(const Stream& stream, const Matrix& a, unsigned box_rows,
                          unsigned box_columns, CUtensorMapSwizzle swizzle) {
  const unsigned units = a.type == Type::complex128 ? 2 : 1;
  return map_of_units(
      stream,
      a.type == Type::float32 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
      a.data, {cuuint64_t(units * a.rows), cuuint64_t(a.columns)},
      round_up(a.leading() * size_of(a.type), 16), {units * box_rows, box_columns}, swizzle);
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
      "l"(&map), "r"(top), "r"(left), "r"(shared_address(&filled))
      : "memory");
}

// In these two, addresses and sizes are multiples of 16.
__device__ inline void copy_bytes(void* destination, const void* source, uint32_t bytes,
                                  Barrier& filled) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(destination)),
      "l"(source), "r"(bytes), "r"(shared_address(&filled))
      : "memory");
}
__device__ inline void prefetch_bytes(const void* source, uint32_t bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(source), "r"(bytes) : "memory");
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
