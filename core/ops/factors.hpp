// A matrix's factors, in its own precision or in single, with what was learnt while making them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/ops/blocked_lu.hpp"
#include "core/runtime/transfer.hpp"

namespace towline::ops {

// The matrix to be factored.
struct Input {
  Placed matrix;
  Block block;              // set once it is our own copy
  bool expendable = false;  // whether it may be overwritten
};

// The factors are those of diag(rows) a diag(columns), rounded to single precision.
struct Scaling {
  std::vector<double> rows;
  std::vector<double> columns;
  StoredMatrix original;  // a, on the device, with any strides
};

struct Factors {
  Type type = Type::float64;  // a's
  int64_t order = 0;
  Lu lu;
  double norm = 0;  // a's 1-norm
  std::optional<Scaling> mixed;

  // In full precision only.
  std::vector<FactorColumn> columns;
  double growth = 0;  // the most that one step added to a column, over the norm
  bool subnormal_pivot = false;

  const char* method() const { return mixed ? "mixed lu" : lu.lean ? "lean lu" : "lu"; }
};

// Fails if the matrix is singular.
Factors factor_full(Job& job, const Input& input);

// Empty, with the reason explained, where single precision cannot serve. `input` may become a copy
// on the device; with `own_copy` it always does.
std::optional<Factors> factor_mixed(Job& job, Input& input, bool own_copy);

// Fails on the first column that holds a NaN or an infinity.
void require_finite(const Call& call, const char* name, const std::vector<ColumnSize>& sizes,
                    int64_t first_column, bool is_vector);

}  // namespace towline::ops
