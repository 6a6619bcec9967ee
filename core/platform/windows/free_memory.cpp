#include <windows.h>

#include "core/platform/memory.hpp"

namespace towline::platform {

int64_t free_memory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  if (GlobalMemoryStatusEx(&status) == 0) return INT64_MAX;
  return static_cast<int64_t>(status.ullAvailPageFile);
}

}  // namespace towline::platform
