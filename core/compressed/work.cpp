#include "core/compressed/work.hpp"

#include <numbers>
#include <utility>

#include "core/base/scalar.hpp"
#include "core/linalg/rcond_estimate.hpp"

namespace towline {

void free_kept_memory(const Job& job, int64_t bytes) {
  constexpr int64_t large = 32 << 20;
  if (bytes >= large && !job.on_cpu()) job.state().pool().trim(job.task().context->account().get());
}

std::byte* Reused::reserve(int64_t bytes) {
  if (!block_) {
    auto place = std::make_shared<Block>();
    job_.hold({place, nullptr});
    block_ = std::move(place);
  }
  if (bytes <= bytes_) return block_->get();
  const int64_t before = std::exchange(bytes_, 0);
  if (before > 0) job_.finish();
  block_->reset();
  free_kept_memory(job_, before);
  bytes = std::max(bytes, before / 2 * 3);
  *block_ = job_.state().pool().allocate(job_.task().context->account(), bytes);
  bytes_ = bytes;
  return block_->get();
}

std::vector<ColumnSize> Reused::measure(std::span<const Matrix> matrices) {
  int64_t count = 0;
  for (const Matrix& a : matrices) count += a.columns;
  auto* const sizes = reinterpret_cast<ColumnSize*>(reserve(count * int64_t{sizeof(ColumnSize)}));
  ColumnSize* next = sizes;
  for (const Matrix& a : matrices) {
    job_.queue().measure_columns(a, next);
    next += a.columns;
  }
  return fetch(job_, sizes, count);
}

void Reused::scale_rows(Matrix a, const std::vector<double>& scales) {
  auto* const copy = reinterpret_cast<double*>(reserve(a.rows * int64_t{sizeof(double)}));
  send(job_, scales, copy);
  job_.queue().scale_rows(a, copy);
}

double length_of(const Numbers& values) {
  const double unit =
      largest_part(std::ranges::max(values, {}, largest_part<std::complex<double>>));
  const double factor = std::ldexp(1.0, -std::clamp(exponent_of(unit), -1022, 1022));
  double squares = 0;
  for (const std::complex<double>& value : values) {
    squares += std::pow(value.real() * factor, 2) + std::pow(value.imag() * factor, 2);
  }
  return std::sqrt(squares) / factor;
}

void write_noise(Job& job, Matrix a) {
  Numbers values(a.rows * a.columns);
  const double size = is_complex(a.type) ? 1 / std::numbers::sqrt2 : 1;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = {size * probe_entry(2 * i), size * probe_entry(2 * i + 1)};
  }
  send_numbers(job, values, {a, job.gpu()});
}

}  // namespace towline
