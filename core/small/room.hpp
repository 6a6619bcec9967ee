// How much memory a small matrix's work takes.
#pragma once

#include "core/base/small_task.hpp"

namespace towline::small {

// A GPU may be lent far room, in its global memory, as the task's last input. The matrices of a QR
// or an SVD lie there if they fit nowhere nearer. Those of an eigenproblem of these orders wait
// there between its stages.
constexpr int narrowest_staged = 17;
constexpr int widest_staged = 96;
constexpr bool may_lie_far(const SmallTask& task) {
  if (task.work != SmallWork::eigen)
    return task.work == SmallWork::qr || task.work >= SmallWork::singular;
  return task.rows() >= narrowest_staged && task.rows() <= widest_staged;
}
constexpr auto& far_room(auto& task) { return task.in[3]; }
constexpr bool lies_far(const SmallTask& task) {
  return may_lie_far(task) && SmallTask::has(far_room(task));
}

// The nearest memory that one member's team needs, or INT64_MAX for a matrix that is empty or far
// from small.
int64_t bytes_for(const SmallTask& task);
// A member's far room, as a column without data.
Matrix far_room_for(const SmallTask& task);

}  // namespace towline::small
