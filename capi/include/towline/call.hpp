// What every call shares: exceptions, options and reports. Part of <towline.hpp>.
#ifndef TOWLINE_CALL_HPP
#define TOWLINE_CALL_HPP

#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "../towline.h"
#include "view.hpp"

namespace towline {
inline namespace v0 {

// Any status but TOW_OK. what() is the library's message.
class Error : public std::runtime_error {
 public:
  Error(tow_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  tow_status status() const noexcept { return status_; }
  const char* status_name() const noexcept { return tow_status_name(status_); }

 private:
  tow_status status_;
};

// A wrong shape, type or value, a NaN or an infinity.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

// The matrix is singular or not positive definite, a result overflows, or an iteration fails.
class LinAlgError : public Error {
 public:
  using Error::Error;
};

// The device cannot be used, is full, or no longer holds the data.
class DeviceError : public Error {
 public:
  using Error::Error;
};

// A formula or a kernel is not valid.
class CompileError : public Error {
 public:
  using Error::Error;
};

// The outputs have been written, but may be inaccurate. Thrown unless Options::on_warning is set.
class AccuracyWarning : public Error {
 public:
  using Error::Error;
};

// Where an operation ran, how and why.
struct Report {
  tow_status status;
  std::string device;
  std::string method;
  std::string reason;
  double seconds;
  double rcond;  // NaN if there is no estimate
  int64_t refinement_steps;
  int64_t failed_pivot = 0;  // as LAPACK's info: counted from 1, or 0 if none
  // With a tolerance, the largest |b - a x| / |b| of any column. NaN if there is none.
  double residual = std::numeric_limits<double>::quiet_NaN();
};

enum class Precision : tow_precision {
  automatic = TOW_PRECISION_AUTO,
  full = TOW_PRECISION_FULL,
  mixed = TOW_PRECISION_MIXED
};

// With sampled, a compressed solve estimates its residual. Anything else is checked in full.
enum class Check : tow_check {
  full = TOW_CHECK_FULL,
  none = TOW_CHECK_NONE,
  sampled = TOW_CHECK_SAMPLED
};

// How an operator is factored. Compression needs a tolerance.
enum class Method : tow_method {
  automatic = TOW_METHOD_AUTO,
  dense = TOW_METHOD_DENSE,
  compressed = TOW_METHOD_COMPRESSED
};

// What the caller knows of a. With any but the first, no more than one triangle is read, or the
// diagonals that are named.
enum class Assume : tow_assumption {
  general = TOW_ASSUME_GENERAL,
  positive_definite = TOW_ASSUME_POSITIVE_DEFINITE,
  symmetric = TOW_ASSUME_SYMMETRIC,
  hermitian = TOW_ASSUME_HERMITIAN,
  // Only solve, inv and matrix_power take these.
  triangular = TOW_ASSUME_TRIANGULAR,
  diagonal = TOW_ASSUME_DIAGONAL,
  tridiagonal = TOW_ASSUME_TRIDIAGONAL
};

// The usual one is the upper in solving and factoring, and otherwise the lower.
enum class Triangle : tow_triangle {
  usual = TOW_TRIANGLE_DEFAULT,
  lower = TOW_TRIANGLE_LOWER,
  upper = TOW_TRIANGLE_UPPER
};

// Fields are only ever added at the end, so designated initializers keep working.
struct Options {
  std::string device{};           // empty: the context's
  tow_context context = nullptr;  // takes a Context; null: this thread's default
  Precision precision = Precision::automatic;
  Check check = Check::full;
  bool overwrite_a = false;
  void* stream = nullptr;  // the CUDA stream that produced the device arrays
  // Receives the fraction done. If it throws, the call is cancelled and that exception passed on.
  std::function<void(double)> progress{};
  std::function<void(const AccuracyWarning&)> on_warning{};
  // Receives each system's tow_status, as in View(codes).get(), and then none of them throws.
  std::optional<tow_array> status{};
  Assume assume_a = Assume::general;
  Triangle triangle = Triangle::usual;
  bool unit_diagonal = false;        // solve_triangular takes ones for the diagonal, unread
  bool keep_other_triangle = false;  // a Cholesky factor is written without its zeros
  int index_base = 0;                // of pivots, and of places in messages; LAPACK's is 1
  // For an operator or its factors: each column has |b - a x| / |b| at most this, or the call
  // warns.
  std::optional<double> tolerance{};
  Method method = Method::automatic;
};

namespace detail {

// Throws for an error, and passes any other status on.
inline tow_status check(tow_status status) {
  if (status >= 0) return status;
  switch (status) {
    case TOW_ERROR_ARGUMENT:
    case TOW_ERROR_SHAPE:
    case TOW_ERROR_TYPE:
    case TOW_ERROR_NOT_FINITE:
      throw ArgumentError(status, tow_last_error());
    case TOW_ERROR_SINGULAR:
    case TOW_ERROR_OVERFLOW:
    case TOW_ERROR_NOT_POSITIVE_DEFINITE:
    case TOW_ERROR_NO_CONVERGENCE:
      throw LinAlgError(status, tow_last_error());
    case TOW_ERROR_HANDLE:
    case TOW_ERROR_OUT_OF_MEMORY:
    case TOW_ERROR_DEVICE:
    case TOW_ERROR_DEVICE_LOST:
      throw DeviceError(status, tow_last_error());
    case TOW_ERROR_COMPILE:
      throw CompileError(status, tow_last_error());
    default:
      throw Error(status, tow_last_error());
  }
}

// Calls function(const tow_options*). No exception ever crosses the library.
template <class Function>
void call(const Options& options, const Function& function) {
  struct Relay {
    const Options& options;
    std::exception_ptr thrown;
  } relay{options, nullptr};
  tow_options raw = TOW_OPTIONS_INIT;
  raw.flags = options.overwrite_a ? uint32_t{TOW_OVERWRITE_A} : 0;
  if (options.unit_diagonal) raw.flags |= uint32_t{TOW_UNIT_DIAGONAL};
  if (options.keep_other_triangle) raw.flags |= uint32_t{TOW_KEEP_OTHER_TRIANGLE};
  raw.device = options.device.empty() ? nullptr : options.device.c_str();
  raw.stream = options.stream;
  raw.precision = static_cast<tow_precision>(options.precision);
  raw.check = static_cast<tow_check>(options.check);
  raw.status = options.status ? &*options.status : nullptr;
  raw.assume_a = static_cast<tow_assumption>(options.assume_a);
  raw.triangle = static_cast<tow_triangle>(options.triangle);
  raw.index_base = options.index_base;
  if (options.tolerance == 0.0) {  // C would take it for none
    throw ArgumentError(TOW_ERROR_ARGUMENT, "tolerance is 0, but must be above 0 and below 1");
  }
  raw.tolerance = options.tolerance.value_or(0);
  raw.method = static_cast<tow_method>(options.method);
  if (options.progress) {
    raw.progress_data = &relay;
    raw.progress = [](double fraction, void* data) noexcept -> int32_t {
      Relay& self = *static_cast<Relay*>(data);
      try {
        if (!self.thrown) self.options.progress(fraction);
      } catch (...) {
        self.thrown = std::current_exception();
      }
      return self.thrown ? 1 : 0;
    };
  }
  const tow_status status = function(&raw);
  if (relay.thrown) std::rethrow_exception(relay.thrown);
  if (check(status) == TOW_OK) return;
  if (!options.on_warning) throw AccuracyWarning(status, tow_last_error());
  options.on_warning(AccuracyWarning(status, tow_last_error()));
}

inline const tow_array* address_of(const View& view) { return &view.get(); }
inline const tow_array* address_of(const std::optional<View>& view) {
  return view ? &view->get() : nullptr;
}

// Calls an operation of the form function(context, arrays..., options).
template <class Function, class... Views>
void run(const Options& options, Function* function, const Views&... views) {
  call(options, [&](const tow_options* raw) {
    return function(options.context, address_of(views)..., raw);
  });
}

struct Release {
  void operator()(tow_context handle) const { tow_context_release(handle); }
  void operator()(tow_buffer handle) const { tow_free(handle); }
  void operator()(tow_factorization handle) const { tow_factorization_release(handle); }
  void operator()(tow_kernel handle) const { tow_kernel_release(handle); }
  void operator()(tow_operator handle) const { tow_operator_release(handle); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

// Calls function(Handle*, const tow_options*), and owns the handle even if a warning is thrown.
template <class Handle, class Function>
Owned<Handle> make(const Options& options, const Function& function) {
  Owned<Handle> owned;
  call(options, [&](const tow_options* raw) {
    Handle handle = nullptr;
    const tow_status status = function(&handle, raw);
    owned.reset(handle);
    return status;
  });
  return owned;
}

}  // namespace detail

// The report of this thread's latest operation. Before the first, its device is empty.
inline Report last_report() {
  tow_report raw = TOW_REPORT_INIT;
  detail::check(tow_last_report(&raw));
  return {raw.status, raw.device,           raw.method,       raw.reason,  raw.seconds,
          raw.rcond,  raw.refinement_steps, raw.failed_pivot, raw.residual};
}

}  // namespace v0
}  // namespace towline

#endif
