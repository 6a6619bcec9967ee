// cuSOLVER's LU, for a panel that is too tall for the registers of the whole GPU.
#pragma once

#include "core/backend/cuda/libraries.hpp"
#include "core/backend/queue.hpp"
#include "kernels/kernels.hpp"

namespace towline::cuda {

// Opens the library, which needs no GPU.
const Found& find_cusolver();

// Has finished when it returns.
void factor_with_cusolver(const kernels::Stream& stream, Matrix a, Pivots pivots);

}  // namespace towline::cuda
