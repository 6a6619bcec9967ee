// Scaling by powers of two, which keeps the work in range and loses nothing.
//
// Few matrices need it, so exponents are chosen and applied on the host, a block at a time.
#pragma once

#include "core/linalg/faults.hpp"
#include "core/linalg/system.hpp"

namespace towline {

// Thrown before any output is written, where single precision would lose range, or take rounding
// for rank. The frame then does the work again on copies in double precision.
struct NeedsDouble : std::exception {};

// Whether an elimination with these pivots may have left the range. `size` is the matrix's, and a
// pivot below this share of it counts as well.
bool strains_range(Type type, double size, std::span<const std::complex<double>> pivots,
                   double share = 0);
// Whether any column of right-hand sides needs `solve_in_range`.
bool strains_range(Type type, std::span<const ColumnSize> sides);

// ---- Applying powers, to matrices of any strides in the job's memory ----

void scale(Job& job, Matrix a, double factor);
void scale_rows(Job& job, Matrix a, const std::vector<double>& factors);
// Multiplies each entry by 2^exponent(row, column), however far apart those are.
void rescale(Job& job, Matrix a, FunctionRef<int(int64_t, int64_t)> exponent);
void rescale(Job& job, Matrix a, const Exponents& by, int64_t top = 0, int64_t left = 0);

// x = 2^shift inverse(op(a)) x, where `inverse` is that of a scaled by the exponents, if there are
// any. `size` is a's. Only the result itself can leave the range.
void solve_in_range(Job& job, const System::Inverse& inverse, const Exponents& exponents,
                    double size, Transpose op, Matrix x, int shift = 0);

// ---- For the orthogonal decompositions ----

// `view` is a caller's matrix, or its transpose, divided by `unit`: a power of four that keeps the
// squares of its entries in range. It is column-major, in the job's memory.
struct Scaled {
  // These fail on a NaN or an infinity, on which an iteration might never end.
  static Scaled load(Job& job, const Array& a, bool transposed = false);
  static Scaled load_half(Job& job, const Array& a, Half half, Symmetry symmetry);
  // No wider than tall. With a symmetry, only that half is read.
  static Scaled load_tall(Job& job, const Array& a, Half half, std::optional<Symmetry> symmetry);
  // A matrix that is not finite stays as it is.
  static Scaled in_place(Job& job, Matrix a);

  Matrix view;
  double unit = 1;
  bool finite = true;
  bool transposed = false;
};

// Whether a matrix with these columns is finite, and one such unit serves them all.
bool has_one_unit(Type type, std::span<const ColumnSize> columns);
// Divides each column by such a unit of its own. Gives those, or none if all are 1.
std::vector<double> scale_each_column(Job& job, Matrix a);

}  // namespace towline
