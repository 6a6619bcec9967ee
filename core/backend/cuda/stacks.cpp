#include "core/backend/cuda/stacks.hpp"

#include <algorithm>

#include "core/small/room.hpp"
#include "kernels/hopper/tensor_sides.hpp"
#include "kernels/stack_factors.hpp"
#include "kernels/stacks.hpp"

namespace towline::cuda {
namespace {

using kernels::Leaf;

static_assert(Queue::widest_in_stack <= kernels::widest_blocked);

// Each system's share of the workspace: a copy of [a | b | probe], its leaves' moves, and its
// extremes. Only a review needs the moves of more than one leaf.
struct Share {
  Share(Type type, int64_t order, int64_t sides)
      : leading(round_up(order, 32 / size_of(type))),
        matrix_bytes(leading * (order + sides + 1) * size_of(type)),
        move_words(2 * (is_double(type) ? Leaf::widest : round_up(order, Leaf::widest))) {}
  int64_t bytes() const {
    return matrix_bytes + (move_words + kernels::extreme_words) * int64_t{sizeof(int32_t)};
  }

  int64_t leading;
  int64_t matrix_bytes;
  int64_t move_words;
};

int64_t widest_in_one_kernel(int64_t sides) {
  return sides <= kernels::most_spread_sides ? kernels::widest_spread : kernels::widest_fused;
}

void solve_in_one_kernel(const kernels::Stream& stream, const Systems& systems,
                         uint32_t* wholes = nullptr) {
  const Matrix& a = systems.a.first;
  if (wholes == nullptr && a.rows <= kernels::widest_tiny(size_of(a.type)))
    return kernels::solve_tiny(stream, systems);
  const bool small = a.rows <= kernels::widest_fused;
  (small ? kernels::solve_fused : kernels::solve_spread)(stream, systems, wholes);
}

// Each matrix has had the leaf at its top left factored and spread.
void update_beyond_leaf(Products& products, const Stack& a, int64_t width) {
  const int64_t rows = a.first.rows - width;
  const int64_t columns = a.first.columns - width;
  products.multiply({.a = a.block(width, 0, rows, width),
                     .b = a.block(0, width, width, columns),
                     .c = a.block(width, width, rows, columns),
                     .alpha = -1,
                     .beta = 1});
}

void solve_blocked(const kernels::Stream& stream, Products& products, const Systems& systems,
                   const Share& share, std::byte* memory) {
  const int64_t n = systems.a.first.rows;
  const int64_t sides = systems.x.first.columns;
  const int64_t columns = n + sides + (systems.check ? 1 : 0);
  const bool reviewed = systems.is_reviewed();
  const int64_t count = systems.x.count;
  const Stack work{Matrix::column_major(memory, systems.a.first.type, n, columns, share.leading),
                   count, share.matrix_bytes};
  auto* const integers = reinterpret_cast<int32_t*>(memory + count * share.matrix_bytes);
  auto* const extremes = reinterpret_cast<uint32_t*>(integers + count * share.move_words);
  call("cuMemsetD8Async", api().cuMemsetD8Async, address_of(extremes), uint8_t{0},
       count * kernels::extreme_words * sizeof(uint32_t), stream.handle);

  kernels::gather_systems(stream, systems, work, extremes);
  int64_t left = 0;
  while (left < n && (n - left > widest_in_one_kernel(sides) || left % 32 != 0)) {
    const Stack rest = work.block(left, left, n - left, columns - left);
    const kernels::Moves moves =
        kernels::moves_of_leaf(integers, count, reviewed ? left / Leaf::widest : 0);
    const int64_t width = kernels::factor_leaves(stream, rest, moves);
    kernels::spread_leaves(stream, rest, 0, width, moves, systems.check);
    update_beyond_leaf(products, rest, width);
    left += width;
  }
  if (left < n) {
    const Stack x = work.block(left, n, n - left, sides);
    solve_in_one_kernel(stream, {work.block(left, left, n - left, n - left), x, x, systems.check},
                        extremes);
  }
  kernels::finish_systems(stream, systems, work, left, extremes);
  if (reviewed) kernels::review_systems(stream, systems, work, left, integers);
}

}  // namespace

int64_t stack_workspace(Type type, int64_t order, int64_t sides, int64_t count) {
  return order <= widest_in_one_kernel(sides)
             ? 0
             : std::min(count, kernels::most_blocked_systems) * Share(type, order, sides).bytes();
}

void solve_stack(const kernels::Stream& stream, Products& products, const Systems& systems,
                 Workspace workspace) {
  const Matrix& a = systems.a.first;
  const int64_t sides = systems.x.first.columns;
  if (a.rows <= widest_in_one_kernel(sides)) {
    solve_in_one_kernel(stream, systems);
    if (systems.is_reviewed()) kernels::review_systems(stream, systems);
    return;
  }
  const Share share(a.type, a.rows, sides);
  const int64_t most = std::min(workspace.bytes / share.bytes(), kernels::most_blocked_systems);
  if (most == 0) fail(TOW_ERROR_INTERNAL, "a stack's workspace is too small");
  for (int64_t begin = 0; begin < systems.x.count; begin += most) {
    solve_blocked(stream, products, systems.range(begin, std::min(begin + most, systems.x.count)),
                  share, workspace.data);
  }
}

void factor_stack(const kernels::Stream& stream, Products& products, Stack a, int32_t* pivots,
                  Scratch& scratch) {
  constexpr int64_t most = 1 << 13;  // bounds the memory that the queue keeps
  const kernels::Moves moves =
      kernels::moves_of_leaf(scratch.reserve<int32_t>(2 * most * Leaf::widest), most, 0);
  const int64_t n = a.first.rows;
  for (int64_t begin = 0; begin < a.count; begin += most) {
    const Stack part = a.range(begin, std::min(begin + most, a.count));
    for (int64_t left = 0; left < n;) {
      const Stack rest = part.block(left, left, n - left, n - left);
      const int64_t width =
          kernels::factor_later_leaves(stream, rest, moves, pivots + begin * n, left);
      kernels::spread_leaves(stream, part.block(left, 0, n - left, left + width), left, width,
                             moves);
      kernels::spread_leaves(stream, rest, 0, width, moves);
      update_beyond_leaf(products, rest, width);
      left += width;
    }
  }
}

void work_on_small(const Hardware& hardware, const kernels::Stream& stream, SmallTask task) {
  if (kernels::has_many_sides(task)) {
    // Up to that order, registers were as quick on an H200.
    hardware.is_hopper() && is_double(task.in[0].first.type) && task.rows() > 32
        ? kernels::substitute_on_tensor_cores(stream, task, hardware.shared_bytes)
        : kernels::substitute_many_sides(stream, task);
    if (!task.check || task.factors == SmallTask::Factors::triangle) return;
    task.in[1] = task.out[0] = {};  // which leaves the verdict on the factors
  }
  kernels::work_on_small(stream, task, to_int(small::bytes_for(task)), hardware.shared_bytes);
}

}  // namespace towline::cuda
