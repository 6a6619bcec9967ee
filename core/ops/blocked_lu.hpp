// LU with partial pivoting, written once for every back end and precision.
#pragma once

#include <functional>
#include <vector>

#include "core/runtime/job.hpp"

namespace towline::ops {

// Where the columns come from.
struct ColumnSupply {
  // Whether they come a few at a time. Otherwise all are asked for at once.
  bool gradual;
  // Makes the columns in [begin, end) ready on the job's queue. False abandons the factorization.
  std::function<bool(int64_t begin, int64_t end)> admit;
};

// Queue::factor_panel for any width up to widest_panel, by halving it down to `inner` columns.
void factor_panel(Queue& queue, Matrix a, Pivots pivots, int64_t inner);

// P a = L U, in place.
struct Lu {
  StoredMatrix factors;
  // On the device: n row numbers that apply P, then n that undo it.
  Block orders;
  // Set where the factors are on the host, and go through this station in slabs.
  Station* slabs = nullptr;
  bool odd = false;  // P's parity
  // Whether memory was too short for the products' workspace.
  bool lean = false;
  std::vector<int32_t> pivots{};  // LAPACK's interchanges, from 0

  const int32_t* order(bool undo) const {
    return reinterpret_cast<const int32_t*>(orders.get()) + (undo ? factors.view.rows : 0);
  }
};

// `a` is no wider than tall. `refined` allows half-precision products, and needs a matrix scaled to
// entries below 1. Empty if the supply abandoned it.
std::optional<Lu> factor_in_place(Job& job, const StoredMatrix& a, bool refined,
                                  const ColumnSupply& supply);

// For factors that were made elsewhere, with these interchanges.
Lu adopt_factors(Job& job, const StoredMatrix& factors, std::vector<int32_t> pivots);

// Reorders the rows of matrices of one height in place, through a buffer of bounded size.
class RowShuffler {
 public:
  RowShuffler(Job& job, Type type, int64_t rows, int64_t most_columns);

  // Row i takes what row order[i] held, for each i from `top` down.
  void apply(Matrix a, const int32_t* order, int64_t top = 0) const;

 private:
  Job& job_;
  StoredMatrix buffer_;
};

}  // namespace towline::ops
