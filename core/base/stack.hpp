// Many small systems at once: their views.
#pragma once

#include <algorithm>

#include "core/base/matrix.hpp"

namespace towline {

struct Stack {
  Matrix first;
  int64_t count = 0;
  int64_t stride = 0;  // in bytes, of any sign; 0 repeats the first

  Matrix operator[](int64_t index) const {
    Matrix matrix = first;
    matrix.data += index * stride;
    return matrix;
  }
  Stack range(int64_t begin, int64_t end) const { return {(*this)[begin], end - begin, stride}; }
  Stack block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {first.block(row, column, height, width), count, stride};
  }
  Stack transposed() const { return {first.transposed(), count, stride}; }
  // Each matrix's diagonal, as a column.
  Matrix diagonals() const {
    return {first.data,
            first.type,
            std::min(first.rows, first.columns),
            count,
            first.row_stride + first.column_stride,
            stride};
  }
};

// A stack of one.
inline Stack alone(Matrix matrix) { return {matrix, 1, 0}; }

// Systems of a stack, in any order. The length starts at zero, and there is room for them all.
struct PlaceList {
  int32_t* length = nullptr;
  int32_t* places = nullptr;
  int32_t* signal = nullptr;  // if there is one, it is set along with the first place
};

// a x = b for each, with any strides. The solver is only a filter: it doubts each system in which a
// single solve might find a fault, and that system's x is then undefined. Without `check`, only the
// pivots are looked at.
struct Systems {
  Stack a;
  Stack b;
  Stack x;  // without reviews it may be b, and a system in doubt then keeps its b
  bool check = true;
  PlaceList doubts{};
  // In single precision a first look doubts the condition of up to one random matrix in three.
  // Given this list, a GPU writes such a system's x and takes a second look. It then lists one
  // that is ill-conditioned, and nothing worse, among the doubts as the complement of its place.
  PlaceList reviews{};
  int32_t first_place = 0;

  bool is_reviewed() const { return reviews.length != nullptr; }
  Systems range(int64_t begin, int64_t end) const {
    Systems part = *this;
    for (Stack* each : {&part.a, &part.b, &part.x}) *each = each->range(begin, end);
    part.first_place += static_cast<int32_t>(begin);
    return part;
  }
};

}  // namespace towline
