#include "tests/support/host.hpp"

#include <atomic>
#include <thread>
#include <vector>

namespace test {

__attribute__((no_sanitize("address", "thread"))) void touch(void* data, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += 4096) static_cast<volatile char*>(data)[at] = 1;
}

void Barrier::arrive_and_wait() {
  std::unique_lock lock(mutex_);
  const int64_t all = (arrivals_++ / threads_ + 1) * threads_;
  if (arrivals_ == all) opened_.notify_all();
  opened_.wait(lock, [&] { return arrivals_ >= all; });
}

int failures_among_threads(int count, const std::function<bool(int)>& work) {
  std::atomic<int> failures = 0;
  Barrier start(count);
  std::vector<std::thread> threads(count);
  for (int index = 0; index < count; ++index) {
    threads[index] = std::thread([&, index] {
      start.arrive_and_wait();
      if (!work(index)) ++failures;
    });
  }
  for (std::thread& thread : threads) thread.join();
  return failures;
}

}  // namespace test
