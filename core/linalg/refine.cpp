// Iterative refinement: an answer to the last bit, from a rough inverse. It is worked out in double
// precision, whichever the system has.
#include <utility>

#include "core/linalg/deflation.hpp"
#include "core/linalg/system.hpp"

namespace towline {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// One column's errors so far, in units of its goal.
class Convergence {
 public:
  void record(double error, bool certain) {
    before_last_ = last_;
    last_ = error_;
    // What a plain product said of a near column is no ground to judge its pace.
    if (!certain_ && !far()) before_last_ = last_ = infinity;
    error_ = error;
    certain_ = certain;
  }
  // The residual's own rounding may keep the error just above the goal.
  bool reached() const { return certain_ && (error_ <= 1 || (error_ <= 4 && error_ > last_ / 2)); }
  bool far() const { return error_ > 1000; }
  // After one more step at the last one's pace. No first step gains over a million.
  bool stays_far() const {
    return error_ * std::max(error_ / last_, 1e-6) > 1000 && error_ < infinity;
  }
  // At under a factor of 8 in two steps, factoring again is the quicker way. A plain product's own
  // rounding may be all that a near column has left.
  bool stalled() const { return !(error_ <= (certain_ ? 4 : 1000) || error_ < before_last_ / 8); }

 private:
  double error_ = infinity;
  double last_ = infinity;
  double before_last_ = infinity;
  bool certain_ = false;
};

// The vectors stay on the device, and only a few numbers for each column come back in each step.
class Refinement {
 public:
  Refinement(Job& job, const System& system, Transpose transpose, Matrix b, bool probed)
      : job_(job),
        system_(system),
        transpose_(transpose),
        probe_(probed ? b.columns - 1 : -1),
        inverse_(system.inverse(job, b.columns)),
        columns_(b.columns),
        unknown_scales_(system.rough->of_unknowns(transpose)),
        unknown_scales_on_device_(copy_of(unknown_scales_)),
        correction_(job.matrix(single_of(b.type), b.rows, b.columns).view),
        sizes_(job.allocate<ResidualSize>(b.columns)) {
    residual_ = {b,
                 zeros_like(b, b.type),
                 zeros_like(b, b.type),
                 zeros_like(b, Type::float64),
                 copy_of(system.rough->of_equations(transpose)),
                 std::ranges::max(unknown_scales_)};
  }

  bool run() {
    measured_ = measure_residual();
    bool has_learnt = false;
    for (int64_t step = 0;; ++step) {
      job_.outcome().refinement_steps = step;
      job_.progress().report(0.9);
      correct();
      measure();
      // The pace is that of two steps, and the first direction to be learnt has had only one.
      const bool has_just_learnt =
          deflation_ && deflation_->has_learnt() && !std::exchange(has_learnt, true);
      if (!has_just_learnt && std::ranges::any_of(columns_, &Convergence::stalled)) return false;
      if (std::ranges::all_of(columns_, &Convergence::reached)) break;
    }
    job_.queue().copy(residual_.x, residual_.b);
    return true;
  }

 private:
  Matrix zeros_like(Matrix shape, Type type) {
    const Matrix zeros = job_.matrix(type, shape.rows, shape.columns).view;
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
    if (deflation_) {
      std::vector<double> units(columns_.size());
      std::vector<bool> done(columns_.size());
      std::ranges::transform(measured_, units.begin(), &ResidualSize::unit);
      std::transform(columns_.begin(), columns_.end(), done.begin(),
                     std::mem_fn(&Convergence::reached));
      deflation_->before_solve(correction_, units, done);
    }
    inverse_(transpose_, correction_);
    if (deflation_) deflation_->after_solve(correction_);
    for (int64_t begin = 0, end = 0; begin < correction_.columns; begin = ++end) {
      while (end < correction_.columns && !columns_[end].reached()) ++end;
      if (end == begin) continue;
      job_.queue().add_correction(correction_.column_range(begin, end), sizes_ + begin,
                                  unknown_scales_on_device_, residual_.x.column_range(begin, end));
    }
  }

  std::vector<ResidualSize> measure_residual() {
    job_.queue().measure_residual(residual_, correction_, sizes_);
    return fetch(job_, sizes_, correction_.columns);
  }

  void measure() {
    constexpr double brisk = 50;  // a step that gains less than this is worth deflating
    // A plain product is enough while more steps are sure to follow. The last bound then serves.
    const bool plain = std::ranges::any_of(columns_, &Convergence::stays_far) &&
                       system_.multiply_plainly(job_, transpose_, residual_.x, residual_.product);
    if (!plain) system_.multiply(job_, transpose_, residual_.x, residual_.product, residual_.bound);
    const std::vector<ResidualSize> before = std::exchange(measured_, measure_residual());
    bool slow = false;
    for (int64_t k = 0; k < correction_.columns; ++k) {
      if (columns_[k].reached()) continue;
      const ResidualSize& size = measured_[k];
      // Componentwise, so that a badly scaled or sparse system is solved as well as LAPACK does.
      columns_[k].record(
          k == probe_ ? probe_error(size) : size.backward_error / epsilon_of(system_.type), !plain);
      slow = slow || (columns_[k].far() && size.sum * brisk > before[k].sum);
    }
    if (!slow || deflation_) return;
    if (std::optional<Deflation> made = Deflation::of(job_, residual_.x, unknown_scales_on_device_))
      deflation_.emplace(std::move(*made));
  }

  // A singular matrix can give any right-hand side a small backward error, through a huge solution,
  // but it cannot make a random one's residual small beside the right-hand side itself.
  double probe_error(const ResidualSize& size) const {
    constexpr double goal = 1e-6;
    return size.sum / size.largest_b / std::sqrt(static_cast<double>(system_.order)) / goal;
  }

  Job& job_;
  const System& system_;
  Transpose transpose_;
  int64_t probe_;
  System::Inverse inverse_;
  std::vector<Convergence> columns_;
  std::optional<Deflation> deflation_;
  const std::vector<double>& unknown_scales_;
  const double* unknown_scales_on_device_;
  Matrix correction_;
  ResidualSize* sizes_;
  std::vector<ResidualSize> measured_;
  Residual residual_{};
};

}  // namespace

bool refine(Job& job, const System& system, Transpose transpose, Matrix x, bool probed) {
  if (is_double(x.type)) return Refinement(job, system, transpose, x, probed).run();
  const Matrix wide = job.matrix(double_of(x.type), x.rows, x.columns).view;
  convert(job.queue(), x, wide);
  if (!refine(job, system, transpose, wide, probed)) return false;
  convert(job.queue(), wide, x);
  return true;
}

}  // namespace towline
