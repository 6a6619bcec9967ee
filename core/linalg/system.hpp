// A square matrix as refinement, the estimate of rcond and the verdict see it: they can apply it,
// and apply an approximate inverse, and know nothing of how either is done.
#pragma once

#include "core/runtime/job.hpp"

namespace towline {

// Of diag(rows) a diag(columns).
template <class Factor>
struct Diagonals {
  std::vector<Factor> rows;
  std::vector<Factor> columns;

  bool empty() const { return rows.empty(); }
  // What op(a)'s equations are multiplied by, and what the unknowns that result are.
  const std::vector<Factor>& of_equations(Transpose op) const {
    return op == Transpose::none ? rows : columns;
  }
  const std::vector<Factor>& of_unknowns(Transpose op) const {
    return op == Transpose::none ? columns : rows;
  }
};
using Scaling = Diagonals<double>;
using Exponents = Diagonals<int>;  // of two

struct System {
  // x = inverse(op(a)) x, for columns in the job's memory.
  using Inverse = std::function<void(Transpose op, Matrix x)>;

  virtual ~System() = default;
  virtual const char* method() const = 0;
  virtual Inverse inverse(Job& job, int64_t most_columns) const = 0;
  // As Queue::multiply_with_bound. Only a system whose inverse is rough is asked.
  virtual void multiply(Job& job, Transpose op, Matrix x, Matrix y, Matrix bound) const = 0;
  // y = op(a) x with a plain product's rounding. False unless that is much quicker.
  virtual bool multiply_plainly(Job& /*job*/, Transpose /*op*/, Matrix /*x*/, Matrix /*y*/) const {
    return false;
  }

  Type inverse_type() const { return rough ? single_of(type) : type; }

  Type type = Type::float64;
  int64_t order = 0;
  double norm = 0;  // the 1-norm, over 2^unit
  int unit = 0;
  // Unless empty, a would have left the range, and the inverse is that of the scaled matrix.
  Exponents exponents;
  // Set where the inverse is in single precision, and is that of the scaled matrix.
  std::optional<Scaling> rough;
  // What is known of any other inverse's error.
  double growth = 0;  // the most that one step of elimination added to a column, over the norm
  bool underflowed = false;
};

// Replaces the right-hand sides in `x`, which is on the device, with the solutions. With `probed`,
// the last column is a probe. If refinement stalls, returns false and leaves `x` as it was.
bool refine(Job& job, const System& system, Transpose transpose, Matrix x, bool probed);

}  // namespace towline
