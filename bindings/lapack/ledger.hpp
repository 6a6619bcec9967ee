// What the calls have cost: by estimate, against the GPU's start, and as timed, for a profile.
#pragma once

#include <towline.h>

#include <array>
#include <chrono>
#include <string>

namespace towline::lapack {

// Adds to what the calls that a started GPU would have taken cost on the CPU, and gives the sum.
double forgo(double seconds);

// Routines that have been called by then are not recorded.
void start_recording();
bool is_recording();

// One call, from its start to its end. It is too small, unless it is told otherwise.
class Entry {
 public:
  Entry(tow_dtype type, const std::array<int64_t, 3>& dimensions, double volume);
  ~Entry();
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  void take(const char* device) { device_ = device; }
  void pass_on(const std::string& obstacle) { obstacle_ = obstacle; }

 private:
  bool recorded_ = is_recording();
  tow_dtype type_;
  std::array<int64_t, 3> dimensions_;
  double volume_;
  std::chrono::steady_clock::time_point start_;
  std::string device_;
  std::string obstacle_;
};

// A line for each device and obstacle. Tabs part those two, the number of calls, their seconds, and
// the type and dimensions of the largest.
std::string records();

// Of the recorded calls.
double seconds_on_this_thread();
int calls_in_progress();

}  // namespace towline::lapack
