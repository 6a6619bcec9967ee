// Lets a test fail each fallible step in turn. The shared library has no way to arm it.
#pragma once

#include <atomic>
#include <cstdint>

namespace towline {

// The number of fault points up to and including the one that fails; zero or less fails none.
inline std::atomic<int64_t> steps_until_fault{0};

inline bool fault_point() {
  return steps_until_fault.load(std::memory_order_relaxed) > 0 && --steps_until_fault == 0;
}

}  // namespace towline
