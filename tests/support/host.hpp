// The host program's own memory and threads.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>

namespace test {

int64_t resident_bytes();
// The most that was resident at once while the work ran.
int64_t peak_resident_bytes(const std::function<void()>& work);

// Gives back the freed pages that each thread's arena keeps.
void trim_heap();

int allowed_cores();

// A function of NVIDIA's driver, or null.
void* driver_symbol(const char* name);

// Makes every page resident, without the shadow memory that a sanitizer would add.
void touch(void* data, int64_t bytes);

// In MinGW's GCC 12, std::barrier and std::latch sometimes lose a wake-up.
class Barrier {
 public:
  explicit Barrier(int threads) : threads_(threads) {}
  void arrive_and_wait();

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  int64_t threads_;
  int64_t arrivals_ = 0;
};

// Runs work(0) to work(count - 1) at once, and returns how many of them gave false.
int failures_among_threads(int count, const std::function<bool(int)>& work);

void run_on_stack_of(size_t bytes, std::function<void()> work);

// Zeroed pages that take memory only when written: anonymous ones, or a temporary file's.
class Pages {
 public:
  explicit Pages(int64_t bytes, bool in_file = false);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  char* data() const { return data_; }
  void make_read_only() const;

 private:
  char* data_ = nullptr;
  int64_t bytes_;
};

}  // namespace test
