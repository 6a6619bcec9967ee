#include "core/formula/sweep.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace towline::formula {
namespace {

// From 0, or out of range.
int axis_of(const Slot& slot, int rank, int index_base) {
  return slot.source < 0 ? rank + slot.source : slot.source - index_base;
}

// The axes from the fastest to the slowest. Where the strides say nothing, the last is the fastest.
std::vector<int> axes_by_speed(const Array& array) {
  std::vector<int> axes(array.rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  const auto says_nothing = [&](int axis) {
    return array.shape[axis] > 1 && array.strides[axis] == 0;
  };
  if (std::ranges::none_of(axes, says_nothing)) {
    std::ranges::sort(axes, {}, [&](int k) { return std::pair(std::abs(array.strides[k]), -k); });
  }
  return axes;
}

// A piece is all of the axes below `axis`, and at most `length` along it.
struct Cut {
  Cut(const Sweep& sweep, int64_t most) {
    for (; axis + 1 < sweep.rank && sweep.shape[axis] <= most; ++axis) most /= sweep.shape[axis];
    parts = divide_up(sweep.shape[axis], most);
    length = std::min(most, round_up(divide_up(sweep.shape[axis], parts), 64));
  }

  int axis = 0;
  int64_t parts = 0;
  int64_t length = 0;
};

// Strides from the longest, each with the most times that it can be taken.
using Strides = std::map<int64_t, int64_t, std::greater<>>;

// Whether the strides from `next` on, which reach as far as `reach`, can add up to a sum from `low`
// to `high`.
bool can_add_up(Strides::const_iterator next, Strides::const_iterator end, int64_t reach,
                int64_t low, int64_t high, int& tries) {
  if (high < 0 || low > reach) return false;
  if (next == end || --tries < 0) return true;
  const auto [stride, times] = *next++;
  reach -= stride * times;
  const int64_t most = std::min(times, high / stride);
  for (int64_t taken = low > reach ? divide_up(low - reach, stride) : 0; taken <= most; ++taken) {
    if (can_add_up(next, end, reach, low - taken * stride, high - taken * stride, tries))
      return true;
  }
  return false;
}

}  // namespace

bool Track::is_aligned(Type type) const {
  return std::accumulate(strides.begin(), strides.end(), start, std::bit_or()) % size_of(type) == 0;
}

Array broadcast(const Program& program, std::span<const Array* const> arrays) {
  Array whole;
  for (const Array* const array : arrays) {
    if (array != nullptr) whole.rank = std::max(whole.rank, array->rank);
  }
  std::fill_n(whole.shape.begin(), whole.rank, 1);
  std::array<const Array*, TOW_MAX_RANK> decided_by{};
  for (const Array* const array : arrays) {
    for (int own = 0; array != nullptr && own < array->rank; ++own) {
      const int axis = own + whole.rank - array->rank;
      if (array->shape[own] == 1 || array->shape[own] == whole.shape[axis]) continue;
      if (const Array* const other = decided_by[axis]) {
        fail(TOW_ERROR_SHAPE, array->name, " is ", array->describe_shape(), " and ", other->name,
             " is ", other->describe_shape(), ", which do not broadcast together");
      }
      whole.shape[axis] = array->shape[own];
      decided_by[axis] = array;
    }
  }
  check_shape("the broadcast shape", Type::complex128, whole.rank, whole.shape.data());
  for (size_t index = 0; index < arrays.size(); ++index) {
    const Slot& slot = program.slots[index];
    const Array* const array = arrays[index];
    if (slot.role == Slot::Role::write && array != nullptr && !array->same_shape(whole)) {
      fail(TOW_ERROR_SHAPE, array->name, " is ", array->describe_shape(),
           ", but the formula's arrays broadcast to ", whole.describe_shape());
    }
  }
  return whole;
}

void check_indices(const Program& program, const Array& whole, int index_base) {
  for (const Slot& slot : program.slots) {
    const int axis = axis_of(slot, whole.rank, index_base);
    if (slot.role == Slot::Role::index && (axis < 0 || axis >= whole.rank)) {
      fail(TOW_ERROR_SHAPE, "index(", slot.source, ") names no axis: the arrays that the formula ",
           "reads and writes broadcast to ", whole.describe_shape());
    }
  }
}

Sweep Sweep::over(const Program& program, std::span<const Array* const> arrays, const Array& shape,
                  int index_base) {
  const auto stride = [&](size_t slot, int axis) -> int64_t {
    const Array* const array = arrays[slot];
    if (array == nullptr)
      return axis == axis_of(program.slots[slot], shape.rank, index_base) ? 1 : 0;
    const int own = axis + array->rank - shape.rank;
    return own >= 0 && array->shape[own] > 1 ? array->strides[own] : 0;
  };
  Sweep sweep{.rank = 0, .tracks = std::vector<Track>(arrays.size())};
  // The last slot is always one that is written.
  for (const int axis : axes_by_speed(*arrays.back())) {
    if (shape.shape[axis] == 1) continue;
    const int last = sweep.rank - 1;
    bool continues = last >= 0;
    for (size_t slot = 0; continues && slot < arrays.size(); ++slot) {
      continues = stride(slot, axis) == sweep.tracks[slot].strides[last] * sweep.shape[last];
    }
    if (continues) {
      sweep.shape[last] *= shape.shape[axis];
      continue;
    }
    for (size_t slot = 0; slot < arrays.size(); ++slot) {
      sweep.tracks[slot].strides[sweep.rank] = stride(slot, axis);
    }
    sweep.shape[sweep.rank++] = shape.shape[axis];
  }
  sweep.rank = std::max(sweep.rank, 1);
  for (size_t slot = 0; slot < arrays.size(); ++slot) {
    sweep.tracks[slot].start =
        arrays[slot] != nullptr ? reinterpret_cast<intptr_t>(arrays[slot]->data) : index_base;
  }
  return sweep;
}

int64_t Sweep::count() const {
  return std::accumulate(shape.begin(), shape.begin() + rank, int64_t{1}, std::multiplies());
}

bool Sweep::is_dense(size_t slot, Type type) const {
  int64_t stride = size_of(type);
  for (int axis = 0; axis < rank; stride *= shape[axis++]) {
    if (shape[axis] > 1 && tracks[slot].strides[axis] != stride) return false;
  }
  return true;
}

int64_t Sweep::count_pieces(int64_t most) const {
  const Cut cut(*this, most);
  return std::accumulate(shape.begin() + cut.axis + 1, shape.begin() + rank,
                         divide_up(shape[cut.axis], cut.length), std::multiplies());
}

Sweep Sweep::piece(int64_t most, int64_t index) const {
  const Cut cut(*this, most);
  Sweep result = *this;
  for (int axis = cut.axis; axis < rank; ++axis) {
    const int64_t length = axis == cut.axis ? cut.length : 1;
    const int64_t parts = divide_up(shape[axis], length);
    const int64_t first = index % parts * length;
    index /= parts;
    result.shape[axis] = std::min(length, shape[axis] - first);
    for (Track& track : result.tracks) track.start += first * track.strides[axis];
  }
  return result;
}

Array contiguous_like(const Array& model, void* data) {
  Array result = model;
  result.data = static_cast<std::byte*>(data);
  int64_t stride = size_of(model.type);
  for (const int axis : axes_by_speed(model)) {
    result.strides[axis] = stride;
    stride *= std::max<int64_t>(model.shape[axis], 1);
  }
  return result;
}

bool same_view(const Array& a, const Array& b) {
  return a.data == b.data && a.type == b.type && a.same_shape(b) && a.strides == b.strides;
}

bool may_overlap(const Array& a, const Array& b) {
  if (!a.extent().overlaps(b.extent())) return false;
  // Walk up from a's lowest element and down from b's highest, until they meet.
  Strides strides;
  int64_t reach = 0;
  for (const Array* const array : {&a, &b}) {
    for (int axis = 0; axis < array->rank; ++axis) {
      const int64_t stride = std::abs(array->strides[axis]);
      if (stride != 0) strides[stride] += array->shape[axis] - 1;
      reach += stride * (array->shape[axis] - 1);
    }
  }
  const int64_t gap = b.extent().end - size_of(b.type) - a.extent().begin;
  int tries = 1 << 20;
  return can_add_up(strides.begin(), strides.end(), reach, gap - size_of(a.type) + 1,
                    gap + size_of(b.type) - 1, tries);
}

}  // namespace towline::formula
