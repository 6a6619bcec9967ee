// Parsed programs that are made from others: the parts of long sums, and products with a matrix.
#pragma once

#include "core/base/function_ref.hpp"
#include "core/formula/bound.hpp"

namespace towline::formula {

struct Sharing {
  int64_t elements = 0;      // that keep the device busy; zero leaves each sum in one thread
  int64_t most_numbers = 0;  // that an array of partial sums may have
};

// Takes out of `rest` a sum that is long for the number of its elements, or the same for many of
// them, and gives a program that must run before it. That one writes partial sums to arrays from
// `room_like`, which `rest` then reads. Either may have more to take out. How the terms are grouped
// depends only on the shapes, the strides and `sharing`.
std::optional<Bound> split_off(Bound& rest, Sharing sharing,
                               FunctionRef<Array(const Array&)> room_like);

// `entries` writes one matrix. These write it in another type, and its products with some vectors.
Bound converted(const Bound& entries, Type type);
Bound product_of(const Bound& entries, bool transposed, bool conjugated, std::span<const Array> x,
                 std::span<const Array> y);
// Its entries in listed rows and columns, times a scale for each. The four arrays that follow those
// of `entries` stand for the rows and columns, which are int64 from 0, and then for their scales.
Bound gathered(const Bound& entries, Type type);
// The symmetric or Hermitian matrix that one of its triangles stands for.
Bound mirrored(const Bound& entries, bool from_upper, bool hermitian);

}  // namespace towline::formula
