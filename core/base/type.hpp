// Element types, and the one place that turns them into C++ types.
#pragma once

#include <bit>
#include <complex>
#include <cstdint>
#include <limits>

#include "core/base/error.hpp"

namespace towline {

enum class Type : int32_t {
  float32 = TOW_FLOAT32,
  float64 = TOW_FLOAT64,
  complex64 = TOW_COMPLEX64,
  complex128 = TOW_COMPLEX128,
  int32 = TOW_INT32,
  int64 = TOW_INT64,
};

constexpr bool is_complex(Type type) { return type == Type::complex64 || type == Type::complex128; }
constexpr bool is_double(Type type) { return type == Type::float64 || type == Type::complex128; }
constexpr bool is_floating(Type type) { return type != Type::int32 && type != Type::int64; }
constexpr Type single_of(Type type) { return is_complex(type) ? Type::complex64 : Type::float32; }
constexpr Type double_of(Type type) { return is_complex(type) ? Type::complex128 : Type::float64; }
constexpr Type real_of(Type type) { return is_double(type) ? Type::float64 : Type::float32; }
constexpr Type complex_of(Type type) {
  return is_double(type) ? Type::complex128 : Type::complex64;
}

constexpr int64_t size_of(Type type) {
  const int64_t part = is_double(type) || type == Type::int64 ? 8 : 4;
  return is_complex(type) ? 2 * part : part;
}

constexpr double epsilon_of(Type type) {
  return is_double(type) ? std::numeric_limits<double>::epsilon()
                         : std::numeric_limits<float>::epsilon();
}

constexpr double smallest_normal_of(Type type) {
  return is_double(type) ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
}

// The exponent within which an elimination has room for its growth, and for its last digits.
constexpr int moderate_exponent(Type type) { return is_double(type) ? 986 : 90; }
constexpr double most_moderate(Type type) { return is_double(type) ? 0x1p986 : 0x1p90; }
constexpr double least_moderate(Type type) { return is_double(type) ? 0x1p-986 : 0x1p-90; }
constexpr bool is_moderate(Type type, double size) {
  return size >= least_moderate(type) && size <= most_moderate(type);
}

// The most that rounding makes of a zero singular value, over the largest, where the longer side
// is `length`. Equal entries round alike, so their errors add up.
constexpr double rounding_level(Type type, int64_t length) {
  return epsilon_of(type) * (40 + static_cast<double>(length) / 2);
}

constexpr const char* name_of(Type type) {
  constexpr std::array names{"float32", "float64", "complex64", "complex128", "int32", "int64"};
  return names.at(static_cast<size_t>(type) - 1);
}

// Calls `body` with a zero of the floating type.
template <template <class> class Complex = std::complex, class Body>
decltype(auto) dispatch(Type type, Body&& body) {
  switch (type) {
    case Type::float32:
      return body(float{});
    case Type::float64:
      return body(double{});
    case Type::complex64:
      return body(Complex<float>{});
    case Type::complex128:
      return body(Complex<double>{});
    default:
      fail(TOW_ERROR_INTERNAL, name_of(type), " is not a floating type");
  }
}

// The same for any type.
template <class Body>
decltype(auto) dispatch_any(Type type, Body&& body) {
  if (is_floating(type)) return dispatch(type, body);
  return type == Type::int32 ? body(int32_t{}) : body(int64_t{});
}

// The same for code that exists in double precision alone.
template <template <class> class Complex = std::complex, class Body>
decltype(auto) dispatch_double(Type type, Body&& body) {
  return is_complex(type) ? body(Complex<double>{}) : body(double{});
}

constexpr int64_t divide_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
constexpr int64_t round_up(int64_t value, int64_t unit) { return divide_up(value, unit) * unit; }
constexpr int64_t power_of_two_within(int64_t value) {
  return value > 1 ? static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(value))) : 1;
}

// BLAS and the kernels count rows and columns in 32 bits.
inline int to_int(int64_t value) {
  if (value > std::numeric_limits<int>::max()) {
    fail(TOW_ERROR_UNSUPPORTED, "a dimension of ", value, " is above the limit of 2147483647");
  }
  return static_cast<int>(value);
}

}  // namespace towline
