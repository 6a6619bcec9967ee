// Products that a back end takes as a list, each with its own sizes and precisions.
#pragma once

#include "core/base/matrix.hpp"

namespace towline {

// A view with any strides that are multiples of its element's size.
struct AnyMatrix {
  // A number in 16 bits is IEEE's binary16 times this. That suits entries of a matrix that is
  // scaled to about 1: they have 11 bits down to 2^-26, and stop at the largest.
  static constexpr float half_unit = 0x1p-12F;
  static constexpr float largest_half = 65504 * half_unit;

  AnyMatrix() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): every matrix is one
  AnyMatrix(const Matrix& matrix, bool in_halves = false) : view(matrix), halved(in_halves) {}

  int64_t rows() const { return view.rows; }
  int64_t columns() const { return view.columns; }
  int64_t element_bytes() const { return size_of(view.type) / (halved ? 2 : 1); }
  Extent extent() const {
    Extent whole = view.extent();
    if (!view.empty()) whole.end -= size_of(view.type) - element_bytes();
    return whole;
  }

  AnyMatrix with(const Matrix& other) const {
    AnyMatrix result = *this;
    result.view = other;
    return result;
  }
  AnyMatrix row_range(int64_t begin, int64_t end) const { return with(view.row_range(begin, end)); }
  AnyMatrix column_range(int64_t begin, int64_t end) const {
    return with(view.column_range(begin, end));
  }
  AnyMatrix transposed() const { return with(view.transposed()); }
  AnyMatrix conjugate(bool wanted = true) const {
    AnyMatrix result = *this;
    result.conjugated = conjugated != (wanted && is_complex(view.type));
    return result;
  }
  AnyMatrix adjoint() const { return transposed().conjugate(); }

  Matrix view;
  bool halved = false;  // its type is then in single precision
  bool conjugated = false;
};

// c = alpha a b + addend. All are real, or all complex. An empty addend is zero, and one that is
// not may be c. c is not conjugated.
struct ListedProduct {
  AnyMatrix a;
  AnyMatrix b;
  AnyMatrix c;
  AnyMatrix addend{};
  float alpha = 1;

  static ListedProduct copy(const AnyMatrix& source, const AnyMatrix& destination) {
    return {{}, {}, destination, source};
  }
  // c += alpha a b
  static ListedProduct add(float alpha, const AnyMatrix& a, const AnyMatrix& b, const Matrix& c) {
    return {a, b, c, c, alpha};
  }
  int64_t depth() const { return a.columns(); }
};

}  // namespace towline
