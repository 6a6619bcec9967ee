// Host memory straight from the operating system.
#pragma once

#include <memory>

#include "core/base/matrix.hpp"

namespace towline::platform {

// The bytes that this process could still fill, swap included. INT64_MAX if that is not known.
// The system's files are read under `root`.
int64_t free_memory(const char* root = "");

// Whole pages that nothing else shares, or null.
std::byte* map_pages(int64_t bytes);
void unmap_pages(std::byte* pages, int64_t bytes);
// The same with an owner, and a failure in the place of null.
std::shared_ptr<std::byte> own_pages(int64_t bytes);

// Keeps the pages out of forked children. Older kernels would otherwise move them away from under
// the GPU on the parent's next write.
void withhold_from_children(std::byte* pages, int64_t bytes);

// True also where that is not known.
bool is_writable(const std::byte* address);

// Copies into a column-major matrix that the CPU will not read again, past the caches where it can.
void copy_for_device(Matrix source, Matrix destination);

}  // namespace towline::platform
