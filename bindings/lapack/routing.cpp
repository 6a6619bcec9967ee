#include "routing.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "settings.hpp"

namespace towline::lapack {
namespace {

// While the program's library runs a call that Towline could not, its own calls of gemm and the
// others go straight back to it.
class Declined {
 public:
  Declined() { active = true; }
  ~Declined() { active = false; }
  Declined(const Declined&) = delete;
  Declined& operator=(const Declined&) = delete;

  static inline thread_local bool active = false;
};

bool is_logging() { return is_switched_on("TOWLINE_LOG"); }

// The log leaves out calls with a dimension under this, unless they are taken.
constexpr int least_logged_side = 256;

// What a GPU adds to a process, with its end: 0.5 s for an H100, and up to 1 s with cuBLAS.
constexpr double start_seconds = 1;

// Asking a driver starts it, which is most of a GPU's start. Without one, asking is quick.
bool may_have_gpu() {
  return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
         tow_device_count() > 0;
}

std::string too_early(double forgone) {
  std::array<char, 160> text{};
  std::snprintf(text.data(), text.size(),
                "starting a GPU costs about %g s, and the large calls so far only about %.2g s on "
                "the CPU",
                start_seconds, forgone);
  return text.data();
}

}  // namespace

std::string Routine::name() const {
  std::string name = family_.name;
  name[name.find('?')] = "sdcz"[type_ - TOW_FLOAT32];
  return name;
}

std::string Routine::symbol() const {
  const std::string plain = name();
  return names_.prefix + plain + (plain.starts_with("cblas_") ? "" : "_") + names_.suffix;
}

std::string Routine::heading(const Request& request) const {
  std::string text = "towline: " + name();
  for (size_t i = 0; i < request.dimensions.size() && family_.dimensions[i] != nullptr; ++i) {
    text += std::string(" ") + family_.dimensions[i] + "=" + std::to_string(request.dimensions[i]);
  }
  return text;
}

void Routine::route(int64_t side, const Request& request,
                    const std::function<void(void*)>& pass_on) {
  void* own = own_.known();
  if (own == nullptr) own = own_.find(symbol().c_str(), names_.called_by_towline);
  if (own != nullptr && names_.called_by_towline) {
    passed_on_below_.store(std::numeric_limits<int64_t>::max(), std::memory_order_release);
    return pass_on(own);
  }

  const std::optional<int> chosen = chosen_min_size();
  const Threshold from = chosen              ? Threshold{*chosen, 0}
                         : is_complex(type_) ? family_.complex
                                             : family_.real;
  const int least = is_logging() ? std::min(from.side, least_logged_side) : from.side;
  if (own != nullptr && !is_recording()) passed_on_below_.store(least, std::memory_order_release);
  Entry entry(type_, request.dimensions, request.volume);

  // A library reports bad arguments in its own way, and may know letters that netlib's does not.
  if (request.bad_argument != 0 || request.is_query || Declined::active || side < least) {
    return own != nullptr ? pass_on(own) : run_without_library(request, entry);
  }

  const bool is_large = side >= from.side && request.volume >= std::pow(from.order, 3);
  const auto obstacle = is_large ? offer(request, entry)
                        : chosen ? "a dimension is under TOWLINE_LAPACK_MIN_SIZE"
                                 : "it is too small to gain from a GPU";
  if (!obstacle) return;
  if (is_large) entry.pass_on(*obstacle);
  if (is_logging()) {
    std::fprintf(stderr, "%s: passed on to %s (%s)\n", heading(request).c_str(),
                 own != nullptr ? library_of(own).c_str() : "Towline's CPU back end",
                 obstacle->c_str());
  }
  if (own == nullptr) return run_without_library(request, entry);
  const Declined declined;
  pass_on(own);
}

std::optional<std::string> Routine::offer(const Request& request, Entry& entry) const {
  const bool has_usual_name = *names_.prefix == '\0' && *names_.suffix == '\0';
  if (has_usual_name && program_has_wide_integers()) return "its integers have 64 bits";
  tow_context_info context = TOW_CONTEXT_INFO_INIT;
  if (tow_context_describe(nullptr, &context) < 0) return tow_last_error();
  if (std::string_view(context.device) != "auto") {
    return run(request, Attempt(nullptr, context.threads, true),
               std::string("the device is set to ") + context.device, entry);
  }

  const char* const no_gpu = "there is no usable GPU; see towline-info";
  std::string reason = "TOWLINE_LAPACK_MIN_SIZE takes this size";
  if (!chosen_min_size() && starts_early()) {
    reason = "the call is large, and the GPU was started early";
  } else if (!chosen_min_size()) {
    const double seconds = seconds_on_cpu(request, context.threads);
    const double forgone = forgo(seconds);
    if (forgone < start_seconds)
      return !is_logging() || may_have_gpu() ? too_early(forgone) : no_gpu;
    reason = "the large calls so far repay the GPU's start";
  }
  // Left to itself, auto would fall back on Towline's CPU back end and not on the program's
  // library.
  const bool has_gpu = tow_device_count() > 0;
  if (!has_gpu && !chosen_min_size()) return no_gpu;
  return run(request, Attempt(has_gpu ? "cuda" : "cpu", context.threads, true),
             has_gpu ? "the drop-in asked for cuda: " + reason : reason + ", and there is no GPU",
             entry);
}

double Routine::seconds_on_cpu(const Request& request, int threads) const {
  const bool is_single = type_ == TOW_FLOAT32 || type_ == TOW_COMPLEX64;
  const double operations = family_.operations * request.volume * (is_complex(type_) ? 4 : 1);
  return operations / (operations_per_second(own_.known(), threads) * (is_single ? 2 : 1));
}

std::optional<std::string> Routine::run(const Request& request, Attempt attempt,
                                        const std::string& reason, Entry& entry) const {
  const auto start = std::chrono::steady_clock::now();
  try {
    request.info.set(request.take(attempt));
  } catch (const std::exception& failure) {
    attempt.undo();
    return failure.what();
  }
  entry.take(attempt.report().device);
  if (is_logging()) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const char* const device = attempt.report().device;
    std::fprintf(stderr, "%s: taken, %s, %.2g s (%s)\n", heading(request).c_str(),
                 *device != '\0' ? device : "no work for a device", elapsed.count(),
                 reason.c_str());
  }
  return std::nullopt;
}

void Routine::run_without_library(const Request& request, Entry& entry) const {
  if (request.bad_argument != 0) {
    request.info.set(-request.bad_argument);
    return report_bad_argument(name().c_str(), request.bad_argument);
  }
  const auto failure =
      run(request, Attempt("cpu", 1, false), "the program has no other library", entry);
  if (!failure) return;
  // LAPACK has no way to tell of this, and to return would give a wrong answer.
  std::fprintf(stderr, "%s: %s; the program has no other LAPACK or BLAS to pass the call on to\n",
               heading(request).c_str(), failure->c_str());
  std::abort();
}

}  // namespace towline::lapack
