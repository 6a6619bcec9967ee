#include "core/linalg/deflation.hpp"

#include <utility>

#include "core/base/scalar.hpp"

namespace towline {
namespace {

using Number = std::complex<double>;

// Over the length of a.
Number dot(std::span<const Number> a, const Number* b) {
  Number sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += times(std::conj(a[i]), b[i]);
  return sum;
}

void add(Number factor, const Numbers& a, Number* sum) {
  for (size_t i = 0; i < a.size(); ++i) sum[i] += times(factor, a[i]);
}

}  // namespace

std::optional<Deflation> Deflation::of(Job& job, Matrix x, const double* scales) {
  // More would cost the host what they save the device.
  const int64_t teachers = std::min<int64_t>(x.columns, 16);
  const int64_t most = std::min<int64_t>(6 * teachers, 48);
  const int64_t tall = 2 * most + teachers + x.columns;
  const int64_t small = 2 * teachers + x.columns;
  const Workspace room = job.spare((x.rows * tall + most * small) * size_of(x.type));
  if (room.bytes == 0) return std::nullopt;
  Deflation made(job, x, scales);
  std::byte* next = room.data;
  const auto take = [&](int64_t rows, int64_t columns) {
    const Matrix part = Matrix::column_major(next, x.type, rows, columns);
    next += part.bytes();
    return part;
  };
  made.corrections_ = take(x.rows, most);
  made.gains_ = take(x.rows, most);
  made.hoped_ = take(x.rows, teachers);
  made.residuals_ = take(x.rows, x.columns);
  made.small_ = take(most, small);
  return made;
}

void Deflation::before_solve(Matrix single, const std::vector<double>& units,
                             const std::vector<bool>& done) {
  Queue& queue = job_.queue();
  const int64_t teachers = hoped_.columns;
  convert(queue, single, residuals_);
  const Matrix gains = gains_.column_range(0, count_);
  const auto inner_products = [&](Matrix a, Matrix b, int64_t place) {
    const Matrix result = Matrix::column_major(small_.at(0, place), a.type, a.columns, b.columns);
    queue.multiply({alone(a), alone(b), alone(result), Transpose::conjugate});
  };
  if (pending_) {
    Numbers changes(teachers * teachers);
    for (int64_t k = 0, column = x_.columns - teachers; k < teachers; ++k, ++column) {
      changes[k * teachers + k] = units[column] / last_units_[column];
    }
    queue.copy(hoped_, teachers_of(gains));
    add_product(-1, teachers_of(residuals_), changes, teachers_of(gains));
  }
  if (count_ > 0) {
    // Three results, without gaps, come back at once.
    const int64_t room = small_.rows * teachers;
    queue.fill(small_.data, small_.bytes(), 0);
    inner_products(gains, teachers_of(gains), 0);
    inner_products(hoped_, hoped_, teachers);
    inner_products(gains, residuals_, 2 * teachers);
    const Numbers all = fetch_numbers(job_, small_);
    if (pending_) learn({&all[0], &all[room]}, {&all[room], &all[2 * room]});
    cancel({all.begin() + 2 * room, all.end()}, units, done);
    convert(queue, residuals_, single);
  }
  queue.copy(teachers_of(residuals_), hoped_);
  last_units_ = units;
}

void Deflation::after_solve(Matrix single) {
  pending_ = count_ + hoped_.columns <= corrections_.columns;
  if (!pending_) return;
  count_ += hoped_.columns;
  const Matrix latest = teachers_of(corrections_.column_range(0, count_));
  convert(job_.queue(), teachers_of(single), latest);
  job_.queue().scale_rows(latest, scales_);
}

// c += alpha a b
void Deflation::add_product(double alpha, Matrix a, const Numbers& b, Matrix c) {
  const Matrix copy = Matrix::column_major(small_.data, a.type, a.columns, c.columns);
  send_numbers(job_, b, {copy, job_.gpu()});
  job_.queue().multiply(
      {.a = alone(a), .b = alone(copy), .c = alone(c), .alpha = alpha, .beta = 1});
}

void Deflation::learn(const Numbers& among_gains, const Numbers& among_hoped) {
  // A correction that does less has met a singular value far below single precision. Such a
  // system is better factored again, and its rcond could not be had from these factors.
  constexpr double least_gain = 1.0 / 16;
  // Less than this of a gain is mostly its rounding.
  constexpr double least_news = 1e-4;
  const int64_t teachers = hoped_.columns;
  const int64_t first = count_ - teachers;
  for (int64_t k = 0; k < teachers; ++k) {
    const Number* const with_others = &among_gains[k * count_];
    const double whole = with_others[first + k].real();
    Numbers weights(count_);
    weights[first + k] = 1;
    double gained = whole;  // these three are squares
    for (const Numbers& earlier : known_) {
      const Number share = dot(earlier, with_others);
      add(-share, earlier, weights.data());
      gained -= std::norm(share);
    }
    double hoped = 0;
    const auto latest = std::span(weights).subspan(first);
    for (int64_t j = 0; j < teachers; ++j) {
      hoped += times(dot(latest, &among_hoped[j * teachers]), latest[j]).real();
    }
    if (!(gained > least_gain * least_gain * hoped && gained > least_news * least_news * whole))
      continue;
    for (Number& weight : weights) weight /= std::sqrt(gained);
    known_.push_back(std::move(weights));
  }
}

// x moves in double precision: rounding so large a step would bring back most of the residual.
void Deflation::cancel(const Numbers& shares, const std::vector<double>& units,
                       const std::vector<bool>& done) {
  if (known_.empty()) return;
  Numbers weights(count_ * x_.columns);
  for (int64_t k = 0; k < x_.columns; ++k) {
    if (done[k]) continue;
    for (const Numbers& direction : known_) {
      add(dot(direction, &shares[k * count_]), direction, &weights[k * count_]);
    }
  }
  add_product(-1, gains_.column_range(0, count_), weights, residuals_);
  for (int64_t i = 0; i < std::ssize(weights); ++i) weights[i] *= units[i / count_];
  add_product(1, corrections_.column_range(0, count_), weights, x_);
}

}  // namespace towline
