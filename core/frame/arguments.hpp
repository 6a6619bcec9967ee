// The checks and the readers of arguments that several operations share. Each message names the
// argument.
#pragma once

#include "core/frame/call.hpp"
#include "core/frame/crossovers.hpp"
#include "core/transfer/copy.hpp"

namespace towline {

void require_type(const Array& array, bool fits, const char* wanted);
void require_floating(const Array& array);
void require_real(const Array& array);
void require_alike(const Array& array, const Array& model);
void require_shape(const Array& array, const Array& wanted, const char* why = "");
void require_writable(const Array& output);

// A stack's shape with these further axes.
Array with_axes(Array shape, std::initializer_list<int64_t> core);

// Of the matrices in an array, which must be floating point and have two axes or more.
struct Sizes {
  static Sizes of(const Array& a, bool square = false);
  static Sizes of_square(const Array& a) { return of(a, true); }

  int64_t least() const { return std::min(rows, columns); }
  bool reach(Crossovers::Order order) const { return Crossovers().reaches(order, rows, columns); }

  int64_t rows;
  int64_t columns;
};

// How many of b's axes are one member's: 1 where it holds vectors, by NumPy's rule, or else 2.
int core_of_sides(const Array& a, const Array& b);

// The size, beside the largest, at and under which a singular value of `a` counts as zero.
double default_cutoff(const Array& a);
double read_cutoff(Job& job, const Optional& cutoff, const Array& a);

void require_pivot_type(const Array& pivots);
// Gives the caller's interchanges from 0, and fails if one names no row.
std::vector<int32_t> load_pivots(Job& job, const Array& pivots);
// Writes interchanges that count from `base` as ones that count from the call's index base.
void store_pivots(Job& job, std::span<const int32_t> rows, int base, Placed pivots);
// Writes each of the values times `factor`, in the output's type.
void store(Job& job, const std::vector<double>& values, double factor, const Array& output);

}  // namespace towline
