// Launches through the driver. Each .cu file is an image, which is loaded when one of its kernels
// is first needed. A kernel is known by the address that it has on the host.
#pragma once

#include <vector_types.h>

#include "kernels/kernels.hpp"

namespace towline::kernels {

struct Grid {
  dim3 blocks;
  unsigned threads;
  enum { independent, one_cluster, all_at_once } kind = independent;
  unsigned shared_bytes = 0;
  // For a kernel whose launches differ: the allowance is set for all of the host's threads at once.
  unsigned most_shared_bytes = shared_bytes;
};

// A GPU's context is current for all of these.
void start_kernel(const Stream& stream, const void* kernel, const Grid& grid, void** arguments);
// The capability that the code in use was written for, such as 90.
int capability_of(const Stream& stream, const void* kernel);
// The most blocks of this grid that fit in one cluster.
int largest_cluster(const Stream& stream, const void* kernel, const Grid& grid);

}  // namespace towline::kernels
