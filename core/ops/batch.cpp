#include "core/ops/batch.hpp"

#include <algorithm>

namespace towline::ops {

Matrix Stacked::first() const {
  Array last = array;
  last.rank = core;
  std::copy_n(array.shape.begin() + rank(), core, last.shape.begin());
  std::copy_n(array.strides.begin() + rank(), core, last.strides.begin());
  return last.matrix();
}

BatchShape BatchShape::broadcast(std::initializer_list<Stacked> operands) {
  BatchShape shape;
  for (const Stacked& each : operands) shape.rank = std::max(shape.rank, each.rank());
  shape.lengths.fill(1);
  for (const Stacked& each : operands) {
    for (int axis = 0; axis < each.rank(); ++axis) {
      int64_t& length = shape.lengths[shape.rank - each.rank() + axis];
      const int64_t own = each.array.shape[axis];
      if (length != 1 && own != 1 && own != length) {
        const Array& other = operands.begin()->array;
        fail(TOW_ERROR_SHAPE, each.array.name, " is ", each.array.describe_shape(), ", but ",
             other.name, " is ", other.describe_shape(), ": stacks of ", own, " and ", length,
             " do not broadcast");
      }
      if (own != 1) length = own;
    }
  }
  return shape;
}

int64_t BatchShape::count() const { return with({}).count(); }

Array BatchShape::with(std::initializer_list<int64_t> core) const {
  Array result{.rank = rank + static_cast<int>(core.size()), .shape = lengths};
  if (result.rank > TOW_MAX_RANK) fail(TOW_ERROR_SHAPE, "the result would have over 8 axes");
  std::ranges::copy(core, result.shape.begin() + rank);
  return result;
}

std::string BatchShape::describe(int64_t index, int base) const {
  std::string place;
  for (int axis = rank - 1; axis >= 0; index /= lengths[axis--]) {
    place = text(axis > 0 ? ", " : "", index % lengths[axis] + base, place);
  }
  return rank > 1 ? text("(", place, ")") : place;
}

Array PlacedStack::array() const {
  const Matrix& m = view.first;
  return {.data = m.data,
          .type = m.type,
          .rank = 3,
          .gpu = gpu,
          .shape = {view.count, m.rows, m.columns},
          .strides = {view.stride, m.row_stride, m.column_stride}};
}

Array PlacedStack::operator[](int64_t index) const {
  const Matrix m = view[index];
  return {.data = m.data,
          .type = m.type,
          .rank = 2,
          .gpu = gpu,
          .shape = {m.rows, m.columns},
          .strides = {m.row_stride, m.column_stride}};
}

Runs::Runs(const BatchShape& shape, Stacked a, Stacked b, Stacked x, int64_t worth_sharing) {
  int64_t index_step = 1;
  for (int axis = shape.rank - 1; axis >= 0; index_step *= shape.lengths[axis--]) {
    if (shape.lengths[axis] == 1) continue;
    const auto stride = [&](const Stacked& each) {
      const int own = axis - shape.rank + each.rank();
      return own >= 0 && each.array.shape[own] > 1 ? each.array.strides[own] : 0;
    };
    const Axis next{shape.lengths[axis], {stride(a), stride(b), stride(x), index_step}};
    const auto continues = [&](int64_t outer, int64_t inner) {
      return outer == inner * outer_.back().length;
    };
    if (!outer_.empty() && std::ranges::equal(next.strides, outer_.back().strides, continues)) {
      outer_.back().length *= next.length;
    } else {
      outer_.push_back(next);
    }
  }
  if (outer_.empty()) outer_.push_back({1, {}});
  const auto chosen = std::ranges::max_element(outer_, {}, [&](const Axis& axis) {
    return std::pair(axis.strides[0] == 0 && axis.length >= worth_sharing, axis.length);
  });
  const auto along = [&](const Stacked& each, int64_t stride) {
    return PlacedStack{{each.first(), chosen->length, stride}, each.array.gpu};
  };
  const auto& strides = chosen->strides;
  first_ = {along(a, strides[0]), along(b, strides[1]), along(x, strides[2]), 0, strides[3]};
  outer_.erase(chosen);
}

int64_t Runs::count() const {
  int64_t runs = 1;
  for (const Axis& axis : outer_) runs *= axis.length;
  return runs;
}

Run Runs::operator[](int64_t index) const {
  Run run = first_;
  for (const Axis& axis : outer_) {
    const int64_t steps = index % axis.length;
    index /= axis.length;
    run.a.view.first.data += steps * axis.strides[0];
    run.b.view.first.data += steps * axis.strides[1];
    run.x.view.first.data += steps * axis.strides[2];
    run.first_index += steps * axis.strides[3];
  }
  return run;
}

Run Runs::piece(int64_t most, int64_t index) const {
  const int64_t parts = divide_up(first_.count(), most);
  const int64_t begin = index % parts * most;
  return (*this)[index / parts].range(begin, std::min(begin + most, first_.count()));
}

}  // namespace towline::ops
