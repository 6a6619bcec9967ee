// A scenario is a host program's whole life. It prints nothing unless it fails or is asked a
// question.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "tests/support/handles.hpp"
#include "tests/support/host.hpp"

#define EXPECT(condition) test::expect(condition, #condition, __FILE__, __LINE__)

namespace test {

inline void expect(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: expected %s\nlast error: %s\n", file, line, text, tow_last_error());
  std::_Exit(1);
}

inline bool error_says(const char* words) {
  return std::string(tow_last_error()).find(words) != std::string::npos;
}

inline bool is_gpu(const char* device) { return device != std::string("cpu"); }

// Large enough for auto to want a GPU, and for the CPU to use its workers.
inline System large_system() { return {TOW_FLOAT64, 1000}; }

using Scenarios = std::map<std::string, void (*)(const char* device)>;
Scenarios guest_scenarios();
Scenarios lifetime_scenarios();
Scenarios fault_scenarios();

}  // namespace test
