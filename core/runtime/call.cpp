#include "core/runtime/call.hpp"

#include <algorithm>

namespace towline {

void Progress::report(double fraction) {
  if (!wanted()) return;
  reached_ = std::clamp(fraction, reached_, 0.99);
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

}  // namespace towline
