// Errors, and the text that goes into them.
#pragma once

#include <array>
#include <cstdio>
#include <string>
#include <type_traits>

#include "towline.h"

namespace towline::mpi {

// Plain bytes, so that it can be sent, and made when memory has run out.
struct Finding {
  tow_status status = TOW_OK;
  std::array<char, 1536> message{};

  Finding() = default;
  Finding(tow_status code, const char* words) : status(code) {
    std::snprintf(message.data(), message.size(), "%s", words);
  }
};

// Thrown on some ranks, and not yet known to the others.
struct Failure : Finding {
  using Finding::Finding;
};

// Thrown on every rank at the same point.
struct SharedFailure : Finding {
  using Finding::Finding;
};

// Sizes in messages.
struct Bytes {
  double count;
};

inline std::string word_for(Bytes bytes) {
  const bool large = bytes.count >= 0x1p30;
  std::array<char, 48> words{};
  std::snprintf(words.data(), words.size(), "%.1f %s", bytes.count / (large ? 0x1p30 : 0x1p20),
                large ? "GiB" : "MiB");
  return words.data();
}

template <class Part>
std::string word_for(const Part& part) {
  if constexpr (std::is_floating_point_v<Part>) {
    std::array<char, 32> digits{};
    std::snprintf(digits.data(), digits.size(), "%.2g", static_cast<double>(part));
    return digits.data();
  } else if constexpr (std::is_integral_v<Part>) {
    return std::to_string(part);
  } else {
    return std::string(part);
  }
}

template <class... Parts>
std::string text(const Parts&... parts) {
  return (word_for(parts) + ...);
}

template <class Kind = Failure, class... Parts>
[[noreturn]] void fail(tow_status status, const Parts&... parts) {
  throw Kind(status, text(parts...).c_str());
}

// The message of libtowline's latest error, less the name of the call.
inline std::string latest_complaint() {
  const std::string message = tow_last_error();
  const size_t colon = message.find(": ");
  return colon == std::string::npos || message.starts_with("cuda: ") ? message
                                                                     : message.substr(colon + 2);
}

}  // namespace towline::mpi
