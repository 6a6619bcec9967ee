// What the operations that solve square systems share.
#pragma once

#include "core/frame/operation.hpp"
#include "core/linalg/factors.hpp"
#include "core/linalg/structured.hpp"

namespace towline {

// Tells the operation of a x = b, and gives the number of each member's right-hand sides.
int64_t declare_systems(Operation& operation, const Array& a, const Array& b, const Array& x);
// The same for an operation that has been told of a, and of whatever else it reads.
int64_t declare_sides(Operation& operation, const Array& a, const Array& b, const Array& x);
// Tells an operation that has been told of LU factors of this order of their interchanges.
void declare_pivots(Operation& operation, const Array& pivots, int64_t order);

// How many of a stack's members must have one matrix in common for Routes::sharing to pay.
int64_t worth_sharing(int64_t order, int64_t count);

SmallTask substitution_with(SmallTask::Factors factors, Transpose op);

// The matrices that an array of rank 3 stands for, within the job's reach.
Stack whole_matrices(Job& job, const Array& a, const FactorPlan& plan);

// The right-hand sides whose solutions are an inverse. It is on the host.
class Identity : Immovable {
 public:
  Identity(Call& call, Type type, int64_t order);
  const Array& array() const { return array_; }

 private:
  std::vector<std::byte> entries_;
  Array array_;
};

// As the call's options have it, in full precision.
FactorPlan plan_of(const Call& call);
// For a call that assumes zeros, and so has no such plan.
Pattern pattern_of(const Call& call);

// Above this order, the work that zeros save is worth more than that of the batched solver.
constexpr int64_t most_in_batch_with_zeros = 64;

// The batched solver, for orders up to Queue::widest_in_stack. Its own checks only raise doubts.
struct BatchedSolver {
  Batch batch() const { return {"batched lu", *this, *this}; }

  void operator()(Job& job, const Piece& piece) const;  // Batch::work
  int64_t operator()(const Device& device) const;       // Batch::workspace

  const Call& call;
  const Array& a;
  const Array& b;
  const Array& x;
  int64_t sides;
};

}  // namespace towline
