#include "core/ops/stand_in.hpp"

#include <algorithm>

#include "core/ops/copy.hpp"

namespace towline::ops {

const Array& StandIns::make(const Array& array, bool read, bool written) {
  Array copy =
      formula::contiguous_like(array, job_.allocate(array.count() * size_of(array.type)).get());
  copy.gpu = job_.gpu();
  if (read) copy_apart(job_, array, copy);
  return pairs_.emplace_back(Pair{array, copy, written}).copy;
}

const Array& StandIns::make_compact(const Array& array) {
  Array distinct = array;
  for (int axis = 0; axis < array.rank; ++axis) {
    if (array.strides[axis] == 0) distinct.shape[axis] = 1;
  }
  make(distinct, true, false);
  Array& copy = pairs_.back().copy;
  copy.shape = array.shape;
  for (int axis = 0; axis < array.rank; ++axis) {
    if (array.strides[axis] == 0) copy.strides[axis] = 0;
  }
  return copy;
}

void StandIns::deliver() {
  for (const Pair& pair : pairs_) {
    if (pair.written) copy_apart(job_, pair.copy, pair.original);
  }
}

Residents::Residents(std::span<const Array* const> arrays) {
  for (const Array* const array : arrays) {
    if (array == nullptr || array->gpu == on_host || array->gpu == first.gpu) continue;
    if (first.gpu == on_host) {
      first = *array;
    } else if (std::ranges::count(other_gpus, array->gpu) == 0) {
      other_gpus.push_back(array->gpu);
    }
  }
}

void Residents::wait_for_others(const Call& call) const {
  for (const int gpu : other_gpus) {
    Device& device = driver().open(gpu);
    const Binding binding(device);
    device.wait_for(call.stream);
  }
}

}  // namespace towline::ops
