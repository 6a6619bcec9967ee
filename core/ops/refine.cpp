#include "core/ops/refine.hpp"

#include <algorithm>
#include <limits>

namespace towline::ops {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();
constexpr double infinity = std::numeric_limits<double>::infinity();

// One column's errors so far, in units of its goal.
class Convergence {
 public:
  void record(double error) {
    before_last_ = last_;
    last_ = error_;
    error_ = error;
  }
  // The residual's own rounding may keep the error just above the goal.
  bool reached() const { return error_ <= 1 || (error_ <= 4 && error_ > last_ / 2); }
  // At under a factor of 8 in two steps, factoring again is the quicker way.
  bool stalled() const { return !(error_ <= 4 || error_ < before_last_ / 8); }

 private:
  double error_ = infinity;
  double last_ = infinity;
  double before_last_ = infinity;
};

// The vectors stay on the device, and only a few numbers for each column come back in each step.
class Refinement {
 public:
  Refinement(Job& job, const Factors& factors, const Scaling& scaling, Transpose transpose,
             Matrix b, bool probed)
      : job_(job),
        a_(scaling.original.view),
        transpose_(transpose),
        probe_(probed ? b.columns - 1 : -1),
        inverse_(job, factors, b.columns),
        columns_(b.columns),
        correction_(StoredMatrix::allocate(job, single_of(b.type), b.rows, b.columns).view),
        sizes_(job.allocate<ResidualSize>(b.columns)) {
    const bool plain = transpose == Transpose::none;
    const std::vector<double>& unknown_scales = plain ? scaling.columns : scaling.rows;
    unknown_scales_ = copy_of(unknown_scales);
    residual_ = {b,
                 zeros_like(b, b.type),
                 zeros_like(b, b.type),
                 zeros_like(b, Type::float64),
                 copy_of(plain ? scaling.rows : scaling.columns),
                 std::ranges::max(unknown_scales)};
  }

  bool run() {
    job_.queue().measure_residual(residual_, correction_, sizes_);
    for (int64_t step = 0;; ++step) {
      job_.call().outcome.refinement_steps = step;
      job_.call().progress.report(0.9);
      correct();
      measure();
      if (std::ranges::any_of(columns_, &Convergence::stalled)) return false;
      if (std::ranges::all_of(columns_, &Convergence::reached)) break;
    }
    job_.queue().copy(residual_.x, residual_.b);
    return true;
  }

 private:
  Matrix zeros_like(Matrix shape, Type type) {
    const Matrix zeros = StoredMatrix::allocate(job_, type, shape.rows, shape.columns).view;
    job_.queue().fill(zeros.data, zeros.extent().bytes(), 0);
    return zeros;
  }

  const double* copy_of(const std::vector<double>& scales) {
    auto* const copy = job_.allocate<double>(std::ssize(scales));
    send(job_, scales, copy);
    return copy;
  }

  // A column that has reached its goal stays as it was when it was measured.
  void correct() {
    inverse_.apply(transpose_, correction_);
    for (int64_t begin = 0, end = 0; begin < correction_.columns; begin = ++end) {
      while (end < correction_.columns && !columns_[end].reached()) ++end;
      if (end == begin) continue;
      job_.queue().add_correction(correction_.column_range(begin, end), sizes_ + begin,
                                  unknown_scales_, residual_.x.column_range(begin, end));
    }
  }

  void measure() {
    job_.queue().multiply_with_bound(a_, transpose_, residual_.x, residual_.product,
                                     residual_.bound);
    job_.queue().measure_residual(residual_, correction_, sizes_);
    const std::vector<ResidualSize> sizes = fetch(job_, sizes_, correction_.columns);
    for (int64_t k = 0; k < correction_.columns; ++k) {
      if (columns_[k].reached()) continue;
      // Componentwise, so that a badly scaled or sparse system is solved as well as LAPACK does.
      columns_[k].record(k == probe_ ? probe_error(sizes[k]) : sizes[k].backward_error / epsilon);
    }
  }

  // A singular matrix can give any right-hand side a small backward error, through a huge solution,
  // but it cannot make a random one's residual small beside the right-hand side itself.
  double probe_error(const ResidualSize& size) const {
    constexpr double goal = 1e-6;
    return size.sum / size.largest_b / std::sqrt(static_cast<double>(a_.rows)) / goal;
  }

  Job& job_;
  Matrix a_;
  Transpose transpose_;
  int64_t probe_;
  Inverse inverse_;
  std::vector<Convergence> columns_;
  Matrix correction_;
  ResidualSize* sizes_;
  const double* unknown_scales_ = nullptr;
  Residual residual_{};
};

}  // namespace

bool refine(Job& job, const Factors& factors, Transpose transpose, Matrix x, bool probed) {
  return Refinement(job, factors, factors.mixed.value(), transpose, x, probed).run();
}

}  // namespace towline::ops
