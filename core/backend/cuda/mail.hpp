// The memory through which the blocks of a queue's kernels pass values.
#pragma once

#include "core/backend/cuda/scratch.hpp"
#include "kernels/kernels.hpp"

namespace towline::cuda {

class Mail {
 public:
  explicit Mail(const CUstream& stream) : memory_(stream) {}

  // For one kernel, which uses so many tags.
  kernels::Mailbox box(int64_t words, uint32_t tags) {
    if (next_tag_ > ~tags) {
      memory_.release();
      next_tag_ = 1;
    }
    next_tag_ += tags;
    return {memory_.reserve<uint64_t>(power_of_two_within(2 * words - 1)), next_tag_ - tags};
  }

 private:
  Scratch memory_;
  uint32_t next_tag_ = 1;
};

}  // namespace towline::cuda
