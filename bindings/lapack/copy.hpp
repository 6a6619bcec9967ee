// A copy of a matrix that a call will write over.
#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "matrix.hpp"

namespace towline::lapack {

// Whether the process can touch this much more memory and not be ended for it.
bool host_has_room(int64_t bytes);

class Copy {
 public:
  // Takes over the buffer, which has the original's shape, and starts filling it in the background.
  Copy(const Matrix& original, tow_buffer buffer, int threads) noexcept;
  ~Copy();
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;

  const Matrix& original() const { return original_; }
  // The original may be written once this has returned.
  const Matrix& finished() noexcept;
  void restore() noexcept;

 private:
  void fill() noexcept;

  Matrix original_;
  Matrix copy_;
  tow_buffer buffer_;
  std::atomic<int64_t> next_column_{0};
  std::vector<std::thread> helpers_;
};

}  // namespace towline::lapack
