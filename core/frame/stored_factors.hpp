// One matrix's factors, made once and used for many right-hand sides or later calls.
#pragma once

#include "core/compressed/solver.hpp"
#include "core/frame/tolerance.hpp"
#include "core/frame/walk.hpp"

namespace towline {

// Many threads may use it at once, each with a job from `at_home`.
class StoredFactors {
 public:
  // These two judge the factors, if the plan has checks.
  StoredFactors(Job& job, const Source& a, FactorPlan plan);
  StoredFactors(Job& job, Factors made, bool check);

  DeviceState& home() const { return *home_; }
  // Calls `body` with a job on the device that holds the factors: this one, if it is there. Its
  // outcome has the method, and the estimate of rcond that factoring made.
  void at_home(Job& job, FunctionRef<void(Job&)> body) const;

  std::shared_ptr<const Factors> current() const;
  // Replaces mixed-precision factors, for good. Threads that race here each make their own.
  std::shared_ptr<const Factors> in_full_precision(Job& job);

  void solve(Job& job, bool check, Transpose op, const Array& b, const Array& x,
             const DenseResidual& residual = {});
  // For all of a piece's members at once. `b` and `x` are the whole arrays.
  void solve_together(Job& job, bool check, Transpose op, const Piece& piece, const Array& b,
                      const Array& x);

 private:
  void keep(Job& job, Factors made, bool check);

  DeviceState* home_ = nullptr;
  double rcond_ = 0;
  std::shared_ptr<const Factors> factors_;
};

// One matrix's factors of either kind, or else why it has none.
struct KeptFactors {
  // For dense factors.
  void use(Job& job, FunctionRef<void(Job&, StoredFactors&)> body) const;
  // What stands for a number that it has no factors to give.
  double instead(double if_singular) const {
    return failure == TOW_ERROR_SINGULAR ? if_singular : NAN;
  }
  int64_t bytes() const;

  std::unique_ptr<StoredFactors> factors{};
  std::unique_ptr<CompressedSolver> compressed{};
  tow_status failure = TOW_OK;
};

// Judges the system and the solutions, has `also` judge them, and writes them into x.
void deliver_solution(
    Job& job, bool check, const System& system, const RightHandSides& sides, const Array& x,
    FunctionRef<void()> also = [] {});
// Solves with a system that needs no refining, estimates its condition, and does the same.
void solve_directly(Job& job, bool check, const System& system, const Array& b, const Array& x);
// The same for the inverse, from factors in full precision.
void deliver_inverse(Job& job, bool check, const Factors& factors, const Array& inverse);

}  // namespace towline
