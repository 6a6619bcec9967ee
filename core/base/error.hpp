// The one exception type, and the text that goes into it.
#pragma once

#include <array>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "towline.h"

namespace towline {

class Error : public std::runtime_error {
 public:
  Error(tow_status status, const std::string& message, bool on_any_device = false)
      : std::runtime_error(message), status_(status), on_any_device_(on_any_device) {}
  tow_status status() const { return status_; }
  // Whether another device might have done the work.
  bool blames_the_device() const {
    return !on_any_device_ && (status_ == TOW_ERROR_DEVICE || status_ == TOW_ERROR_DEVICE_LOST ||
                               status_ == TOW_ERROR_OUT_OF_MEMORY);
  }

 private:
  tow_status status_;
  bool on_any_device_;
};

// Joins strings and numbers. Streams are avoided because they obey the host program's locale.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string result;
  const auto append = [&result]<class Part>(const Part& part) {
    if constexpr (std::is_floating_point_v<Part>) {
      std::array<char, 32> digits{};
      std::snprintf(digits.data(), digits.size(), "%.2g", static_cast<double>(part));
      result += digits.data();
    } else if constexpr (std::is_integral_v<Part>) {
      result += std::to_string(part);
    } else {
      result += part;
    }
  };
  (append(parts), ...);
  return result;
}

template <class... Parts>
[[noreturn]] void fail(tow_status status, const Parts&... parts) {
  throw Error(status, text(parts...));
}

// What `describe` says, or else its error.
template <class Describe>
std::string text_or_error(const Describe& describe) {
  try {
    return describe();
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace towline
