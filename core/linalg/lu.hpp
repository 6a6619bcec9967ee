// LU with partial pivoting, written once for every back end and precision.
#pragma once

#include "core/linalg/schedule.hpp"
#include "core/transfer/arrival.hpp"

namespace towline {

// Queue::factor_panel for any width up to widest_panel, by halving it down to `inner` columns.
void factor_panel(Queue& queue, Matrix a, Pivots pivots, int64_t inner, Workspace workspace = {});

// P a = L U, in place.
struct Lu {
  StoredMatrix factors;
  // On the device: n row numbers that apply P, then n that undo it.
  Block orders;
  std::vector<int32_t> pivots{};  // LAPACK's interchanges, from 0

  const int32_t* order(bool undo) const {
    return reinterpret_cast<const int32_t*>(orders.get()) + (undo ? factors.view.rows : 0);
  }
};

// `a` is no wider than tall. `refined` allows half-precision products, and needs a matrix scaled to
// entries below 1. Empty if the supply abandoned it.
std::optional<Lu> factor_in_place(Job& job, const StoredMatrix& a, bool refined,
                                  const ColumnSupply& supply = {});

// For a matrix of any shape, whatever its pivots are. `inspect` sees each range of columns first.
Lu factor_on_arrival(Job& job, Arrival& a, FunctionRef<void(int64_t, int64_t)> inspect);

// For factors that were made elsewhere, with these interchanges.
Lu adopt_factors(Job& job, const StoredMatrix& factors, std::vector<int32_t> pivots);

// Small square matrices, factored at once in a job's memory.
struct FactoredStack {
  // From an array of rank 3, which must stay as it is.
  FactoredStack(Job& job, const Array& a);

  // Of some whole matrices, with this member among them, as one column.
  const ColumnSize& size_around(int64_t member) const {
    return groups_[std::min(member / group_, std::ssize(groups_) - 1)];
  }
  // The same for it alone. The first to ask has them all measured.
  const ColumnSize& size_of_member(int64_t member);
  std::span<const std::complex<double>> pivots_of(int64_t member) const {
    return std::span(pivots).subspan(member * lu.first.rows, lu.first.rows);
  }
  std::span<const int32_t> interchanges_of(int64_t member, int64_t count = 1) const {
    return std::span(interchanges).subspan(member * lu.first.rows, count * lu.first.rows);
  }
  // The first pivot from which a member's factors are in doubt. A back end promises
  // nothing after a zero, or a pivot whose square is out of range.
  std::optional<std::complex<double>> first_extreme(int64_t member) const;

  Stack lu;
  std::vector<int32_t> interchanges;  // from 1
  Numbers pivots;

 private:
  Job& job_;
  Array a_;
  int64_t group_;
  std::vector<ColumnSize> groups_;
  std::vector<ColumnSize> members_;
};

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

}  // namespace towline
