// The state of the host process: forks, exit, environment, cores and floating-point modes.
#pragma once

#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>

namespace towline {

// A base for classes that own a place or a state.
struct Immovable {
  Immovable() = default;
  ~Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
  Immovable(Immovable&&) = delete;
  Immovable& operator=(Immovable&&) = delete;
};

// The process's one object of a type. It is never destroyed: calls may come from the host's static
// destructors, and at exit the driver may already be gone.
// Threads may race to make it, since a fork would leave a static's own lock held in the child.
template <class Object>
Object& lasting() {
  static constinit std::atomic<Object*> object{nullptr};
  Object* known = object;
  if (known != nullptr) return *known;
  auto fresh = std::make_unique<Object>();
  return object.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

}  // namespace towline

namespace towline::platform {

// The lock of every process-wide table. A fork waits for it, so a child finds the tables whole.
// Hold it briefly, and take no other lock under it.
class ProcessLock : Immovable {
 public:
  ProcessLock();
  ~ProcessLock();
};

// A fork waits for these to end, so that the child finds no lock held inside a library that does
// not look after its own. None of the caller's code runs under one.
class ForkDelay : Immovable {
 public:
  ForkDelay();
  ~ForkDelay();
};

// Waiting without a lock, for the moments when none can be trusted: fork and exit.
inline constexpr std::chrono::microseconds nap{200};
template <class Condition>
void wait_up_to(std::chrono::seconds patience, const Condition& holds) {
  const auto end = std::chrono::steady_clock::now() + patience;
  while (!holds() && std::chrono::steady_clock::now() < end) std::this_thread::sleep_for(nap);
}

// Goes up by one in the child of each fork.
int fork_generation();

// Counts the threads inside a library that must not be torn down under them at exit.
class Turnstile {
 public:
  // The number of threads now inside, or 0 if it is closed.
  int enter();
  void leave() { --inside_; }
  bool closed() const { return closed_; }
  // Lets no more in, and gives those inside a few seconds to leave.
  void close();

 private:
  void forget_parents_threads();

  std::atomic<int> inside_{0};
  std::atomic<int> generation_{0};
  std::atomic<bool> closed_{false};
};

// Closed when exit reaches the point where this library is finalised, which is before the libraries
// that it opened.
Turnstile& until_finalised();

// Null when the variable is unset or empty.
const char* environment(const char* name);

// Those that this process's affinity and quota allow. `root` is as in free_memory.
int usable_cores(const char* root = "");
int machine_cores();  // those of the whole machine

// For the length of a call: default rounding, no traps, no flushing to zero, and no cancelling of
// the thread. The caller's modes and flags come back afterwards.
class NeutralThread : Immovable {
 public:
  NeutralThread();
  ~NeutralThread();

 private:
  std::fenv_t environment_{};
  int state_ = 0;  // the thread's cancel state, or on Windows its vector unit's modes and flags
};

// Starts a thread that receives no signal and is never joined. False if the system has none left.
bool start_thread(std::function<void()> body);

// Runs `body` while the calling thread appears to have a single core.
void on_one_core(const std::function<void()>& body);

}  // namespace towline::platform
