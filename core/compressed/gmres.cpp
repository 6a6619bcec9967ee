#include "core/compressed/gmres.hpp"

#include "core/base/scalar.hpp"

namespace towline {
namespace {

Stack columns_in(const Matrix& a) { return {a.column_range(0, 1), a.columns, a.column_stride}; }

}  // namespace

std::vector<double> normalize_columns(Reused& room, Matrix a) {
  std::vector<double> units;
  std::vector<double> factors;
  for (const ColumnSize& size : room.measure(a)) {
    units.push_back(std::ldexp(1.0, std::clamp(exponent_of(size.largest), -1022, 1022)));
    factors.push_back(1 / units.back());
  }
  room.scale_rows(a.transposed(), factors);
  return units;
}

Gmres::Gmres(Job& job, Matrix b, Matrix x, const Plan& plan)
    : job_(job),
      plan_(plan),
      b_(b),
      x_(x),
      residual_(job.matrix(b.type, b.rows, b.columns).view),
      spare_(job.matrix(b.type, b.rows, b.columns).view),
      directions_(job.matrix(b.type, b.rows, b.columns * plan.depth).view),
      images_(job.matrix(b.type, b.rows, b.columns * plan.depth).view),
      coefficients_(job.matrix(b.type, plan.depth, b.columns).view) {
  job.queue().fill(x.data, x.extent().bytes(), 0);
  job.queue().copy(b, residual_);
  lengths = lengths_of(b, true);
  residuals = relative(lengths);
  gains = first_gains = std::vector<double>(b.columns);
}

Stack Gmres::kept(const Matrix& all, int64_t begin, int64_t end) const {
  return {all.column_range(begin, end), b_.columns, plan_.depth * all.column_stride};
}

Matrix Gmres::direction(const Matrix& all, int64_t index) const {
  return {all.at(0, index), all.type,       all.rows,
          b_.columns,       all.row_stride, plan_.depth * all.column_stride};
}

void Gmres::for_each_column(const Stack& a, Transpose op, const Stack& b, const Stack& c,
                            double alpha, double beta) {
  // BLAS shares a long sum out only in a product of its own.
  const int64_t together = c.count <= 16 ? 1 : c.count;
  for (int64_t k = 0; k < c.count; k += together) {
    const int64_t end = k + together;
    job_.queue().multiply(
        {a.range(k, end), b.range(k, end), c.range(k, end), op, Transpose::none, alpha, beta});
  }
}

std::vector<double> Gmres::lengths_of(Matrix a, bool weighted) {
  job_.queue().copy(a, spare_);
  if (weighted && plan_.weighted > 0)
    job_.queue().scale_rows(spare_.column_range(0, plan_.weighted), plan_.weights);
  std::vector<double> result = normalize_columns(room_, spare_);
  const Matrix squares = coefficients_.row_range(0, 1);
  for_each_column(columns_in(spare_), Transpose::conjugate, columns_in(spare_), columns_in(squares),
                  1, 0);
  const std::vector<double> found = fetch_reals(job_, squares);
  for (size_t k = 0; k < result.size(); ++k)
    result[k] *= std::isnan(found[k]) ? HUGE_VAL : std::sqrt(found[k]);
  return result;
}

std::vector<double> Gmres::relative(std::vector<double> sizes) const {
  for (size_t k = 0; k < sizes.size(); ++k) sizes[k] = sizes[k] == 0 ? 0 : sizes[k] / lengths[k];
  return sizes;
}

double Gmres::rounding(int64_t column) const {
  return 16 * epsilon_of(b_.type) * (plan_.norm * gains[column] + residuals[column]);
}

void Gmres::step(Multiply multiply, Precondition precondition) {
  if (used_ == plan_.depth) used_ = 0;
  const Matrix z = direction(directions_, used_);
  const Matrix w = direction(images_, used_);
  job_.queue().copy(residual_, z);
  precondition(z);
  if (steps++ == 0) first_gains = relative(lengths_of(z, false));
  multiply(z, w);
  const Stack overlaps = columns_in(coefficients_.row_range(0, used_));
  for (int turn = 0; turn < 2 && used_ > 0; ++turn) {
    for_each_column(kept(images_, 0, used_), Transpose::conjugate, columns_in(w), overlaps, 1, 0);
    for_each_column(kept(images_, 0, used_), Transpose::none, overlaps, columns_in(w), -1, 1);
    for_each_column(kept(directions_, 0, used_), Transpose::none, overlaps, columns_in(z), -1, 1);
  }
  std::vector<double> factors = lengths_of(w, false);
  for (double& factor : factors)
    factor = factor > smallest_normal_of(b_.type) / epsilon_of(b_.type) ? 1 / factor : 0;
  room_.scale_rows(w.transposed(), factors);
  room_.scale_rows(z.transposed(), factors);
  const Stack shares = columns_in(coefficients_.row_range(0, 1));
  for_each_column(columns_in(w), Transpose::conjugate, columns_in(residual_), shares, 1, 0);
  for_each_column(columns_in(z), Transpose::none, shares, columns_in(x_), 1, 1);
  for_each_column(columns_in(w), Transpose::none, shares, columns_in(residual_), -1, 1);
  ++used_;
  residuals = relative(lengths_of(residual_, true));
}

void Gmres::measure(Multiply multiply) {
  multiply(x_, spare_);
  job_.queue().copy(b_, residual_);
  const Stack ones = columns_in(coefficients_.row_range(0, 1));
  send_numbers(job_, Numbers(b_.columns, 1.0), {coefficients_.row_range(0, 1), job_.gpu()});
  for_each_column(columns_in(spare_), Transpose::none, ones, columns_in(residual_), -1, 1);
  residuals = relative(lengths_of(residual_, true));
  used_ = 0;
}

bool Gmres::run(Multiply multiply, Precondition precondition, std::span<const double> goals,
                bool confirmed) {
  // Slower than a factor of 8 in 4 steps, better factors are the quicker way.
  constexpr size_t patience = 4;
  constexpr double least_gain = 8;
  constexpr int64_t most_steps = 40;
  const auto excess = [&](double floor, bool with_rounding = false) {
    double worst = 0;
    for (int64_t k = 0; k < b_.columns; ++k) {
      worst = std::max(
          worst, (residuals[k] + (with_rounding ? rounding(k) : 0)) / std::max(goals[k], floor));
    }
    return worst;
  };
  // Each product takes half of the progress that is left.
  int products = 0;
  const auto watched = [&](Matrix x, Matrix y) {
    const double left = std::ldexp(1.0, -products++);
    const Progress::Stage stage(job_.progress(), 1 - left, 1 - left / 2);
    multiply(x, y);
    job_.progress().report(1);
  };
  if (steps > 0) measure(watched);
  const int64_t last_step = steps + most_steps;
  for (double before = HUGE_VAL;;) {
    const double start = excess(0);
    if (steps > 0) gains = relative(lengths_of(x_, false));
    if (start <= 1) return true;
    if (!(start < before / 2)) return std::isfinite(start);
    before = start;
    std::vector history{excess(epsilon_of(b_.type) / 4)};
    bool brisk = true;
    bool stalled = false;
    do {
      step(watched, precondition);
      const double now = excess(epsilon_of(b_.type) / 4);
      brisk = brisk && now < history.back() / 8;
      history.push_back(now);
      const bool slow = history.size() > patience + 2 &&
                        now > history[history.size() - 1 - patience] / least_gain;
      stalled = now > 1 && (slow || !std::isfinite(now) || steps >= last_step);
    } while (history.back() > 0.98 && !stalled);
    gains = relative(lengths_of(x_, false));
    if (brisk && !confirmed && excess(0, true) <= 1) return true;
    measure(watched);
    if (stalled && excess(0) > 1) return false;
  }
}

}  // namespace towline
