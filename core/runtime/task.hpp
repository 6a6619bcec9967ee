// A call's work, or a piece of it: where it may run, how far it is, and what came of it.
#pragma once

#include <algorithm>
#include <chrono>

#include "core/runtime/context.hpp"
#include "core/runtime/device_state.hpp"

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

  // While it lasts, reports are fractions of this part of the work.
  class Stage : Immovable {
   public:
    Stage(Progress& progress, double from, double to)
        : progress_(progress), outer_(progress.part_) {
      progress.part_ = {outer_.at(from), outer_.at(to)};
    }
    ~Stage() { progress_.part_ = outer_; }

   private:
    friend Progress;
    struct Part {
      double from;
      double to;
      double at(double fraction) const { return from + (to - from) * fraction; }
    };

    Progress& progress_;
    Part outer_;
  };

 private:
  Stage::Part part_{0, 1};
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
  bool lean = false;  // whether the method went without a workspace that it would have liked
  std::string reason;
  double rcond = std::numeric_limits<double>::quiet_NaN();
  double residual = std::numeric_limits<double>::quiet_NaN();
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

struct Task {
  std::shared_ptr<const Context> context;
  std::optional<DeviceRequest> device_option{};
  int index_base = 0;  // from which messages count
  Progress progress{};
  int thread_share = 0;  // for a piece; zero stands for all of the context's threads
  // Inputs that the work may write over. Once it has, it cannot start again in another way.
  std::vector<Extent> exposed_inputs{};
  int64_t writes_to_inputs = 0;
  Outcome outcome{};

  DeviceRequest device() const { return device_option ? *device_option : context->device(); }
  // The GPU that it asks for or its rank is given, but `resident` wherever that is allowed.
  DeviceState& gpu(int resident = on_host) const;
  int threads() const { return thread_share > 0 ? thread_share : context->threads(); }
  int64_t memory_limit() const { return context->account()->limit; }
  // So many bytes of device memory for passing data, or fewer under a memory limit.
  int64_t room(int64_t wanted) const {
    return memory_limit() > 0 ? std::min(wanted, memory_limit() / 2) : wanted;
  }
  bool exposes(Extent extent) const {
    return std::ranges::any_of(exposed_inputs, [&](Extent each) { return each.overlaps(extent); });
  }
};

}  // namespace towline
