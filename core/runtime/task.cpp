#include "core/runtime/task.hpp"

namespace towline {

void Progress::report(double fraction) {
  if (!wanted()) return;
  reached_ = std::clamp(part_.at(fraction), reached_, 0.99);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return;
  next_ = now + std::chrono::milliseconds(20);
  if (callback_(reached_, data_) != 0) {
    fail(TOW_ERROR_CANCELLED, "cancelled by the progress callback");
  }
}

void Progress::finish() const {
  if (wanted()) callback_(1, data_);
}

DeviceState& Task::gpu(int resident) const {
  const std::vector<int> allowed = device().gpus;
  if (allowed.empty()) {
    return DeviceState::on(resident != on_host ? resident : gpu_for_this_rank(driver().count()));
  }
  for (const int each : allowed) {
    if (each >= driver().count()) driver().open(each);  // which explains that there is none
  }
  return DeviceState::on(std::ranges::count(allowed, resident) > 0 ? resident : allowed.front());
}

}  // namespace towline
