#include "core/platform/memory.hpp"

#include <sys/mman.h>

#include <fstream>
#include <string>

#include "core/base/fault.hpp"

namespace towline::platform {

std::byte* map_pages(int64_t bytes) {
  if (fault_point()) return nullptr;
  void* const pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  madvise(pages, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(pages);
}

void unmap_pages(std::byte* pages, int64_t bytes) { munmap(pages, bytes); }

void withhold_from_children(std::byte* pages, int64_t bytes) {
  madvise(pages, bytes, MADV_DONTFORK);
}

bool is_writable(const std::byte* address) {
  std::ifstream mappings("/proc/self/maps");
  uintptr_t begin = 0;
  uintptr_t end = 0;
  char dash = 0;
  std::string rest;
  while (std::getline(mappings >> std::hex >> begin >> dash >> end, rest)) {
    if (reinterpret_cast<uintptr_t>(address) < end) return !rest.starts_with(" r-");
  }
  return true;
}

}  // namespace towline::platform
