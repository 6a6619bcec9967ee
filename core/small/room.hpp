#pragma once

#include "core/base/small_task.hpp"

namespace towline::small {

// The memory that one member's team needs, or INT64_MAX for a matrix that is empty or far from
// small.
int64_t bytes_for(const SmallTask& task);

}  // namespace towline::small
