// Small tools that the steps of a compression share.
#pragma once

#include "core/transfer/copy.hpp"

namespace towline {

using List = std::vector<ListedProduct>;

// Thrown before any output is written, where compression is not the way to solve a matrix.
struct DoesNotCompress : std::exception {};

inline Type wider_of(Type a, Type b) { return is_double(a) ? a : b; }

template <class Record>
Record* copy_on_device(Job& job, const std::vector<Record>& records) {
  auto* const copy = job.allocate<Record>(std::ssize(records));
  send(job, records, copy);
  return copy;
}

// A job's memory for one use after another. What it holds is lost when it grows.
class Reused {
 public:
  explicit Reused(Job& job) : job_(job) {}

  std::byte* reserve(int64_t bytes);
  Matrix matrix(Type type, int64_t rows, int64_t columns) {
    return Matrix::column_major(reserve(rows * columns * size_of(type)), type, rows, columns);
  }
  // The sizes of the columns of each matrix in turn.
  std::vector<ColumnSize> measure(std::span<const Matrix> matrices);
  std::vector<ColumnSize> measure(const Matrix& a) { return measure({&a, 1}); }
  // Row i is multiplied by scales[i].
  void scale_rows(Matrix a, const std::vector<double>& scales);

 private:
  Job& job_;
  std::shared_ptr<Block> block_;  // which the job holds too
  int64_t bytes_ = 0;
};

// Frees what the pool keeps, if work of this size makes that matter beside the factors.
void free_kept_memory(const Job& job, int64_t bytes);

// No less than the square of the column's 2-norm.
inline double square_bound(const ColumnSize& size) { return size.sum * size.largest * 1.42; }

// The 2-norm, whatever the scale.
double length_of(const Numbers& values);

// Writes entries of about unit size with random signs, which are the same on every run.
void write_noise(Job& job, Matrix a);

}  // namespace towline
