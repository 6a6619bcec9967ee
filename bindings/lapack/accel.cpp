// What towline.accel calls. It is installed with this library, and nothing else may rely on these.
#include <limits>

#include "ledger.hpp"
#include "rebinding.hpp"
#include "settings.hpp"

namespace towline::lapack {
extern "C" {

void towline_accel_rebind(const char* path) noexcept { rebind(path); }

void towline_accel_undo_rebinding() noexcept { undo_rebinding(); }

double towline_accel_forgo(double seconds) noexcept {
  return starts_early() ? std::numeric_limits<double>::infinity() : forgo(seconds);
}

void towline_accel_start_recording() noexcept { start_recording(); }

// The text lasts until this thread asks again.
const char* towline_accel_records() noexcept {
  thread_local std::string text;
  text = records();
  return text.c_str();
}

double towline_accel_seconds_on_this_thread() noexcept { return seconds_on_this_thread(); }

int towline_accel_calls_in_progress() noexcept { return calls_in_progress(); }
}
}  // namespace towline::lapack
