#include "core/small/room.hpp"

#include <span>

#include "core/small/work.hpp"

namespace towline::small {
namespace {

template <class Counter>
Counter counted(const SmallTask& task) {
  return with_algorithm(task, [&]<class Algorithm>(std::type_identity<Algorithm>) {
    Counter room{};
    [[maybe_unused]] const Algorithm algorithm(task, room);
    return room;
  });
}

}  // namespace

int64_t bytes_for(const SmallTask& task) {
  // The algorithms count in 32 bits.
  constexpr int64_t longest = 4096;
  const auto is_long = [](const Stack& a) {
    return std::max(a.first.rows, a.first.columns) > longest;
  };
  if (task.in[0].first.empty() || std::ranges::any_of(std::span(task.in).first(3), is_long))
    return INT64_MAX;
  return lies_far(task) && task.work != SmallWork::eigen
             ? counted<SplitRoom<true>>(task).lines.used()
             : counted<Room<true>>(task).used();
}

Matrix far_room_for(const SmallTask& task) {
  const Type type = task.in[0].first.type;
  Room<true> room;
  if (task.work == SmallWork::eigen) {
    dispatch(type, [&]<class T>(T) { [[maybe_unused]] const EigenRecord<T> record(task, room); });
  } else {
    room = counted<SplitRoom<true>>(task).tiles;
  }
  return Matrix::column_major(nullptr, type, round_up(room.used(), 256) / size_of(type), 1);
}

}  // namespace towline::small
