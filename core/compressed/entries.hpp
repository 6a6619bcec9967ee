// An operator's entries in the solver's order and scaling.
#pragma once

#include "core/compressed/ordering.hpp"
#include "core/compressed/work.hpp"
#include "core/linalg/system.hpp"

namespace towline {

using Positions = std::span<const int64_t>;
std::vector<int64_t> positions_of(int64_t begin, int64_t count);

class Entries : Immovable {
 public:
  // The first three must outlive it. An empty scaling is none.
  Entries(Job& job, const Operator& a, const Ordering& ordering, const Scaling& scaling);

  // Into the job's memory, with any strides. A function's block has the precision of the work.
  void fill(const Region& region, Matrix block);
  // Into the host's, at positions in any order. Fails on one that is not finite.
  void fill_on_host(Positions rows, Positions columns, Matrix block);
  // Names the entry that is the cause, if a block of these sizes is not finite because of one.
  void blame(const Region& region, std::span<const ColumnSize> sizes, Type type);
  // Fails if a formula's subscript has been out of range.
  void check();

 private:
  // Of the unknowns at some positions, ascending, each with its place among those.
  struct Sorted {
    std::vector<int64_t> unknowns;
    std::vector<int64_t> places;
  };
  Sorted sorted(Positions positions) const;
  [[noreturn]] void fail_not_finite(int64_t row, int64_t column) const;

  Job& job_;
  Job host_;
  const Operator& a_;
  const std::vector<int64_t>& unknowns_;
  Scaling scaling_;
  Lines rows_{};  // on the device
  Lines columns_{};
  Reused given_{host_};
  Reused arranged_{host_};
};

// y = op(a) x, from every entry. Both are column-major, in the job's memory.
void multiply_exactly(Job& job, const Operator& a, Transpose op, Matrix x, Matrix y);

}  // namespace towline
