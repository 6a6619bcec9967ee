// Moving one triangle of a square matrix, which takes half the time of the whole. On the device it
// is always the lower one: an upper triangle is the lower one of the transposed view.
#pragma once

#include <optional>

#include "core/backend/algebra.hpp"
#include "core/runtime/transfer.hpp"
#include "core/runtime/upload.hpp"

namespace towline::ops {

// The view whose lower triangle is this half.
inline Placed as_lower(Placed a, Half half) {
  return {half == Half::lower ? a.view : a.view.transposed(), a.gpu};
}

// A column-major copy of a lower triangle, whose columns arrive in order. What lies above the
// diagonal is unspecified.
class LowerArrival : Immovable {
 public:
  LowerArrival(Job& job, const Placed& source);

  const StoredMatrix& matrix() const { return matrix_; }
  // Makes the job's queue wait for the first `columns`.
  void await(int64_t columns);

 private:
  Job& job_;
  StoredMatrix matrix_;
  int64_t width_ = 0;
  bool by_rows_ = false;
  int64_t strips_placed_ = 0;
  std::optional<Upload> upload_;
};

// The whole matrix that one half of `source` stands for.
StoredMatrix load_whole(Job& job, Placed source, Half given, Symmetry symmetry);

// Writes the lower triangle of `l`, which has any strides and is in the job's memory. Above it go
// zeros, unless the call keeps the other triangle.
void store_lower(Job& job, Matrix l, Placed destination);

// Each matrix's diagonal is a column.
inline Matrix diagonals_of(const Stack& a) {
  const Matrix& first = a.first;
  return {first.data, first.type, first.rows, a.count, first.row_stride + first.column_stride,
          a.stride};
}

// The entries of a matrix in the job's memory, column after column.
std::vector<std::complex<double>> fetch_entries(Job& job, Matrix a);

}  // namespace towline::ops
