#pragma once

#include <memory>

#include "core/backend/decompositions.hpp"
#include "kernels/kernels.hpp"

namespace towline::cuda {

// cuSOLVER's. The stream must outlive the result.
std::unique_ptr<Decompositions> decompositions_on(const kernels::Stream& stream);

}  // namespace towline::cuda
