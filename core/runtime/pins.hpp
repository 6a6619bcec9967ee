// Host memory that callers have pinned.
#pragma once

#include <memory>

#include "core/runtime/task.hpp"

namespace towline {

// A range that we pinned, and unpin when its last user ends.
class Registration : Immovable {
 public:
  // Null where no GPU is to be used, where someone else has pinned the range, and, with a warning,
  // where the driver refuses.
  static std::shared_ptr<Registration> make(Task& task, Extent extent);
  // For a device that the thread is bound to. Null where the driver refuses.
  static std::shared_ptr<Registration> make(Device& device, Extent extent);

  Registration(Device& device, Extent extent) : device_(device), extent_(extent) {}
  ~Registration();

  Device& device() const { return device_; }
  Extent extent() const { return extent_; }

 private:
  Device& device_;
  Extent extent_;
  bool pinned_ = false;
};

void pin(Task& task, const Array& array);
void unpin(const Array& array);

}  // namespace towline
