// Makes each allocation by the program's own code a fault point, and counts those that are live.
// The linker redirects the calls, so NVIDIA's libraries and the sanitizers keep their allocators.
#pragma once

#include <cstdint>

namespace test {

// Blocks from operator new, and mappings. Only differences mean anything.
int64_t live_allocations();

// While one exists, its thread's allocations do not fail.
class Unfailing {
 public:
  Unfailing();
  Unfailing(const Unfailing&) = delete;
  Unfailing& operator=(const Unfailing&) = delete;
  ~Unfailing();
};

}  // namespace test
