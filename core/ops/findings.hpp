// What went wrong with which systems of a stack.
#pragma once

#include <mutex>

#include "core/base/function_ref.hpp"
#include "core/ops/batch.hpp"

namespace towline::ops {

// Many threads may add to it at once.
class Findings : Immovable {
 public:
  // Checks the call's status array, if it has one.
  Findings(Call& call, const BatchShape& shape);

  // For starting again on another device.
  void clear();

  void add(int64_t index, const Error& finding);
  // For a code alone. If its message is needed, `explain` looks for the place in `a`.
  void add(int64_t index, tow_status code, const Array& a);
  // Must come before any such `a` changes.
  void explain();

  // Runs one system's work, and gives the warning that it leaves or the fault in its data.
  static Error attempt(Call& call, FunctionRef<void()> work);

  // Writes the status array. Without one, the first error fails the call, or the first warning
  // becomes its own.
  void conclude(Job& job);

 private:
  struct First {
    int64_t index = -1;
    tow_status code = TOW_OK;
    std::string message{};
    Array a{};
  };

  template <class Describe>
  void record(int64_t index, tow_status code, const Describe& describe);

  Call& call_;
  BatchShape shape_;
  std::mutex mutex_;
  std::vector<int32_t> codes_;  // only for a status array
  First error_;
  First warning_;
};

// What little can be said from a code alone.
std::string describe_code(tow_status code);

// Fills x with NaN.
void spoil(Job& job, const Array& x);
// The same, but only the diagonal of a matrix whose other triangle the call keeps.
void spoil_factor(Job& job, Array x);

}  // namespace towline::ops
