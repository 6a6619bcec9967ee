// The stored form of compressed factors. docs/compressed.md specifies it.
#pragma once

#include "core/compressed/solver.hpp"

namespace towline {

// Gives its length, and writes it unless `data` is null. The job is on the solver's device.
int64_t save_compressed(Job& job, const CompressedSolver& solver, std::byte* data,
                        int64_t capacity);

// Fails unless the data start as such a form does. Gives the order of its matrix.
int64_t order_of_saved(std::span<const std::byte> data);
std::unique_ptr<CompressedSolver> load_compressed(Job& job, std::span<const std::byte> data);

}  // namespace towline
