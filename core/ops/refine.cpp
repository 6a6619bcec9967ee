#include "core/ops/refine.hpp"

#include <algorithm>
#include <cstdio>
#include <limits>

#include "core/backend/tuning.hpp"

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

template <class T>
class Refinement {
 public:
  Refinement(Job& job, const Factors& factors, const Scaling& scaling, Transpose transpose,
             Matrix b, bool probed)
      : job_(job),
        a_(scaling.original.view),
        transpose_(transpose),
        equation_scales_(transpose == Transpose::none ? scaling.rows : scaling.columns),
        largest_unknown_scale_(
            std::ranges::max(transpose == Transpose::none ? scaling.columns : scaling.rows)),
        probe_(probed ? b.columns - 1 : -1),
        inverse_(job, factors, b.columns),
        b_(job, b),
        x_(b.rows, b.columns),
        residual_(b_),
        bound_(b.rows, b.columns),
        columns_(b.columns),
        device_x_(StoredMatrix::allocate(job, b.type, b.rows, b.columns).view),
        device_product_(StoredMatrix::allocate(job, b.type, b.rows, b.columns).view),
        device_bound_(StoredMatrix::allocate(job, Type::float64, b.rows, b.columns).view) {}

  bool run(Matrix solution) {
    for (int64_t step = 0;; ++step) {
      job_.call().outcome.refinement_steps = step;
      job_.call().progress.report(0.9);
      correct();
      measure();
      if (std::ranges::any_of(columns_, &Convergence::stalled)) return false;
      if (std::ranges::all_of(columns_, &Convergence::reached)) break;
    }
    job_.queue().copy(device_x_, solution);
    return true;
  }

 private:
  void correct() {
    inverse_.apply(transpose_, residual_);
    for (int64_t k = 0; k < x_.columns(); ++k) {
      if (columns_[k].reached()) continue;
      std::ranges::transform(x_[k], residual_[k], x_[k].begin(), std::plus{});
    }
  }

  void measure() {
    x_.send(job_, device_x_);
    job_.queue().multiply_with_bound(a_, transpose_, device_x_, device_product_, device_bound_);
    residual_.fetch(job_, device_product_);
    bound_.fetch(job_, device_bound_);
    for (int64_t k = 0; k < x_.columns(); ++k) {
      std::ranges::transform(b_[k], residual_[k], residual_[k].begin(), std::minus{});
      if (!columns_[k].reached())
        columns_[k].record(k == probe_ ? probe_error(k) : backward_error(k));
      if (tuning.experiment[15])
        std::printf("%.1e%s", k == probe_ ? probe_error(k) : backward_error(k),
                    k == probe_ ? " | " : ",");
    }
  }

  // Componentwise, so that a badly scaled or sparse system is solved as well as LAPACK solves it.
  // The floor lets an unknown that is exactly zero settle at a size that cannot matter.
  double backward_error(int64_t k) {
    const double floor = 0x1p-26 * largest_in(x_[k]) / largest_unknown_scale_;
    const auto b = b_[k];
    const auto residual = residual_[k];
    const auto bound = bound_[k];
    double error = 0;
    for (size_t i = 0; i < b.size(); ++i) {
      const double size = magnitude(residual[i]);
      const double scale = bound[i] + magnitude(b[i]) + floor / equation_scales_[i];
      if (!std::isfinite(size + scale)) return infinity;
      if (size > error * scale) error = size / scale;
    }
    return error / epsilon;
  }

  // A singular matrix can give any right-hand side a small backward error, through a huge solution,
  // but it cannot make a random one's residual small beside the right-hand side itself.
  double probe_error(int64_t k) {
    constexpr double goal = 1e-6;
    const auto b = b_[k];
    const auto residual = residual_[k];
    double left = 0;
    double given = 0;
    for (size_t i = 0; i < b.size(); ++i) {
      left += magnitude(residual[i]) * equation_scales_[i];
      given = std::max(given, magnitude(b[i]) * equation_scales_[i]);
    }
    return left / given / std::sqrt(static_cast<double>(b.size())) / goal;
  }

  Job& job_;
  Matrix a_;
  Transpose transpose_;
  const std::vector<double>& equation_scales_;
  double largest_unknown_scale_;
  int64_t probe_;
  Inverse inverse_;
  HostColumns<T> b_;
  HostColumns<T> x_;
  HostColumns<T> residual_;
  HostColumns<double> bound_;
  std::vector<Convergence> columns_;
  Matrix device_x_;
  Matrix device_product_;
  Matrix device_bound_;
};

}  // namespace

bool refine(Job& job, const Factors& factors, Transpose transpose, Matrix x, bool probed) {
  return dispatch_double(x.type, [&]<class T>(T) {
    return Refinement<T>(job, factors, factors.mixed.value(), transpose, x, probed).run(x);
  });
}

}  // namespace towline::ops
