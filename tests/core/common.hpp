#pragma once

#include <optional>

#include "core/backend/tuning.hpp"
#include "tests/core/simulation.hpp"
#include "tests/support/cases.hpp"

namespace test {

// Overrides the library's choices until the end of the scope.
struct Tuned {
  explicit Tuned(const towline::Tuning& settings) { towline::tuning = settings; }
  Tuned(const Tuned&) = delete;
  Tuned& operator=(const Tuned&) = delete;
  ~Tuned() { towline::tuning = {}; }
};

// Cuts even a small matrix into several uneven panels, slabs and pieces.
inline constexpr towline::Tuning kSmallParts{
    .panel = 24, .inner = 7, .look_ahead = 1, .slab = 17, .piece_bytes = 3000};

// Checks at its end that the library kept the back end's contract, and gave everything back.
struct CheckedSimulation : Simulation {
  using Simulation::Simulation;
  ~CheckedSimulation() {  // NOLINT(bugprone-exception-escape): CHECK does not throw
    const Ledger& ledger = *operator->();
    CHECK(ok(tow_release_memory(nullptr)));
    CAPTURE(ledger.breaches);
    CHECK(ledger.breaches.empty());
    CHECK(ledger.device_bytes == 0);
    CHECK(ledger.pinned_bytes == 0);
    CHECK(ledger.queues_and_events == 0);
  }
};

inline Schedule each_schedule() {
  return GENERATE(Schedule::late, Schedule::shuffled, Schedule::prompt);
}

}  // namespace test

#define TEST_ON_BOTH_GPUS_AS(body, name, tags) \
  static void body(const char* device);        \
  TEST_CASE(name " (simulated GPU)", tags) {   \
    const test::CheckedSimulation simulation;  \
    body("cuda");                              \
  }                                            \
  TEST_ON_GPU_AS(body, name, tags)

// A case for the simulated GPU, and one for the real.
#define TEST_ON_BOTH_GPUS(name, tags) \
  TEST_ON_BOTH_GPUS_AS(INTERNAL_CATCH_UNIQUE_NAME(body), name, tags)
