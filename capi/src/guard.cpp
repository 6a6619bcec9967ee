// The guards, and each thread's last error and report.
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <new>

#include "capi/src/boundary.hpp"
#include "core/runtime/device_state.hpp"
#include "towline_addon.h"

namespace towline {
namespace {

// Plain data, so that it still works in a destructor that runs after the thread's own.
thread_local std::array<char, 2048> error_message{};
thread_local tow_report latest_report{};

tow_status remember(tow_status status, const char* name, const char* message) noexcept {
  const std::string_view words(message);
  // A device's complaint already starts with the device.
  const bool named = words.starts_with("cuda: ") || words.starts_with("cpu: ");
  const int used =
      named ? 0 : std::snprintf(error_message.data(), error_message.size(), "%.64s: ", name);
  write_text(words, error_message.data() + used, error_message.size() - used);
  return status;
}

template <class Body>
tow_status attempt(const char* name, const Body& body) noexcept {
  try {
    body();
    return TOW_OK;
  } catch (const Error& error) {
    return remember(error.status(), name, error.what());
  } catch (const std::bad_alloc&) {
    return remember(TOW_ERROR_OUT_OF_MEMORY, name, "the host is out of memory");
  } catch (const std::exception& error) {
    return remember(TOW_ERROR_INTERNAL, name, error.what());
  } catch (...) {
    return remember(TOW_ERROR_INTERNAL, name, "a callback threw an exception");
  }
}

void log(const char* name, const tow_report& report) {
  const char* const setting = platform::environment("TOWLINE_LOG");
  if (setting == nullptr || std::string_view(setting) == "0") return;
  std::array<char, 32> rcond{};
  if (!std::isnan(report.rcond))
    std::snprintf(rcond.data(), rcond.size(), ", rcond %.2g", report.rcond);
  std::fprintf(stderr, "towline: %s: %s, %s, %.2g s%s (%s)%s%s\n", name, report.device,
               report.method, report.seconds, rcond.data(), report.reason,
               report.status != TOW_OK ? ": " : "", report.status != TOW_OK ? last_error() : "");
}

tow_report report_of(const Outcome& outcome, tow_status status, double seconds) {
  tow_report report{sizeof report,
                    status,
                    seconds,
                    outcome.rcond,
                    outcome.refinement_steps,
                    "",
                    "",
                    "",
                    outcome.failed_pivot,
                    outcome.residual};
  write_text(outcome.device, report.device, sizeof report.device);
  const std::string_view lean = outcome.lean ? "lean " : "";
  write_text(outcome.method, report.method + lean.copy(report.method, lean.size()),
             sizeof report.method - lean.size());
  write_text(outcome.reason, report.reason, sizeof report.reason);
  return report;
}

class ProfilerRange : Immovable {
 public:
  explicit ProfilerRange(const char* name) : driver_(driver()) {
    std::array<char, 64> full{"tow_"};
    write_text(name, full.data() + 4, full.size() - 4);
    driver_.begin_range(full.data());
  }
  ~ProfilerRange() { driver_.end_range(); }

 private:
  Driver& driver_;
};

}  // namespace

const char* last_error() { return error_message.data(); }
const tow_report& last_report() { return latest_report; }

tow_status guarded(const char* name, FunctionRef<void()> body) noexcept {
  const platform::NeutralThread neutral;
  return attempt(name, body);
}

tow_status guarded_call(const char* name, Reported reported, const tow_options* options,
                        FunctionRef<void(Call&)> body) noexcept {
  const platform::NeutralThread neutral;
  const auto start = std::chrono::steady_clock::now();
  Call call;
  tow_report* wanted = nullptr;
  tow_status status = attempt(name, [&] {
    const ProfilerRange range(name);
    const tow_options known = read_sized(options, "options");
    if (known.report != nullptr) size_of_struct(known.report, "options.report");
    wanted = known.report;
    read_options(known, call);
    body(call);
    if (reported == Reported::yes) call.progress.finish();
  });
  if (status == TOW_OK && call.outcome.warning != TOW_OK) {
    status = remember(call.outcome.warning, name, call.outcome.message.c_str());
  }
  if (reported == Reported::yes) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    latest_report = report_of(call.outcome, status, elapsed.count());
    if (wanted != nullptr)
      attempt(name, [&] { write_sized(latest_report, wanted, "options.report"); });
    log(name, latest_report);
  }
  return status;
}

tow_status guarded_call(const char* name, tow_context context, const tow_options* options,
                        FunctionRef<void(Call&)> body, Reported reported) noexcept {
  return guarded_call(name, reported, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    body(call);
  });
}

}  // namespace towline

tow_status tow_addon_record(const char* name, const tow_report* report, const char* message,
                            const tow_options* options) {
  using namespace towline;
  tow_report known{};
  const tow_status refusal = guarded("addon_record", [&] {
    required(name, "name");
    required(message, "message");
    known = read_sized(&required(report, "report"), "report");
  });
  if (refusal != TOW_OK) return refusal;
  if (known.size < sizeof known) known.residual = NAN;
  known.size = sizeof known;
  known.device[sizeof known.device - 1] = known.method[sizeof known.method - 1] = '\0';
  known.reason[sizeof known.reason - 1] = '\0';
  latest_report = known;
  // Options that are not valid are the operation's to refuse, so its message comes last.
  guarded(name, [&] {
    tow_report* const wanted = read_sized(options, "options").report;
    if (wanted != nullptr) write_sized(known, wanted, "options.report");
  });
  if (known.status != TOW_OK) remember(known.status, name, message);
  const towline::platform::NeutralThread neutral;
  log(name, known);
  return known.status;
}
