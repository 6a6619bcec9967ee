// Cards that the tests make a Hopper GPU pass for, by naming a capability in TOWLINE_TEST_POSE.
#pragma once

#include <cstdint>

namespace towline::cuda {

struct Pose {
  const char* setting;
  const char* name;
  int capability;  // 86 for 8.6
  int multiprocessors;
  int shared_bytes;  // the most that a block may have
  int single_to_double_speed;
  int64_t memory;
};

// Null unless the process poses. Fails if the setting names no card.
const Pose* pose();

}  // namespace towline::cuda
