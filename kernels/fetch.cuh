// Copies to shared memory that go on in the background.
#pragma once

#include <cuda_pipeline.h>

#include <cstdint>

namespace towline::kernels {

// As __pipeline_memcpy_async, but always through the first cache. That one takes 16 bytes past it,
// and threads that all want the same matrix then queue for one line of the second. The
// rest of that line is asked for too, as a narrow panel's neighbour will be wanted next.
template <class T>
__device__ void fetch_cached(T& to, const T& from) {
#if __CUDA_ARCH__ >= 800
  const auto place = static_cast<uint32_t>(__cvta_generic_to_shared(&to));
  asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2;" ::"r"(place), "l"(&from),
               "n"(sizeof(T))
               : "memory");
#else
  to = from;
#endif
}

}  // namespace towline::kernels
