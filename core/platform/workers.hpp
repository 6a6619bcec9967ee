// The threads that all calls share. They start on first need, and afresh in a forked child.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>

#include "core/platform/process.hpp"

namespace towline::platform {

struct WorkerPool;

// Asks up to `helpers` workers to run `body` once each. Busy workers may never come, so the owner
// must be able to do all of the work itself.
class Team : Immovable {
 public:
  Team(int helpers, std::function<void()> body);
  ~Team() { dismiss(); }

  // Waits for the workers that came, and throws what the first of them threw.
  void join();

 private:
  friend WorkerPool;
  void dismiss();

  std::function<void()> body_;
  WorkerPool* pool_ = nullptr;
  int wanted_ = 0;
  int running_ = 0;
  std::exception_ptr failure_;
};

void run_in_parallel(int threads, int64_t count, const std::function<void(int64_t)>& body);

// Calls body(0) to body(count - 1) on at most `threads` threads, the calling one among them.
template <class Body>
void parallel_for(int threads, int64_t count, const Body& body) {
  if (threads > 1 && count > 1) return run_in_parallel(threads, count, std::cref(body));
  for (int64_t index = 0; index < count; ++index) body(index);
}

}  // namespace towline::platform
