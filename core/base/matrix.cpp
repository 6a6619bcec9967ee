#include "core/base/matrix.hpp"

#include <algorithm>
#include <cstring>

namespace towline {
namespace {

// In tiles, so that a transposing copy uses the whole of each cache line on both sides.
template <size_t Size>
void copy_elements(const Matrix source, const Matrix destination) {
  constexpr int64_t tile = 16;
  for (int64_t left = 0; left < source.columns; left += tile) {
    const int64_t right = std::min(left + tile, source.columns);
    for (int64_t top = 0; top < source.rows; top += tile) {
      const int64_t bottom = std::min(top + tile, source.rows);
      for (int64_t j = left; j < right; ++j) {
        for (int64_t i = top; i < bottom; ++i) {
          std::memcpy(destination.at(i, j), source.at(i, j), Size);
        }
      }
    }
  }
}

}  // namespace

Extent Matrix::extent() const {
  if (empty()) return {};
  Extent result{data, data + size_of(type)};
  for (const int64_t reach : {(rows - 1) * row_stride, (columns - 1) * column_stride}) {
    (reach < 0 ? result.begin : result.end) += reach;
  }
  return result;
}

void copy_on_host(Matrix source, Matrix destination) {
  if (source.empty()) return;
  if (!destination.runs_down_columns()) {
    source = source.transposed();
    destination = destination.transposed();
  }
  const int64_t size = size_of(source.type);
  if (source.row_stride == size && destination.row_stride == size) {
    for (int64_t j = 0; j < source.columns; ++j) {
      std::memcpy(destination.at(0, j), source.at(0, j), source.rows * size);
    }
  } else if (size == 4) {
    copy_elements<4>(source, destination);
  } else if (size == 8) {
    copy_elements<8>(source, destination);
  } else {
    copy_elements<16>(source, destination);
  }
}

}  // namespace towline
