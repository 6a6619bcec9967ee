#include "core/base/array.hpp"

#include <algorithm>
#include <span>

namespace towline {
namespace {

struct Axis {
  int64_t stride;
  int64_t length;
};

// Whether steps along `axes`, which are sorted by stride, can come within `size` bytes of
// `distance`. `moved` says that an outer axis has already taken a step.
bool can_collide(std::span<const Axis> axes, int64_t distance, int64_t size, bool moved) {
  if (axes.empty()) return moved && std::abs(distance) < size;
  const Axis outer = axes.back();
  const auto inner = axes.first(axes.size() - 1);
  int64_t reach = size - 1;
  for (const Axis axis : inner) reach += axis.stride * (axis.length - 1);
  const int64_t lowest = std::max(moved ? 1 - outer.length : 0, (distance - reach) / outer.stride);
  const int64_t highest = std::min(outer.length - 1, (distance + reach) / outer.stride);
  for (int64_t step = lowest; step <= highest; ++step) {
    if (can_collide(inner, distance - step * outer.stride, size, moved || step != 0)) return true;
  }
  return false;
}

}  // namespace

void check_shape(const char* name, Type type, int rank, const int64_t* shape) {
  if (rank < 0 || rank > TOW_MAX_RANK) {
    fail(TOW_ERROR_SHAPE, name, " has rank ", rank, ", but ranks run from 0 to 8");
  }
  int64_t bytes = size_of(type);
  for (const int64_t length : std::span(shape, rank)) {
    if (length < 0) fail(TOW_ERROR_SHAPE, name, " has an axis of length ", length);
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(length, 1), &bytes)) {
      fail(TOW_ERROR_SHAPE, name, " is too large: its size does not fit in 64 bits");
    }
  }
}

Array Array::contiguous(void* data, Type type, int rank, const int64_t* shape, tow_order order) {
  check_shape("the array", type, rank, shape);
  Array result{.data = static_cast<std::byte*>(data), .type = type, .rank = rank};
  int64_t stride = size_of(type);
  for (int step = 0; step < rank; ++step) {
    const int axis = order == TOW_COLUMN_MAJOR ? step : rank - 1 - step;
    result.shape[axis] = shape[axis];
    result.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return result;
}

int64_t Array::count() const {
  int64_t result = 1;
  for (int axis = 0; axis < rank; ++axis) result *= shape[axis];
  return result;
}

Extent Array::extent() const {
  if (count() == 0) return {};
  Extent result{data, data + size_of(type)};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t reach = (shape[axis] - 1) * strides[axis];
    (reach < 0 ? result.begin : result.end) += reach;
  }
  return result;
}

bool Array::same_shape(const Array& other) const {
  return rank == other.rank && std::equal(shape.begin(), shape.begin() + rank, other.shape.begin());
}

bool Array::overlaps_itself() const {
  if (count() == 0) return false;
  std::array<Axis, TOW_MAX_RANK> axes{};
  size_t used = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 1) continue;
    if (strides[axis] == 0) return true;
    size_t place = used++;
    for (; place > 0 && axes[place - 1].stride > std::abs(strides[axis]); --place) {
      axes[place] = axes[place - 1];
    }
    axes[place] = {std::abs(strides[axis]), shape[axis]};
  }
  return can_collide(std::span(axes).first(used), 0, size_of(type), false);
}

std::string Array::describe_shape() const {
  if (rank == 0) return "a scalar";
  if (rank == 1) return text("a vector of ", shape[0]);
  std::string result = text(shape[0]);
  for (int axis = 1; axis < rank; ++axis) result += text(" x ", shape[axis]);
  return result;
}

Matrix Array::matrix() const {
  const int64_t rows = rank > 0 ? shape[0] : 1;
  const int64_t columns = rank > 1 ? shape[1] : 1;
  return {data,
          type,
          rows,
          columns,
          rows > 1 ? strides[0] : size_of(type),
          columns > 1 ? strides[1] : rows * size_of(type)};
}

}  // namespace towline
