// A matrix as LAPACK passes it.
#pragma once

#include <towline.h>

#include <complex>
#include <cstddef>
#include <utility>

namespace towline::lapack {

constexpr bool is_complex(tow_dtype type) {
  return type == TOW_COMPLEX64 || type == TOW_COMPLEX128;
}

constexpr int64_t size_of(tow_dtype type) {
  return type == TOW_FLOAT32 ? 4 : type == TOW_COMPLEX128 ? 16 : 8;
}

// Calls `body` with a value of the type.
template <class Body>
auto dispatch(tow_dtype type, const Body& body) {
  switch (type) {
    case TOW_FLOAT32:
      return body(float{});
    case TOW_FLOAT64:
      return body(double{});
    case TOW_COMPLEX64:
      return body(std::complex<float>{});
    default:
      return body(std::complex<double>{});
  }
}

struct Matrix {
  tow_dtype type;
  const void* data;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  // The part that is the routine's to read or write. The default stands for all of it.
  tow_triangle triangle = TOW_TRIANGLE_DEFAULT;

  bool empty() const { return rows == 0 || columns == 0; }

  std::byte* at(int64_t row, int64_t column) const {
    return static_cast<std::byte*>(const_cast<void*>(data)) +
           (row + column * leading) * size_of(type);
  }

  template <class T>
  T& element(int64_t row, int64_t column) const {
    return *reinterpret_cast<T*>(at(row, column));
  }

  // The first that is the routine's, and the one after the last.
  std::pair<int64_t, int64_t> rows_in_column(int64_t j) const {
    return {triangle == TOW_TRIANGLE_LOWER ? j : 0, triangle == TOW_TRIANGLE_UPPER ? j + 1 : rows};
  }

  Matrix corner(int64_t order) const { return {type, data, order, order, leading, triangle}; }

  tow_array view() const {
    return {.data = at(0, 0),
            .dtype = type,
            .rank = 2,
            .memory = TOW_MEMORY_HOST,
            .device = 0,
            .flags = 0,
            .shape = {rows, columns},
            .strides = {size_of(type), leading * size_of(type)}};
  }

  tow_array transposed_view() const {
    tow_array array = view();
    std::swap(array.shape[0], array.shape[1]);
    std::swap(array.strides[0], array.strides[1]);
    return array;
  }
};

// The program's integers, of either width.
class Integers {
 public:
  Integers() = default;
  Integers(const int32_t* data) : data_(data) {}
  Integers(const int64_t* data) : data_(data), type_(TOW_INT64) {}

  int64_t operator[](int64_t i) const {
    return type_ == TOW_INT64 ? static_cast<const int64_t*>(data_)[i]
                              : static_cast<const int32_t*>(data_)[i];
  }

  // Writes the first, if there is one.
  void set(int value) const {
    if (data_ == nullptr) return;
    if (type_ == TOW_INT64) {
      *static_cast<int64_t*>(const_cast<void*>(data_)) = value;
    } else {
      *static_cast<int32_t*>(const_cast<void*>(data_)) = value;
    }
  }

  tow_array view(int64_t length) const { return tow_vector(data_, type_, length); }

 private:
  const void* data_ = nullptr;
  tow_dtype type_ = TOW_INT32;
};

}  // namespace towline::lapack
