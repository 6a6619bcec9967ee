// One call into the library: what was asked, how far it is, and what came of it.
#pragma once

#include <algorithm>
#include <chrono>
#include <limits>
#include <memory>
#include <string>

#include "core/backend/queue.hpp"
#include "core/base/array.hpp"
#include "core/runtime/context.hpp"

namespace towline {

class Progress {
 public:
  Progress() = default;
  Progress(tow_progress callback, void* data) : callback_(callback), data_(data) {}

  bool wanted() const { return callback_ != nullptr; }

  // Tells the caller, unless it was told a moment ago, and fails if it cancels. Fractions never
  // fall, so 0 only gives the chance to cancel.
  void report(double fraction);
  void finish() const;

 private:
  tow_progress callback_ = nullptr;
  void* data_ = nullptr;
  double reached_ = 0;
  std::chrono::steady_clock::time_point next_;
};

struct Outcome {
  tow_status warning = TOW_OK;
  std::string message;
  const char* device = "";
  const char* method = "";
  std::string reason;
  double rcond = std::numeric_limits<double>::quiet_NaN();
  int64_t refinement_steps = 0;
  int64_t failed_pivot = 0;  // from 1

  // The first warning stands.
  void warn(tow_status status, std::string words) {
    if (warning != TOW_OK) return;
    warning = status;
    message = std::move(words);
  }
  void explain(const std::string& more) { reason += reason.empty() ? more : "; " + more; }
};

struct Call {
  std::shared_ptr<const Context> context;
  std::optional<DeviceRequest> device_option{};
  void* stream = nullptr;
  bool overwrite_a = false;
  bool unit_diagonal = false;
  bool keep_other_triangle = false;
  tow_assumption assume_a = TOW_ASSUME_GENERAL;
  tow_triangle triangle = TOW_TRIANGLE_DEFAULT;
  bool check = true;
  int index_base = 0;
  tow_precision precision = TOW_PRECISION_AUTO;
  Progress progress{};
  std::optional<Array> status{};
  int thread_share = 0;  // for a piece of a call; zero stands for all of the context's threads

  // Set once an input is being overwritten: the work can then not start again elsewhere.
  bool input_spent = false;
  Outcome outcome{};

  DeviceRequest device() const { return device_option ? *device_option : context->device(); }
  Half half(Half by_default) const {
    if (triangle == TOW_TRIANGLE_DEFAULT) return by_default;
    return triangle == TOW_TRIANGLE_LOWER ? Half::lower : Half::upper;
  }
  int threads() const { return thread_share > 0 ? thread_share : context->threads(); }
  // So many bytes of device memory for passing data, or fewer under a memory limit.
  int64_t room(int64_t wanted) const {
    const int64_t limit = context->account()->limit;
    return limit > 0 ? std::min(wanted, limit / 2) : wanted;
  }
};

}  // namespace towline
