// A matrix that reaches the device a slab of columns at a time, so that work on the first
// columns can start while the rest are on the bus.
#pragma once

#include <optional>

#include "core/runtime/transfer.hpp"
#include "core/runtime/upload.hpp"

namespace towline {

class Arrival : Immovable {
 public:
  // Starts making a column-major copy of `source`.
  Arrival(Job& job, const Placed& source);
  // For a matrix that is already where it is needed.
  Arrival(Job& job, StoredMatrix present);

  const StoredMatrix& matrix() const { return matrix_; }
  // Whether asking for fewer columns saves any waiting.
  bool gradual() const { return upload_.has_value(); }

  // Makes the job's queue wait for the first `columns`.
  void await(int64_t columns);

 private:
  Matrix slab(int64_t index) const;
  Matrix landing(int64_t index) const;

  Job& job_;
  StoredMatrix matrix_;
  int64_t width_ = 0;
  bool by_rows_ = false;
  int64_t slabs_placed_ = 0;
  std::optional<Upload> upload_;
};

}  // namespace towline
