// Workers that stay awake, for work whose steps are too short to wake them for each.
#pragma once

#include <atomic>

#include "core/base/function_ref.hpp"
#include "core/platform/workers.hpp"

namespace towline::platform {

class Crew : Immovable {
 public:
  // The thread that makes it is one of them, and the only one that may call `run`.
  explicit Crew(int threads);
  ~Crew() { dismissed_ = true; }

  int threads() const { return threads_; }
  // As parallel_for.
  void run(int64_t count, FunctionRef<void(int64_t)> body);

 private:
  // False if there was none left.
  bool do_one();

  int threads_;
  // The tasks of all the steps are numbered in one series. The present step's start at `first_`.
  const FunctionRef<void(int64_t)>* body_ = nullptr;
  int64_t first_ = 0;
  std::atomic<int64_t> offered_{0};
  std::atomic<int64_t> taken_{0};
  std::atomic<int64_t> finished_{0};
  std::atomic<bool> dismissed_{false};
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;
  Team team_;
};

}  // namespace towline::platform
