// GPUs made of the CPU's back end, so that all that runs above a GPU's back end runs without one.
//
// Queued work runs late, and in any order that the events allow, so a missing wait gives a wrong
// answer. The host cannot read device memory. Each call is a fault point, and each breach of the
// back end's contract is recorded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace test {

enum class Schedule {
  late,      // work runs only when something waits for it
  shuffled,  // also, each call runs a little of some queue's work
  prompt,    // work runs as it is queued
};

// What the simulated GPUs hold and have been asked.
struct Ledger {
  int64_t capacity = int64_t{1} << 30;  // of all the GPUs together
  int64_t device_bytes = 0;
  int64_t peak_device_bytes = 0;
  int64_t allocations = 0;
  int64_t pinned_bytes = 0;
  int64_t queues_and_events = 0;
  int64_t uploaded_bytes = 0;
  int64_t uploaded_before_first_panel = -1;
  bool driver_started = false;
  std::vector<void*> awaited_streams;
  std::optional<std::vector<std::string>> ranges;  // recorded once there is a list
  std::vector<std::string> breaches;
};

// Stands in for the CUDA driver while it exists. There is one at a time.
class Simulation {
 public:
  explicit Simulation(Schedule schedule = Schedule::late, int gpus = 1);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation();

  // For use between calls.
  Ledger* operator->() const;
  // As cudaDeviceReset, on every GPU.
  void reset() const;
  // Every later call fails, as after a kernel's fault.
  void lose() const;
};

}  // namespace test
