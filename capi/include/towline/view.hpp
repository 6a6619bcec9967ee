// Views of the caller's containers. Part of <towline.hpp>.
#ifndef TOWLINE_VIEW_HPP
#define TOWLINE_VIEW_HPP

#include <complex>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "../towline.h"

namespace towline {
inline namespace v0 {

enum class Order : tow_order { row_major = TOW_ROW_MAJOR, column_major = TOW_COLUMN_MAJOR };

using Shape = std::vector<int64_t>;

// The code of an element type, or 0 if Towline has none.
template <class T>
inline constexpr tow_dtype dtype_of = [] {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, float>) return tow_dtype{TOW_FLOAT32};
  if constexpr (std::is_same_v<U, double>) return tow_dtype{TOW_FLOAT64};
  if constexpr (std::is_same_v<U, std::complex<float>>) return tow_dtype{TOW_COMPLEX64};
  if constexpr (std::is_same_v<U, std::complex<double>>) return tow_dtype{TOW_COMPLEX128};
  if constexpr (std::is_integral_v<U> && std::is_signed_v<U> && !std::is_same_v<U, wchar_t>) {
    if constexpr (sizeof(U) == 4) return tow_dtype{TOW_INT32};
    if constexpr (sizeof(U) == 8) return tow_dtype{TOW_INT64};
  }
  return tow_dtype{0};
}();

namespace detail {

template <class C>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<C&>()))>;

// Eigen is recognised by its members, so that this header need not include it.
template <class C, class = void>
inline constexpr bool is_eigen = false;
template <class C>
inline constexpr bool is_eigen<C, std::void_t<typename std::decay_t<C>::PlainObject>> = true;

template <class C, class = void>
inline constexpr bool is_range = false;
template <class C>
inline constexpr bool is_range<C, std::enable_if_t<dtype_of<ElementOf<C>> != 0>> = !is_eigen<C>;

[[noreturn]] inline void refuse(const std::string& problem) {
  throw std::invalid_argument("view: " + problem);
}

}  // namespace detail

// A borrowed array, in host or device memory. A view of const elements is never written.
class View {
 public:
  View(const tow_array& array) : array_(array) {}

  // A std::vector, std::array, std::span or C array, as a vector.
  template <class Range, std::enable_if_t<detail::is_range<Range>, int> = 0>
  View(Range&& range) : View(std::data(range), static_cast<int64_t>(std::size(range))) {}

  template <class T, std::size_t Rows, std::size_t Columns>
  View(T (&rows)[Rows][Columns]) : View(&rows[0][0], Rows, Columns, Order::row_major) {}

  // An Eigen matrix, array, map, block or transpose in place. Other expressions are evaluated.
  template <class Eigen, std::enable_if_t<detail::is_eigen<Eigen>, int> = 0>
  View(Eigen&& matrix) {
    using Type = std::decay_t<Eigen>;
    constexpr unsigned direct_access_bit = 0x40;
    if constexpr ((Type::Flags & direct_access_bit) != 0) {
      constexpr int64_t size = sizeof(typename Type::Scalar);
      array_ = View(matrix.data(), matrix.rows(), matrix.cols(), Order::row_major).array_;
      array_.rank = Type::ColsAtCompileTime == 1 && Type::RowsAtCompileTime != 1 ? 1 : 2;
      array_.strides[0] = matrix.rowStride() * size;
      array_.strides[1] = matrix.colStride() * size;
    } else {
      const auto value = std::make_shared<const typename Type::PlainObject>(matrix);
      array_ = View(*value).array_;
      evaluated_ = value;
    }
  }

  template <class T>
  View(T* data, int64_t length) : array_(tow_vector(data, code_of<T>(), length)) {
    if (std::is_const_v<T>) array_.flags = TOW_ARRAY_READ_ONLY;
  }

  template <class T>
  View(T* data, int64_t rows, int64_t columns, Order order)
      : array_(tow_matrix(data, code_of<T>(), rows, columns, static_cast<tow_order>(order))) {
    if (std::is_const_v<T>) array_.flags = TOW_ARRAY_READ_ONLY;
  }

  // One number, as an array of rank 0.
  template <class T>
  static View of_scalar(T& value) {
    tow_array array = tow_scalar(&value, code_of<T>());
    if (std::is_const_v<T>) array.flags = TOW_ARRAY_READ_ONLY;
    return array;
  }

  const tow_array& get() const { return array_; }
  Shape shape() const { return {array_.shape, array_.shape + array_.rank}; }

  // A vector's elements in another shape, which must hold them all.
  View reshaped(const Shape& shape, Order order = Order::row_major) const {
    if (array_.rank != 1) detail::refuse("only a vector can be reshaped");
    if (shape.size() > TOW_MAX_RANK) detail::refuse("the rank is above 8");
    View result = *this;
    result.array_.rank = static_cast<int32_t>(shape.size());
    int64_t count = 1;
    for (std::size_t step = 0; step < shape.size(); ++step) {
      const std::size_t axis = order == Order::row_major ? shape.size() - 1 - step : step;
      if (shape[axis] < 0 || (count > 0 && shape[axis] > (INT64_MAX >> 8) / count)) {
        detail::refuse("the shape has a length of " + std::to_string(shape[axis]));
      }
      result.array_.shape[axis] = shape[axis];
      result.array_.strides[axis] = count * array_.strides[0];
      count *= shape[axis];
    }
    if (count != array_.shape[0]) {
      detail::refuse("the shape has " + std::to_string(count) + " elements, but the vector has " +
                     std::to_string(array_.shape[0]));
    }
    return result;
  }

  // With the last two axes exchanged.
  View transposed() const {
    if (array_.rank < 2) detail::refuse("a vector has no transpose; reshape it first");
    View result = *this;
    std::swap(result.array_.shape[array_.rank - 1], result.array_.shape[array_.rank - 2]);
    std::swap(result.array_.strides[array_.rank - 1], result.array_.strides[array_.rank - 2]);
    return result;
  }

  // `count` places along an axis, from `first`. A negative step goes backwards.
  View sliced(int axis, int64_t first, int64_t count, int64_t step = 1) const {
    if (axis < 0 || axis >= array_.rank) detail::refuse("there is no axis " + std::to_string(axis));
    const int64_t length = array_.shape[axis];
    if (count < 0 || (count > 0 && (first < 0 || first >= length)) ||
        (count > 1 && (step > (length - 1 - first) / (count - 1) || step < -first / (count - 1)))) {
      detail::refuse("the slice does not fit in a length of " + std::to_string(length));
    }
    View result = *this;
    result.array_.shape[axis] = count;
    if (count > 0) {
      result.array_.data = static_cast<char*>(array_.data) + first * array_.strides[axis];
    }
    if (count > 1) result.array_.strides[axis] *= step;
    return result;
  }

 private:
  template <class T>
  static constexpr tow_dtype code_of() {
    static_assert(dtype_of<T> != 0,
                  "Towline takes real, complex and 32- or 64-bit integer elements");
    return dtype_of<T>;
  }

  tow_array array_{};
  std::shared_ptr<const void> evaluated_;
};

// A container's elements as a matrix.
inline View matrix(const View& elements, int64_t rows, int64_t columns, Order order) {
  return elements.reshaped({rows, columns}, order);
}

}  // namespace v0
}  // namespace towline

#endif
