// A stream of little-endian words of 8 bytes, which ends in their checksum.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "core/base/type.hpp"

namespace towline {

static_assert(std::endian::native == std::endian::little);

[[noreturn]] void fail_damaged(const char* cause);

// Counts the bytes, and if it has memory, which must be enough, writes them too.
class WordWriter {
 public:
  explicit WordWriter(std::byte* data) : data_(data) {}

  // Null if it only counts. Zeros fill up the last word.
  std::byte* reserve(int64_t bytes);
  void integer(int64_t value) { raw(&value, 8); }
  void real(double value) { raw(&value, 8); }
  // Its length, and then its elements.
  template <class Range>
  void list(const Range& values) {
    integer(std::ssize(values));
    raw(values.data(), std::ssize(values) * int64_t{sizeof(*values.data())});
  }
  // Gives the length.
  int64_t finish();

 private:
  void raw(const void* source, int64_t bytes) {
    std::byte* const place = reserve(bytes);
    if (place != nullptr && bytes > 0) std::memcpy(place, source, bytes);
  }

  std::byte* data_;
  int64_t length_ = 0;
};

// Fails on whatever is not as it should be.
class WordReader {
 public:
  explicit WordReader(std::span<const std::byte> all);

  const std::byte* skip(int64_t bytes);
  int64_t integer(int64_t least, int64_t most);
  // Of things that take a byte or more each.
  int64_t count() { return integer(0, std::ssize(rest_)); }
  double real();
  template <class Range>
  Range list() {
    const int64_t length = count();
    const int64_t bytes = length * int64_t{sizeof(typename Range::value_type)};
    const std::byte* const source = skip(bytes);
    Range values(length, typename Range::value_type{});
    if (length > 0) std::memcpy(values.data(), source, bytes);
    return values;
  }

 private:
  std::span<const std::byte> rest_;
};

}  // namespace towline
