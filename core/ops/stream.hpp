// A formula on a GPU over arrays in ordinary host memory.
#pragma once

#include "core/base/function_ref.hpp"
#include "core/runtime/job.hpp"

namespace towline::ops {

// Each thread copies a piece of the inputs into a pinned slot, has the kernel read and write that
// slot across the bus, and copies the outputs home. The bus thus carries data both ways at once,
// and the arrays take no device memory.
class Stream {
 public:
  // `staged` says which of the program's slots are in ordinary memory.
  Stream(Job& job, const formula::Program& program, const formula::Sweep& sweep,
         std::vector<bool> staged);

  // Has the rank and the alignment that the kernel will meet.
  formula::Sweep sample() const { return in_slot(sweep_.piece(piece_length_, 0), nullptr); }
  // `report` is called on this thread with the fraction done, and may throw.
  void run(const Code* code, FunctionRef<void(double)> report);

 private:
  formula::Sweep in_slot(const formula::Sweep& piece, const std::byte* slot) const;
  void run_piece(const Code* code, Queue& queue, const formula::Sweep& piece) const;

  Job& job_;
  const formula::Program& program_;
  const formula::Sweep& sweep_;
  std::vector<bool> staged_;
  int threads_ = 1;
  int64_t piece_length_ = 0;
};

}  // namespace towline::ops
