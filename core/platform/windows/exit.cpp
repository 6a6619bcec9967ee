#include "core/platform/exit.hpp"

#include <windows.h>

#include "core/platform/library.hpp"

namespace towline::platform {

void before_exit(void (* /*handler*/)()) {}

bool is_ending() {
  // No import library has it.
  static const auto ask = [] {
    BOOLEAN(WINAPI * function)() = nullptr;
    Library::loaded("ntdll.dll").find("RtlDllShutdownInProgress", function);
    return function;
  }();
  return ask() != 0;
}

}  // namespace towline::platform
