// What the Catch2 suites share.
#pragma once

#include <catch2/catch.hpp>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/handles.hpp"
#include "tests/support/host.hpp"

namespace test {

// Without a GPU this says that the test is skipped, or fails it where a GPU is required.
inline bool gpu_is_present() {
  if (tow_device_count() > 0) return true;
  const char* required = std::getenv("TOWLINE_TEST_REQUIRE_GPU");
  if (required != nullptr && std::string_view(required) == "1") {
    FAIL("no GPU:\n" << tow_system_info());
  }
  WARN("skipped: no GPU");
  return false;
}

// Each of these repeats the rest of the test case for every value. One call of each in a case.
inline tow_dtype each_type() { return GENERATE(from_range(kFloatingTypes)); }
inline Layout each_layout() { return GENERATE(from_range(kLayouts)); }
inline Layout each_order() { return GENERATE(Layout::columns, Layout::rows); }
inline uint32_t each_permission() { return GENERATE(as<uint32_t>(), 0, TOW_OVERWRITE_A); }
inline tow_precision each_precision() {
  return GENERATE(as<tow_precision>(), TOW_PRECISION_FULL, TOW_PRECISION_MIXED);
}

// Shows what a call gave and what it should have given.
struct Outcome {
  explicit operator bool() const { return as_expected; }
  friend std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
    return out << outcome.text;
  }
  bool as_expected;
  std::string text;
};

// CHECK(gives(call, status, {words of the message}))
inline Outcome gives(tow_status status, tow_status expected,
                     std::initializer_list<std::string_view> words = {}) {
  const std::string message = status == TOW_OK ? "" : tow_last_error();
  bool as_expected = status == expected && (status == TOW_OK || !message.empty());
  for (const std::string_view word : words) {
    as_expected = as_expected && message.find(word) != std::string::npos;
  }
  return {as_expected, std::string(tow_status_name(status)) + " \"" + message + '"'};
}

inline Outcome ok(tow_status status) { return gives(status, TOW_OK); }

}  // namespace test

#define TEST_ON_GPU_AS(body, name, tags)      \
  static void body(const char* device);       \
  TEST_CASE(name " (GPU)", "[gpu]" tags) {    \
    if (test::gpu_is_present()) body("cuda"); \
  }                                           \
  static void body([[maybe_unused]] const char* device)

#define TEST_ON_EACH_DEVICE_AS(body, name, tags)  \
  static void body(const char* device);           \
  TEST_CASE(name " (CPU)", tags) { body("cpu"); } \
  TEST_ON_GPU_AS(body, name, tags)

// Test cases whose body receives `device`. The tag [alone] keeps other programs off the GPU.
#define TEST_ON_GPU(name, tags) TEST_ON_GPU_AS(INTERNAL_CATCH_UNIQUE_NAME(body), name, tags)
#define TEST_ON_EACH_DEVICE(name, tags) \
  TEST_ON_EACH_DEVICE_AS(INTERNAL_CATCH_UNIQUE_NAME(body), name, tags)
