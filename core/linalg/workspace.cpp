#include "core/linalg/workspace.hpp"

namespace towline {

bool depends_on_workspace(const Job& job, Type type) {
  return is_double(type) && job.device().traits().single_to_double_speed > 4;
}

Workspace workspace_for(Job& job, Type type, int64_t wanted) {
  constexpr int64_t least = 16 << 20;  // which holds the smallest tiles of a panel's update
  if (wanted > least && depends_on_workspace(job, type)) {
    const int64_t room = job.room(wanted);
    if (room < wanted) wanted = std::max(room / 4096 * 3072, least);
  }
  return job.spare(wanted);
}

int64_t room_for_products(const Job& job, const ProductSize& size, int64_t room) {
  if (!depends_on_workspace(job, size.type)) return 0;
  return std::min(job.device().product_workspace(size), room / 4);
}

}  // namespace towline
