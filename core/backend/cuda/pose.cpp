#include "core/backend/cuda/pose.hpp"

#include <array>
#include <string_view>

#include "core/base/error.hpp"
#include "core/platform/process.hpp"

namespace towline::cuda {
namespace {

constexpr int64_t gib = int64_t{1} << 30;
constexpr std::array<Pose, 4> poses{{
    {"7.0", "Tesla V100-SXM2-16GB", 70, 80, 96 << 10, 2, 16 * gib},
    {"7.5", "NVIDIA GeForce GTX 1660 Ti", 75, 24, 64 << 10, 32, 6 * gib},
    {"8.6", "NVIDIA GeForce RTX 3080", 86, 68, 99 << 10, 64, 10 * gib},
    {"12.0", "NVIDIA GeForce RTX 5080", 120, 84, 99 << 10, 64, 16 * gib},
}};

const Pose* read_pose() {
  const char* const setting = platform::environment("TOWLINE_TEST_POSE");
  if (setting == nullptr) return nullptr;
  for (const Pose& each : poses) {
    if (std::string_view(setting) == each.setting) return &each;
  }
  fail(TOW_ERROR_ARGUMENT, "TOWLINE_TEST_POSE is \"", setting,
       "\", but it must be 7.0, 7.5, 8.6 or 12.0");
}

}  // namespace

const Pose* pose() {
  static const Pose* const chosen = read_pose();
  return chosen;
}

}  // namespace towline::cuda
