// A caller's array, checked and located.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "core/base/matrix.hpp"

namespace towline {

constexpr int on_host = -1;

struct Array {
  const char* name = "";
  std::byte* data = nullptr;
  Type type = Type::float64;
  int rank = 0;
  int gpu = on_host;
  bool read_only = false;
  std::array<int64_t, TOW_MAX_RANK> shape{};
  std::array<int64_t, TOW_MAX_RANK> strides{};

  // Fails where the array's size in bytes would overflow.
  static Array contiguous(void* data, Type type, int rank, const int64_t* shape, tow_order order);

  int64_t count() const;
  Extent extent() const;
  bool same_shape(const Array& other) const;
  bool overlaps_itself() const;
  std::string describe_shape() const;

  // For ranks up to 2. A vector is one column.
  Matrix matrix() const;
};

// Fails on a rank, a length or a size in bytes that is out of range.
void check_shape(const char* name, Type type, int rank, const int64_t* shape);

}  // namespace towline
