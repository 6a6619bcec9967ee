#include "core/platform/crew.hpp"

#include <thread>

namespace towline::platform {
namespace {

// Spins, but lets in a thread that has no core of its own.
template <class Condition>
void wait_until(const Condition& holds) {
  constexpr int patience = 1 << 11;
  for (int spins = 1; !holds(); ++spins) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    if (spins < patience) continue;
    std::this_thread::yield();
    spins = 0;
  }
}

}  // namespace

Crew::Crew(int threads)
    : threads_(threads), team_(threads - 1, [this] {
        while (!dismissed_) wait_until([this] { return do_one() || dismissed_; });
      }) {}

bool Crew::do_one() {
  int64_t task = taken_;
  do {
    if (task >= offered_) return false;
  } while (!taken_.compare_exchange_weak(task, task + 1));
  try {
    if (!failed_) (*body_)(task - first_);
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
  ++finished_;
  return true;
}

void Crew::run(int64_t count, FunctionRef<void(int64_t)> body) {
  if (count == 1) return body(0);
  body_ = &body;
  first_ = offered_;
  offered_ += count;
  while (do_one()) {
  }
  wait_until([this] { return finished_ == offered_; });
  if (failed_) std::rethrow_exception(failure_);
}

}  // namespace towline::platform
