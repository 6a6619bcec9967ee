#include "core/ops/copy.hpp"

#include <algorithm>
#include <vector>

#include "core/ops/system.hpp"
#include "core/runtime/choice.hpp"

namespace towline::ops {
namespace {

struct Axis {
  int64_t length;
  int64_t from;
  int64_t to;
};

// The fewest axes that describe the copy, at least two, with the two longest first.
std::vector<Axis> merged_axes(const Array& source, const Array& destination) {
  std::vector<Axis> all;
  for (int axis = 0; axis < source.rank; ++axis) {
    if (source.shape[axis] > 1) {
      all.push_back({source.shape[axis], source.strides[axis], destination.strides[axis]});
    }
  }
  std::ranges::sort(all, {}, [](const Axis& axis) { return std::abs(axis.to); });
  std::vector<Axis> axes;
  for (const Axis& axis : all) {
    if (!axes.empty() && axis.from == axes.back().from * axes.back().length &&
        axis.to == axes.back().to * axes.back().length) {
      axes.back().length *= axis.length;
    } else {
      axes.push_back(axis);
    }
  }
  std::ranges::sort(axes, std::greater{}, &Axis::length);
  const int64_t size = size_of(source.type);
  if (axes.empty()) axes.push_back({1, size, size});
  // The stride of a lone column is never followed, but a back end may pass it on as a pitch.
  if (axes.size() == 1) axes.push_back({1, axes[0].length * size, axes[0].length * size});
  return axes;
}

}  // namespace

bool copy_apart(Job& job, const Array& source, const Array& destination) {
  const std::vector<Axis> axes = merged_axes(source, destination);
  const int64_t matrices = source.count() / (axes[0].length * axes[1].length);
  bool staged = false;
  for (int64_t index = 0; index < matrices; ++index) {
    Matrix from{source.data,    source.type,  axes[0].length,
                axes[1].length, axes[0].from, axes[1].from};
    Matrix to{destination.data, source.type, from.rows, from.columns, axes[0].to, axes[1].to};
    int64_t rest = index;
    for (size_t axis = 2; axis < axes.size(); rest /= axes[axis++].length) {
      from.data += rest % axes[axis].length * axes[axis].from;
      to.data += rest % axes[axis].length * axes[axis].to;
    }
    staged = transfer(job, {from, source.gpu}, {to, destination.gpu}) || staged;
  }
  return staged;
}

void copy(Call& call, const Array& source, const Array& destination) {
  if (source.type != destination.type) {
    fail(TOW_ERROR_TYPE, "destination is ", name_of(destination.type), ", but source is ",
         name_of(source.type));
  }
  if (!source.same_shape(destination)) {
    fail(TOW_ERROR_SHAPE, "destination is ", destination.describe_shape(), ", but source is ",
         source.describe_shape());
  }
  check_output(destination);
  const int gpu = destination.gpu != on_host ? destination.gpu : source.gpu;
  call.outcome.method = "copy";
  call.outcome.reason = "the arrays are there";
  run_on(gpu == on_host ? Station::cpu() : Station::gpu(gpu), call, {&source, &destination},
         [&](Job& job) {
           if (source.count() == 0) return;
           if (!source.extent().overlaps(destination.extent())) {
             if (copy_apart(job, source, destination)) call.outcome.method = "staged copy";
             return;
           }
           const Block block = job.allocate(source.count() * size_of(source.type));
           const bool by_rows =
               source.rank > 1 && std::abs(source.strides[0]) > std::abs(source.strides[1]);
           Array between =
               Array::contiguous(block.get(), source.type, source.rank, source.shape.data(),
                                 by_rows ? TOW_ROW_MAJOR : TOW_COLUMN_MAJOR);
           between.gpu = gpu;
           copy_apart(job, source, between);
           copy_apart(job, between, destination);
         });
}

}  // namespace towline::ops
