// Stacks of small matrices, which a back end takes many at a time.
#pragma once

#include "core/backend/algebra.hpp"
#include "core/ops/findings.hpp"

namespace towline::ops {

// Whether the job's queue can work on the stack where it lies.
bool is_usable(const Job& job, const PlacedStack& stack);
// The stack itself, or else room for it without gaps, with its axes in their present order. One
// that repeats a matrix gets room for that one.
PlacedStack place_on(Job& job, const PlacedStack& stack);
// Between a stack and what place_on gave for it.
void move(Job& job, const PlacedStack& from, const PlacedStack& to);

// A column-major copy without gaps, made as Algebra::copy_lower makes it. For the upper half, the
// transposed views are copied.
Stack pack(Job& job, const PlacedStack& source, Half half, Above above);
// The reverse.
void unpack(Job& job, Stack packed, const PlacedStack& destination, Half half, Above above);

inline Stack transposed(Stack stack) {
  return {stack.first.transposed(), stack.count, stack.stride};
}

// An operation on the square matrices in `a`, whose arguments have been checked. In each run, `x`
// and `b` stand for the two outputs, which may be one.
struct SmallStack {
  // Whether there are several matrices, up to this order, and no output lands on another's input.
  bool suits(int64_t most_order) const;
  // Whether they gain from a GPU.
  bool is_large() const;
  void run(Call& call, const char* method, bool large,
           FunctionRef<void(Job&, const Run&, Findings&)> work) const;

  const Array& a;
  Stacked x;
  Stacked b;
};

}  // namespace towline::ops
