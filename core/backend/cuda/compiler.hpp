// NVRTC, opened on first need.
#pragma once

#include "core/backend/code.hpp"
#include "core/backend/cuda/libraries.hpp"

namespace towline::cuda {

const Found& find_nvrtc();

// Gives a cubin, or PTX for a GPU that is newer than the compiler.
Compiled compile(const Compilation& compilation);

}  // namespace towline::cuda
