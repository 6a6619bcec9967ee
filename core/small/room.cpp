#include "core/small/room.hpp"

#include "core/small/work.hpp"

namespace towline::small {

int64_t bytes_for(const SmallTask& task) {
  // The algorithms count in 32 bits.
  constexpr int64_t longest = 4096;
  const auto is_long = [](const Stack& a) {
    return std::max(a.first.rows, a.first.columns) > longest;
  };
  if (task.in[0].first.empty() || std::ranges::any_of(task.in, is_long)) return INT64_MAX;
  return with_algorithm(task, [&]<class Algorithm>(std::type_identity<Algorithm>) {
    Room<true> room;
    [[maybe_unused]] const Algorithm algorithm(task, room);
    return room.used();
  });
}

}  // namespace towline::small
