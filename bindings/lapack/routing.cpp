#include "routing.hpp"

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

}  // namespace

std::string Routine::name() const {
  std::string name = family_.name;
  name[name.find('?')] = "sdcz"[type_ - TOW_FLOAT32];
  return name;
}

std::string Routine::heading(const Request& request) const {
  std::string text = "towline: " + name();
  for (size_t i = 0; i < request.dimensions.size() && family_.dimensions[i] != nullptr; ++i) {
    text += std::string(" ") + family_.dimensions[i] + "=" + std::to_string(request.dimensions[i]);
  }
  return text;
}

void Routine::route(int side, const Request& request, const std::function<void(void*)>& pass_on) {
  const std::optional<int> chosen = chosen_min_size();
  const Threshold from = chosen              ? Threshold{*chosen, 0}
                         : is_complex(type_) ? family_.complex
                                             : family_.real;
  void* own = own_.known();
  if (own == nullptr) own = own_.find((name() + (name().starts_with("cblas_") ? "" : "_")).c_str());
  if (own != nullptr) passed_on_below_.store(from.side, std::memory_order_release);

  // A library reports bad arguments in its own way, and may know letters that netlib's does not.
  const bool is_wanted = request.bad_argument == 0 && !request.is_query && !Declined::active &&
                         side >= from.side && request.volume >= std::pow(from.order, 3);
  if (!is_wanted) return own != nullptr ? pass_on(own) : run_without_library(request);

  const auto obstacle = offer(request);
  if (!obstacle) return;
  if (is_logging()) {
    std::fprintf(stderr, "%s: passed on to %s (%s)\n", heading(request).c_str(),
                 own != nullptr ? library_of(own).c_str() : "Towline's CPU back end",
                 obstacle->c_str());
  }
  if (own == nullptr) return run_without_library(request);
  const Declined declined;
  pass_on(own);
}

std::optional<std::string> Routine::offer(const Request& request) const {
  if (program_has_wide_integers()) return "its integers have 64 bits";
  tow_context_info context = TOW_CONTEXT_INFO_INIT;
  if (tow_context_describe(nullptr, &context) < 0) return tow_last_error();
  const char* device = nullptr;
  // Left to itself, auto would fall back on Towline's CPU back end and not on the program's
  // library.
  if (std::string_view(context.device) == "auto") {
    const bool has_gpu = tow_device_count() > 0;
    if (!has_gpu && !chosen_min_size()) return "there is no usable GPU; see towline-info";
    device = has_gpu ? "cuda" : "cpu";
  }
  return run(request, Attempt(device, context.threads, true));
}

std::optional<std::string> Routine::run(const Request& request, Attempt attempt) const {
  const auto start = std::chrono::steady_clock::now();
  try {
    const int info = request.take(attempt);
    if (request.info != nullptr) *request.info = info;
  } catch (const std::exception& failure) {
    attempt.undo();
    return failure.what();
  }
  if (is_logging()) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const char* const device = attempt.report().device;
    std::fprintf(stderr, "%s: taken, %s, %.2g s\n", heading(request).c_str(),
                 *device != '\0' ? device : "no work for a device", elapsed.count());
  }
  return std::nullopt;
}

void Routine::run_without_library(const Request& request) const {
  if (request.bad_argument != 0) {
    if (request.info != nullptr) *request.info = -request.bad_argument;
    return report_bad_argument(name().c_str(), request.bad_argument);
  }
  const auto failure = run(request, Attempt("cpu", 1, false));
  if (!failure) return;
  // LAPACK has no way to tell of this, and to return would give a wrong answer.
  std::fprintf(stderr, "%s: %s; the program has no other LAPACK or BLAS to pass the call on to\n",
               heading(request).c_str(), failure->c_str());
  std::abort();
}

}  // namespace towline::lapack
