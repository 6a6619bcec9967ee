// Waiting without a lock, for the moments when none can be trusted: fork and exit.
#pragma once

#include <chrono>
#include <thread>

namespace towline::platform {

inline constexpr std::chrono::microseconds nap{200};

template <class Condition>
void wait_up_to(std::chrono::seconds patience, const Condition& holds) {
  const auto end = std::chrono::steady_clock::now() + patience;
  while (!holds() && std::chrono::steady_clock::now() < end) std::this_thread::sleep_for(nap);
}

}  // namespace towline::platform
