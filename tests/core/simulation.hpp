// GPUs made of the CPU's back end, so that all that runs above a GPU's back end runs without one.
//
// Queued work runs late, and in any order that the events allow, so a missing wait gives a wrong
// answer. The host cannot read device memory. Each call is a fault point, and each breach of the
// back end's contract is recorded.
#pragma once

#include "tests/core/ledger.hpp"

namespace test {

// Stands in for the CUDA driver while it exists. There is one at a time.
class Simulation {
 public:
  explicit Simulation(Schedule schedule = Schedule::late, int gpus = 1,
                      int single_to_double_speed = 2);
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
