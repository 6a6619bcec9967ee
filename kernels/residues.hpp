// Double-precision products from those of bytes, by the Chinese remainder theorem (Ozaki, Uchino
// and Imamura's second scheme). Each line of an operand is scaled and rounded to integers, whose
// product is found exactly from its residues.
//
// -1 has a square root s modulo each modulus. So re + s im and re - s im multiply on their own, and
// a complex product takes two real ones for each modulus.
#pragma once

#include <complex>

#include "kernels/kernels.hpp"
#include "kernels/modulus.hpp"

namespace towline::kernels {

constexpr int64_t count_planes(Type type) {
  return std::ssize(moduli) * (is_complex(type) ? 2 : 1);
}
constexpr int64_t deepest_residue_product = 4096;

// For a row of a, or a column of b.
struct LineScale {
  double scale;   // the power of two that brings its 2-norm to 2^57 or 2^58
  double unit;    // its inverse
  double coarse;  // for magnitudes; 0 if it is out of range or not finite, and -1 if it is zero
};

// Matrices of bytes, one after another. Each line is contiguous, and both sizes are padded.
struct BytePlanes {
  static constexpr int64_t line_unit = 256;
  static constexpr int64_t length_unit = 128;

  int8_t* data;
  int64_t length;
  int64_t lines;
  int64_t count;

  constexpr int64_t stride() const { return length * lines; }
  constexpr int64_t bytes() const { return stride() * count; }
  constexpr BytePlanes plane(int64_t index) const {
    return {data + index * stride(), length, lines, 1};
  }
};

// In these three, the lines are the rows of a matrix with any strides.
void scale_lines(const Stream& stream, Matrix lines, LineScale* scales);
void write_residues(const Stream& stream, Matrix lines, bool conjugated, const LineScale* scales,
                    BytePlanes planes);
// One plane of magnitudes, rounded down. Where each entry of their product reaches the threshold,
// |a| |b| is at least a twelfth of its lines' norms. Rounding to integers then errs by under a
// quarter of a unit in the last place of |a| |b|, which is less than a plain product does.
void write_magnitudes(const Stream& stream, Matrix lines, const LineScale* scales,
                      BytePlanes plane);
constexpr int coarse_unit = 24;  // what a line's root mean square becomes
constexpr int magnitude_threshold(int64_t depth) {
  return static_cast<int>(coarse_unit * coarse_unit * depth / 12);
}

// What becomes of the integer products of two sets of planes.
struct Reduction {
  BytePlanes residues{};  // a line for each column of the product
  // If this is set there are no residues, and it becomes 1 if any sum is under the threshold.
  int32_t* too_small = nullptr;
  int threshold = 0;
  int planes_for_modulus = 1;
};
// For one plane of sums, which has the residues' shape.
void reduce_sums(const Stream& stream, const int32_t* sums, int plane, const Reduction& reduction);

// c = alpha (the product with these residues) + beta c. Summing `in_integers` spares nine tenths of
// the arithmetic in double precision.
void reconstruct(const Stream& stream, BytePlanes residues, const LineScale* rows,
                 const LineScale* columns, std::complex<double> alpha, std::complex<double> beta,
                 Matrix c, bool in_integers);

}  // namespace towline::kernels
