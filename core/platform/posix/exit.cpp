#include "core/platform/exit.hpp"

#include <cstdlib>

namespace towline::platform {

void before_exit(void (*handler)()) { std::atexit(handler); }
bool is_ending() { return false; }

}  // namespace towline::platform
