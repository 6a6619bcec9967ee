// Cross approximation: a block of low rank from a few of its rows and columns, on the host.
#pragma once

#include "core/compressed/entries.hpp"

namespace towline {

class CrossApproximation : Immovable {
 public:
  // `error` is the root mean square that an entry's may have.
  CrossApproximation(Job& host, Entries& entries, Type type, double error)
      : host_(host), entries_(entries), type_(type), error_(error) {}

  // Gives x and y, which last until the next call, with the block near x y^T. Empty if that would
  // take most of its entries.
  std::optional<std::array<Matrix, 2>> of(const Region& region);

 private:
  // The columns at these places, less what the approximation has of them. With `turned`, the rows.
  void remainder(const std::vector<int64_t>& places, bool turned, Matrix lines);
  std::vector<int64_t> choose_columns(int64_t count, int64_t latest);

  Job& host_;
  Entries& entries_;
  Type type_;
  double error_;
  uint64_t draws_ = 0;
  std::array<Reused, 5> rooms_{Reused(host_), Reused(host_), Reused(host_), Reused(host_),
                               Reused(host_)};

  Region region_{};
  Matrix x_;
  Matrix y_;
  int64_t rank_ = 0;
  std::vector<bool> asked_;  // of the columns
};

}  // namespace towline
