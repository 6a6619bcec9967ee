// The program's own LAPACK and BLAS.
#pragma once

#include <atomic>
#include <string>

namespace towline::lapack {

// A function that this library hides, or that it needs of the program.
class Symbol {
 public:
  void* known() const { return address_.load(std::memory_order_acquire); }
  // Null if no other loaded library has it. One that does stays loaded for good. Towline's private
  // OpenBLAS is the only one that is searched `for_towline`, and otherwise is not.
  void* find(const char* name, bool for_towline = false);

 private:
  std::atomic<void*> address_{nullptr};
  std::atomic<unsigned long long> searched_after_loads_{0};
};

// Makes this the first choice of a Symbol of that name that has not been found yet.
void prefer(const std::string& name, void* function);

std::string library_of(const void* address);

bool is_in_a_drop_in(const void* address);

// Whether code is Towline's, or that of its private OpenBLAS, which calls its own routines by the
// names in SciPy's wheel. It takes a few nanoseconds for an address that has been seen.
bool is_towlines_code(const void* address);

// An estimate, on the high side, for double precision in the library that has this routine. One
// that does not tell its threads is taken to use `cores`, as is Towline's own for a null routine.
double operations_per_second(const void* routine, int cores);

// Some libraries, and so their callers, have 64-bit integers behind the usual names.
bool program_has_wide_integers();

// Tells the program's handler, or else standard error, of an argument that is not valid.
void report_bad_argument(const char* routine, int position);

}  // namespace towline::lapack
