#include "core/ops/halves.hpp"

#include <algorithm>
#include <cstring>

#include "core/backend/tuning.hpp"
#include "core/ops/operation.hpp"

namespace towline::ops {
namespace {

bool is_within_reach(const Job& job, const Placed& a) {
  return a.gpu == job.gpu() && a.view.is_aligned();
}

// Columns `left` and on of a triangle. `staged` holds the rows that any of them has in it.
void write_strip(Matrix staged, Half half, int64_t left, Matrix host, bool keep_other) {
  const int64_t n = host.rows;
  const int64_t top = half == Half::lower ? left : 0;
  const int64_t size = size_of(host.type);
  for (int64_t j = 0; j < staged.columns; ++j) {
    const int64_t border = half == Half::lower ? left + j : left + j + 1;
    const Matrix column = host.column_range(left + j, left + j + 1);
    const Matrix above = column.row_range(0, border);
    const Matrix below = column.row_range(border, n);
    const Matrix& ours = half == Half::lower ? below : above;
    const Matrix& other = half == Half::lower ? above : below;
    copy_on_host(staged.block(half == Half::lower ? border - top : 0, j, ours.rows, 1), ours);
    if (keep_other) continue;
    if (other.row_stride == size) {
      std::memset(other.data, 0, other.bytes());
    } else {
      for (int64_t i = 0; i < other.rows; ++i) std::memset(other.at(i, 0), 0, size);
    }
  }
}

// `device` is column-major.
void download_half(Job& job, Matrix device, Half half, Matrix host) {
  const int64_t n = host.rows;
  const Staging staging(host.bytes(), job.threads());
  const int64_t width = std::max<int64_t>(staging.piece_bytes / (n * size_of(host.type)), 1);
  Queue& queue = job.queue();
  // Threads should not hold the ring's slots while earlier work is still running.
  queue.finish();
  platform::parallel_for(staging.threads, divide_up(n, width), [&](int64_t strip) {
    const Binding binding(job.device());
    const int64_t left = strip * width;
    const int64_t right = std::min(left + width, n);
    const Matrix columns = device.column_range(left, right);
    const Matrix part =
        half == Half::lower ? columns.row_range(left, n) : columns.row_range(0, right);
    job.station().ring().lend(queue, [&](std::byte* slot, Event& event) {
      const Matrix staged = Matrix::column_major(slot, part.type, part.rows, part.columns);
      queue.transfer(part, staged);
      queue.record(event);
      event.wait();
      write_strip(staged, half, left, host, job.call().keep_other_triangle);
    });
  });
}

}  // namespace

LowerArrival::LowerArrival(Job& job, const Placed& source)
    : job_(job),
      matrix_(StoredMatrix::allocate(job, source.view.type, source.view.rows, source.view.rows)) {
  const Matrix& from = source.view;
  const int64_t n = from.rows;
  if (n == 0) return;
  if (is_within_reach(job, source)) {
    job.queue().algebra().copy_lower(alone(from), alone(matrix_.view), Above::kept);
    return;
  }
  if (source.gpu != on_host || job.gpu() == on_host) {
    transfer(job, source, {matrix_.view, job.gpu()});
    return;
  }
  // As in Arrival. A strip that lies by rows lands in its mirror image's place.
  width_ = tuning.slab > 0 ? tuning.slab : n > 2048 ? 512 : 256;
  by_rows_ = !from.runs_down_columns();
  std::vector<Shipment> shipments;
  for (int64_t left = 0; left < n; left += width_) {
    const int64_t width = std::min(width_, n - left);
    const Matrix strip = from.block(left, left, n - left, width);
    shipments.push_back(
        by_rows_ ? Shipment{strip.transposed(), matrix_.view.block(left, left, width, n - left)}
                 : Shipment{strip, matrix_.view.block(left, left, n - left, width)});
  }
  upload_.emplace(job, job.upload_queue(), shipments);
}

void LowerArrival::await(int64_t columns) {
  if (!upload_) return;
  const int64_t n = matrix_.view.rows;
  for (; strips_placed_ * width_ < columns; ++strips_placed_) {
    upload_->await(strips_placed_ + 1);
    if (!by_rows_) continue;
    const int64_t left = strips_placed_ * width_;
    const int64_t width = std::min(width_, n - left);
    const int64_t right = left + width;
    job_.queue().algebra().complete(matrix_.view.block(left, left, width, width), Half::upper,
                                    Symmetry::symmetric);
    if (right == n) continue;
    job_.queue().copy(matrix_.view.block(left, right, width, n - right).transposed(),
                      matrix_.view.block(right, left, n - right, width));
  }
}

StoredMatrix load_whole(Job& job, Placed source, Half given, Symmetry symmetry) {
  LowerArrival arrival(job, as_lower(source, given));
  const Matrix a = arrival.matrix().view;
  if (a.empty()) return arrival.matrix();
  arrival.await(a.columns);
  Algebra& algebra = job.queue().algebra();
  if (given == Half::upper && symmetry == Symmetry::triangular) {
    algebra.complete(a, Half::lower, Symmetry::symmetric);
    algebra.complete(a, Half::upper, symmetry);
  } else {
    algebra.complete(a, Half::lower, symmetry);
    if (given == Half::upper && symmetry == Symmetry::hermitian) algebra.conjugate(a);
  }
  return arrival.matrix();
}

void store_lower(Job& job, Matrix l, Placed destination) {
  if (l.empty()) return;
  const bool keep = job.call().keep_other_triangle;
  const Above above = keep ? Above::kept : Above::zero;
  if (is_within_reach(job, destination)) {
    return job.queue().algebra().copy_lower(alone(l), alone(destination.view), above);
  }
  const bool by_rows = !destination.view.runs_down_columns();
  const bool downloads = destination.gpu == on_host && job.gpu() != on_host;
  // The host is written in its own order.
  Matrix ordered = l;
  if (!downloads || !(by_rows ? l.transposed() : l).is_column_major()) {
    ordered = StoredMatrix::allocate(job, l.type, l.rows, l.rows).view;
    if (by_rows) ordered = ordered.transposed();
    if (keep && !downloads) transfer(job, destination, {ordered, job.gpu()});
    job.queue().algebra().copy_lower(alone(l), alone(ordered), above);
  }
  if (!downloads) {
    transfer(job, {ordered, job.gpu()}, destination);
  } else if (by_rows) {
    download_half(job, ordered.transposed(), Half::upper, destination.view.transposed());
  } else {
    download_half(job, ordered, Half::lower, destination.view);
  }
}

std::vector<std::complex<double>> fetch_entries(Job& job, Matrix a) {
  return dispatch(a.type, [&]<class T>(T) {
    std::vector<T> entries(a.rows * a.columns);
    transfer(job, {a, job.gpu()},
             {Matrix::column_major(entries.data(), a.type, a.rows, a.columns)});
    return std::vector<std::complex<double>>(entries.begin(), entries.end());
  });
}

}  // namespace towline::ops
