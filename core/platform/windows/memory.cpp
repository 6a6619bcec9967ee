#include "core/platform/memory.hpp"

#include <windows.h>

#include "core/base/fault.hpp"

namespace towline::platform {

int64_t free_memory(const char* /*root*/) {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  if (GlobalMemoryStatusEx(&status) == 0) return INT64_MAX;
  return static_cast<int64_t>(status.ullAvailPageFile);
}

std::byte* map_pages(int64_t bytes) {
  if (fault_point()) return nullptr;
  return static_cast<std::byte*>(
      VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

void unmap_pages(std::byte* pages, int64_t /*bytes*/) { VirtualFree(pages, 0, MEM_RELEASE); }

void withhold_from_children(std::byte* /*pages*/, int64_t /*bytes*/) {}

bool is_writable(const std::byte* address) {
  MEMORY_BASIC_INFORMATION pages{};
  return VirtualQuery(address, &pages, sizeof pages) == 0 ||
         (pages.Protect & (PAGE_READONLY | PAGE_EXECUTE_READ)) == 0;
}

}  // namespace towline::platform
