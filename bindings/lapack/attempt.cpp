#include "attempt.hpp"

#include <array>

namespace towline::lapack {

void require(tow_status status) {
  if (status < 0) throw std::runtime_error(tow_last_error());
}

tow_buffer room_for(const Matrix& matrix) {
  if (!host_has_room(matrix.rows * matrix.columns * size_of(matrix.type))) {
    throw std::runtime_error("the host has no room for a copy of the array that is overwritten");
  }
  const std::array shape{matrix.rows, matrix.columns};
  tow_buffer buffer = nullptr;
  require(tow_allocate(nullptr, matrix.type, 2, shape.data(), TOW_COLUMN_MAJOR, TOW_MEMORY_HOST,
                       &buffer, nullptr));
  return buffer;
}

Attempt::Attempt(const char* device, int threads, bool undoable)
    : device_(device), threads_(threads), undoable_(undoable) {}

tow_options Attempt::options(tow_triangle triangle, uint32_t flags) {
  tow_options options = TOW_OPTIONS_INIT;
  options.flags = flags;
  options.device = device_;
  options.report = &report_;
  options.index_base = 1;
  options.precision = TOW_PRECISION_FULL;
  options.check = TOW_CHECK_NONE;
  options.triangle = triangle;
  return options;
}

Copy& Attempt::copy_of(const Matrix& matrix) {
  for (Copy& copy : copies_) {
    if (copy.original().data == matrix.data) return copy;
  }
  tow_buffer buffer = room_for(matrix);
  try {
    return copies_.emplace_back(matrix, buffer, threads_);
  } catch (...) {
    tow_free(buffer);
    throw;
  }
}

void Attempt::prepare_to_write(const Matrix& matrix) {
  if (undoable_ && !matrix.empty()) copy_of(matrix);
}

Matrix Attempt::before_writing(const Matrix& matrix) {
  return undoable_ && !matrix.empty() ? copy_of(matrix).finished() : matrix;
}

void Attempt::undo() noexcept {
  for (Copy& copy : copies_) copy.restore();
}

}  // namespace towline::lapack
