// One try at a routine on one device, which can be undone.
#pragma once

#include <list>
#include <stdexcept>

#include "copy.hpp"

namespace towline::lapack {

// Throws Towline's message if the status is an error.
void require(tow_status status);

// Host memory for a Copy of the matrix. Throws if there is none.
tow_buffer room_for(const Matrix& matrix);

class Attempt {
 public:
  // A null device is the context's. Without `undoable`, nothing is copied.
  Attempt(const char* device, int threads, bool undoable);

  // LAPACK's ways: the array's own precision, no checks of values, and pivots counted from 1.
  tow_options options(tow_triangle triangle = TOW_TRIANGLE_DEFAULT, uint32_t flags = 0);
  // That of the latest call. Its device is empty before the first.
  const tow_report& report() const { return report_; }

  int threads() const { return threads_; }

  // Starts to save a matrix, which may be read meanwhile.
  void prepare_to_write(const Matrix& matrix);
  // The matrix may be written once this has returned. It gives a matrix with the values that this
  // one had when it was saved.
  Matrix before_writing(const Matrix& matrix);
  // Puts back all that was saved.
  void undo() noexcept;

 private:
  Copy& copy_of(const Matrix& matrix);

  const char* device_;
  int threads_;
  bool undoable_;
  tow_report report_ = TOW_REPORT_INIT;
  std::list<Copy> copies_;
};

}  // namespace towline::lapack
