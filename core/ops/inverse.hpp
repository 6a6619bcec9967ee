// Applying the inverse of a factored matrix, with no refinement.
#pragma once

#include <span>
#include <vector>

#include "core/base/scalar.hpp"
#include "core/ops/factors.hpp"

namespace towline::ops {

// Columns on the host. Work that is linear in the order is done there, once for all back ends.
template <class T>
class HostColumns {
 public:
  HostColumns(int64_t rows, int64_t columns) : rows_(rows), values_(rows * columns) {}
  HostColumns(Job& job, Matrix on_device) : HostColumns(on_device.rows, on_device.columns) {
    fetch(job, on_device);
  }

  int64_t rows() const { return rows_; }
  int64_t columns() const { return static_cast<int64_t>(values_.size()) / rows_; }
  std::span<T> operator[](int64_t column) {
    return std::span(values_).subspan(column * rows_, rows_);
  }

  void fetch(Job& job, Matrix on_device) { transfer(job, {on_device, job.gpu()}, {view()}); }
  void send(Job& job, Matrix on_device) const { transfer(job, {view()}, {on_device, job.gpu()}); }

 private:
  Matrix view() const { return Matrix::column_major(values_.data(), type_of<T>, rows_, columns()); }

  int64_t rows_;
  std::vector<T> values_;
};

template <class T>
double largest_in(std::span<T> values) {
  double largest = 0;
  for (const T value : values) largest = std::max<double>(largest, largest_part(value));
  return largest;
}

class Inverse {
 public:
  Inverse(Job& job, const Factors& factors, int64_t most_columns);

  // `x` is on the device and has the factors' own type. No scaling is undone.
  void apply(Transpose transpose, Matrix x) const;

  // x = inverse(op(a)) x, as accurately as the factors allow.
  template <class T>
  void apply(Transpose transpose, HostColumns<T>& x);

 private:
  Matrix buffer(int64_t columns);

  Job& job_;
  const Factors& factors_;
  RowShuffler shuffler_;
  StoredMatrix buffer_;
};

}  // namespace towline::ops
