#include "core/compressed/words.hpp"

namespace towline {
namespace {

// Each step can be undone, so a change to any one word changes the sum.
uint64_t checksum_of(const std::byte* data, int64_t bytes) {
  auto sum = static_cast<uint64_t>(bytes);
  for (int64_t first = 0; first < bytes; first += 8) {
    uint64_t word = 0;
    std::memcpy(&word, data + first, 8);
    sum = std::rotl(sum ^ word, 29) * 0x9E3779B97F4A7C15;
  }
  return sum;
}

}  // namespace

void fail_damaged(const char* cause) {
  fail(TOW_ERROR_ARGUMENT, "the stored factorization is damaged: ", cause,
       "; factor the matrix again");
}

std::byte* WordWriter::reserve(int64_t bytes) {
  const int64_t first = length_;
  length_ += round_up(bytes, 8);
  if (data_ == nullptr) return nullptr;
  std::fill(data_ + first + bytes, data_ + length_, std::byte{});
  return data_ + first;
}

int64_t WordWriter::finish() {
  integer(data_ != nullptr ? static_cast<int64_t>(checksum_of(data_, length_)) : 0);
  return length_;
}

WordReader::WordReader(std::span<const std::byte> all) {
  if (all.size() < 8 || all.size() % 8 != 0) fail_damaged("it is cut short");
  rest_ = all.first(all.size() - 8);
  const uint64_t sum = checksum_of(rest_.data(), std::ssize(rest_));
  if (std::memcmp(&sum, all.last(8).data(), 8) != 0) fail_damaged("its checksum does not match");
}

const std::byte* WordReader::skip(int64_t bytes) {
  if (round_up(bytes, 8) > std::ssize(rest_)) fail_damaged("it is cut short");
  const std::byte* const first = rest_.data();
  rest_ = rest_.subspan(round_up(bytes, 8));
  return first;
}

int64_t WordReader::integer(int64_t least, int64_t most) {
  int64_t value = 0;
  std::memcpy(&value, skip(8), 8);
  if (value < least || value > most) fail_damaged("a number is out of range");
  return value;
}

double WordReader::real() { return std::bit_cast<double>(integer(INT64_MIN, INT64_MAX)); }

}  // namespace towline
