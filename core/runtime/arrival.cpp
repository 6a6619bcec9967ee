#include "core/runtime/arrival.hpp"

#include <algorithm>

#include "core/backend/tuning.hpp"

namespace towline {

Arrival::Arrival(Job& job, StoredMatrix present) : job_(job), matrix_(std::move(present)) {}

Arrival::Arrival(Job& job, const Placed& source) : job_(job) {
  const Matrix& from = source.view;
  const int64_t n = from.columns;
  if (source.gpu != on_host || job.gpu() == on_host) {
    matrix_ = StoredMatrix::allocate(job, from.type, from.rows, n);
    transfer(job, source, {matrix_.view, job.gpu()});
    return;
  }
  // A slab of a row-major matrix is a run out of each row, and runs below a page read slowly.
  width_ = std::min(n, tuning.slab > 0 ? tuning.slab : (n > 2048 ? 512 : 1024));
  by_rows_ = !from.runs_down_columns();
  matrix_ = StoredMatrix::allocate(job, from.type, from.rows, n, by_rows_ ? width_ : 0);
  std::vector<Shipment> shipments;
  for (int64_t left = 0; left < n; left += width_) {
    const Matrix part = from.column_range(left, std::min(left + width_, n));
    shipments.push_back(by_rows_ ? Shipment{part.transposed(), landing(left / width_)}
                                 : Shipment{part, slab(left / width_)});
  }
  upload_.emplace(job, job.upload_queue(), shipments);
}

Matrix Arrival::slab(int64_t index) const {
  return matrix_.view.column_range(index * width_,
                                   std::min((index + 1) * width_, matrix_.view.columns));
}

// A row-major slab lands, as it is, where the next slab belongs, and is transposed into its own
// place when it is awaited. The bus thus never waits for a kernel, and one spare slab is enough.
Matrix Arrival::landing(int64_t index) const {
  const Matrix place = slab(index);
  return Matrix::column_major(place.at(0, width_), place.type, place.columns, place.rows);
}

void Arrival::await(int64_t columns) {
  if (!upload_) return;
  for (; slabs_placed_ * width_ < columns; ++slabs_placed_) {
    upload_->await(slabs_placed_ + 1);
    if (by_rows_) job_.queue().copy(landing(slabs_placed_).transposed(), slab(slabs_placed_));
  }
}

}  // namespace towline
