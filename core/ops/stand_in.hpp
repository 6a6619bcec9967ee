// Copies in a job's memory that stand in for arrays which it cannot use as they lie.
#pragma once

#include <list>

#include "core/runtime/job.hpp"

namespace towline::ops {

class StandIns {
 public:
  explicit StandIns(Job& job) : job_(job) {}

  // A contiguous array with the axes in the same order. The array is not empty.
  const Array& make(const Array& array, bool read, bool written);
  // The same for an array that is only read. An axis of stride 0 keeps that stride.
  const Array& make_compact(const Array& array);

  // Copies those that are written back to their arrays.
  void deliver();

 private:
  struct Pair {
    Array original;
    Array copy;
    bool written;
  };

  Job& job_;
  std::list<Pair> pairs_;
};

// The GPUs that hold any number of arrays. run_on and its kin are given `first`.
struct Residents {
  explicit Residents(std::span<const Array* const> arrays);
  // Waits for the producers of the arrays that are on other GPUs than `first`.
  void wait_for_others(const Call& call) const;

  Array first;  // in host memory if all are
  std::vector<int> other_gpus;
};

}  // namespace towline::ops
