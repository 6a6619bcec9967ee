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
  Block block;               // set once it is our own copy
  bool expendable = false;   // whether it may be overwritten
  Station* slabs = nullptr;  // see in_core_or_in_slabs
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
  // lu.factors then holds L in its lower half and L^H in its upper, and no row has moved.
  bool cholesky = false;

  const char* method() const {
    if (cholesky) return lu.slabs != nullptr ? "slab cholesky" : "cholesky";
    if (lu.slabs != nullptr) return "slab lu";
    return mixed ? "mixed lu" : lu.lean ? "lean lu" : "lu";
  }
};

// Fails if the matrix is singular.
Factors factor_full(Job& job, const Input& input);

// Empty, with the reason explained, where single precision cannot serve. `input` may become a copy
// on the device; with `own_copy` it always does.
std::optional<Factors> factor_mixed(Job& job, Input& input, bool own_copy);

// Reads the half that the call names, and fails unless the matrix is positive definite.
Factors factor_positive_definite(Job& job, const Input& input);

// A copy of factors in LAPACK's layout. Without pivots they are a Cholesky factor, in the half that
// the call names. With the call's checks off, the norm is left as NaN.
Factors import_factors(Job& job, const Placed& given, std::optional<std::vector<int32_t>> pivots);

// LU of a copy of any shape, whatever its pivots are. `output` is one that will be written soon.
Lu factor_plainly(Job& job, const Placed& a, bool check, const Array* output = nullptr);

// Whether a fault that is found in a completed matrix's lower half is in the caller's upper one.
bool reads_upper_half(const Call& call);

// Fails on the first column that holds a NaN or an infinity. With `flipped`, they are the columns
// of the caller's matrix transposed.
void require_finite(const Call& call, const char* name, const std::vector<ColumnSize>& sizes,
                    int64_t first_column, bool is_vector, bool flipped = false);
Error not_finite(const Call& call, const char* name, int64_t row, int64_t column);

// The pivot counts from 1.
std::string describe_singular(const Call& call, int64_t pivot);
[[noreturn]] void fail_singular(Call& call, int64_t pivot);

}  // namespace towline::ops
