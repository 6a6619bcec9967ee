// What every solve with stacks of right-hand sides shares, whoever holds the matrices.
#pragma once

#include <atomic>

#include "core/ops/factors.hpp"
#include "core/ops/findings.hpp"

namespace towline::ops {

// Whether a call is one on stacks: it has leading axes, or asks for a status.
bool has_stacks(const Call& call, int rank_of_a, const Array& b);

class StackCall : Immovable {
 public:
  // Checks b and x against `a`, whose data may be no more than a count of its matrices.
  StackCall(Call& call, const Array& a, const Array& b, const Array& x);

  const BatchShape& shape() const { return shape_; }
  int64_t sides() const { return Stacked{b_, core_}.first().columns; }
  Findings& findings() { return findings_; }

  // Calls `solve` with the runs, and then concludes. An x that overlaps `inputs` or b, without
  // being b, is written last.
  void run(Job& job, Extent inputs, int64_t worth_sharing, FunctionRef<void(const Runs&)> solve);

  // Must come before any part of x is written.
  void note_writing() { writing_ = true; }

  // Solves a whole run with one matrix's factors, in full precision. `warning` is what they drew.
  void solve_with_factors(Job& job, const Factors& factors, const Error& warning,
                          Transpose transpose, const Run& run);
  // For a run of one system, which `solve` solves as it would a lone one.
  void solve_alone(Job& job, const Run& run, FunctionRef<void()> solve);
  // For a run whose matrix could not be factored.
  void give_up(Job& job, const Error& error, const Run& run);

 private:
  Call& call_;
  const Array& a_;
  const Array& b_;
  const Array& x_;
  int core_;  // of b and x: 1 for vectors
  BatchShape shape_;
  Findings findings_;
  std::atomic<bool> writing_{false};
};

}  // namespace towline::ops
