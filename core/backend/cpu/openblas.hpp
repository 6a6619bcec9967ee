// The private OpenBLAS. It runs on the calling thread alone: Towline's own workers share the work
// out, which keeps forks, small stacks and each context's `threads` under our control.
#pragma once

#include <array>
#include <atomic>
#include <string>

#include "core/base/matrix.hpp"
#include "core/platform/process.hpp"

namespace towline::blas {

// One thread's stay inside OpenBLAS.
class Visit : Immovable {
 public:
  Visit();
  ~Visit();

 private:
  platform::ForkDelay delay_;  // OpenBLAS takes a lock for each buffer
};

// A Fortran routine in the four types, found on first need. Give it static storage.
class Routine : Immovable {
 public:
  // The names lack their first letter, as in "syevd" and "heevd".
  constexpr explicit Routine(const char* real, const char* complex = nullptr)
      : real_(real), complex_(complex != nullptr ? complex : real) {}

  // Pointers go as they are, and an int by its address. Each string, of one letter, has its length
  // added as Fortran expects.
  template <class... Arguments>
  void operator()(Type type, const Arguments&... arguments) {
    (*this)(Visit(), type, arguments...);
  }
  // For many small calls in one visit.
  template <class... Arguments>
  void operator()(const Visit& /*visit*/, Type type, const Arguments&... arguments) {
    using Function = void (*)(decltype(passed(arguments))..., size_t, size_t, size_t, size_t);
    reinterpret_cast<Function>(address(type))(passed(arguments)..., 1, 1, 1, 1);
  }

 private:
  static const void* passed(const void* pointer) { return pointer; }
  static const void* passed(const int& number) { return &number; }
  static const void* passed(int64_t) = delete;  // see to_int
  void* address(Type type);

  const char* real_;
  const char* complex_;
  std::array<std::atomic<void*>, 4> addresses_{};
};

std::string describe();

}  // namespace towline::blas
