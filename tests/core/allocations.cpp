#include "tests/core/allocations.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <new>

#include "core/base/fault.hpp"

namespace test {
namespace {

std::atomic<int64_t> live{0};
thread_local int unfailing = 0;

bool fails() { return unfailing == 0 && towline::fault_point(); }

void* count(void* block, int change) {
  if (block != nullptr) live.fetch_add(change, std::memory_order_relaxed);
  return block;
}

}  // namespace

int64_t live_allocations() { return live; }

Unfailing::Unfailing() { ++unfailing; }
Unfailing::~Unfailing() { --unfailing; }

// Declares real_NAME and wrapped_NAME, under the names that the linker's --wrap=SYMBOL uses.
#define WRAP(Result, name, symbol, ...)                     \
  Result real_##name(__VA_ARGS__) asm("__real_" symbol);    \
  Result wrapped_##name(__VA_ARGS__) asm("__wrap_" symbol); \
  Result wrapped_##name(__VA_ARGS__)

WRAP(void*, new, "_Znwm", size_t bytes) {
  if (fails()) throw std::bad_alloc();
  return count(real_new(bytes), 1);
}

WRAP(void*, nothrow_new, "_ZnwmRKSt9nothrow_t", size_t bytes, const std::nothrow_t& tag) {
  return fails() ? nullptr : count(real_nothrow_new(bytes, tag), 1);
}

WRAP(void*, aligned_new, "_ZnwmSt11align_val_tRKSt9nothrow_t", size_t bytes,
     std::align_val_t alignment, const std::nothrow_t& tag) {
  return fails() ? nullptr : count(real_aligned_new(bytes, alignment, tag), 1);
}

WRAP(void, delete, "_ZdlPv", void* block) { real_delete(count(block, -1)); }

WRAP(void, sized_delete, "_ZdlPvm", void* block, size_t bytes) {
  real_sized_delete(count(block, -1), bytes);
}

WRAP(void, aligned_delete, "_ZdlPvSt11align_val_t", void* block, std::align_val_t alignment) {
  real_aligned_delete(count(block, -1), alignment);
}

// map_pages is a fault point already.
WRAP(void*, mmap, "mmap", void* at, size_t bytes, int access, int flags, int file, off_t offset) {
  void* const pages = real_mmap(at, bytes, access, flags, file, offset);
  return pages == MAP_FAILED ? pages : count(pages, 1);
}

WRAP(int, munmap, "munmap", void* pages, size_t bytes) {
  return real_munmap(count(pages, -1), bytes);
}

}  // namespace test
