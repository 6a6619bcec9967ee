// The route for members that a device can hold whole in its nearest memory.
#pragma once

#include "core/frame/operation.hpp"

namespace towline {

class SmallBatch {
 public:
  // One of the operation's arrays, or none, in its place in the task.
  struct Slot {
    // NOLINTBEGIN(google-explicit-constructor): so that a list of arrays reads as one
    Slot() = default;
    Slot(const Array& given, bool turned = false) : array(&given), transposed(turned) {}
    Slot(const Optional& given, bool turned = false)
        : array(given ? &*given : nullptr), transposed(turned) {}
    // NOLINTEND(google-explicit-constructor)

    const Array* array = nullptr;
    bool transposed = false;
  };
  using Slots = std::array<Slot, 4>;

  // The operation must know of all the arrays.
  SmallBatch(const Operation& operation, const char* method, const SmallTask& task,
             const Slots& inputs, const Slots& outputs);

  // It refers to this. Empty for a lone matrix.
  std::optional<Batch> batch() const;
  // Whether a decomposition of arrays on the host is worth their way to a GPU.
  bool gains_from_gpu() const;
  // For a lone matrix up to order 16, whose call is mostly overhead: does its work on the CPU, and
  // says whether it did.
  bool serves_alone(Job& job, const Piece& at, const Stack& last_output = {}) const;

  void operator()(Job& job, const Piece& piece) const;  // Batch::work
  int64_t operator()(const Device& device) const;       // Batch::workspace

 private:
  bool lies_far_on(const Device& device) const;
  // With its operands within the job's reach, and no doubts yet.
  SmallTask task_for(Job& job, const Piece& piece) const;
  void write(Job& job, const SmallTask& task, const Piece& piece, int64_t begin, int64_t end) const;

  const char* method_;
  SmallTask model_;               // its operands have only their shapes
  std::optional<SmallTask> far_;  // the same with room elsewhere, if there are members enough
  Slots inputs_;
  Slots outputs_;
  int64_t count_;
  bool lone_;
  bool writes_early_ = false;  // over an input, before it knows of a doubt
  int64_t workspace_ = 2 * sizeof(int32_t);
};

// A task whose matrix is read whole, or by the half that the call's options name.
SmallTask reading_as_asked(const Call& call, SmallWork work);

}  // namespace towline
