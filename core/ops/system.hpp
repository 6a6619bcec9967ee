// The steps that `solve` and a factorization share: from b to a checked x.
#pragma once

#include "core/backend/algebra.hpp"
#include "core/ops/factors.hpp"

namespace towline::ops {

// These fail with a message that names the argument.
void check_matrix(const Array& a);
void check_types(Type type, const Array& b, const Array& x);  // and that b is no scalar
void check_right_hand_sides(Type type, int64_t order, const Array& b, const Array& x);
void check_output(const Array& output);

// Right-hand sides on the device, which become the solutions.
class RightHandSides {
 public:
  // A probe follows b's columns if `probed`. With no b, it is alone.
  RightHandSides(Job& job, Type type, int64_t order, const Array* b, bool probed);

  // False if refinement stalled, and they are then still the right-hand sides.
  // With a probe, this estimates rcond into the call's outcome.
  bool solve(const Factors& factors, Transpose transpose, bool thorough = false);

  // Checks the solutions, and writes them into x, which may overlap the inputs.
  void deliver(const Factors& factors, const Array& x, Extent inputs);

 private:
  std::vector<ColumnSize> measure();

  Job& job_;
  int64_t columns_;
  bool probed_;
  StoredMatrix work_;
  std::vector<ColumnSize> given_;
};

// Writes a solution in the job's memory into x, so that no failure spoils `inputs`.
void write_solution(Job& job, Matrix solution, const Array& x, Extent inputs);

// What the call's assumption makes of the half that is not read.
Symmetry symmetry_of(const Call& call);

// Factors `input`, as the call's assumption has it, and solves with it: in mixed precision if asked
// to and that works, else in full.
Factors factor_and_solve(Job& job, Input input, bool mixed, bool own_copy, RightHandSides& sides);

// Warns about what the factors and the outcome's rcond show.
void judge(Call& call, const Factors& factors);

// Whether `auto` should leave the CPU for this problem.
bool is_worth_a_gpu(int64_t order, int64_t right_hand_sides);

}  // namespace towline::ops
