// The integers that stand for objects in the C API.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "core/base/error.hpp"
#include "core/platform/process.hpp"

namespace towline {

// A handle is a generation that is never used again, above a byte that tells the kinds apart.
template <class Object>
class HandleTable : Immovable {
 public:
  HandleTable(const char* kind, uint8_t tag) : kind_(kind), next_(tag) {}

  uintptr_t add(const std::shared_ptr<Object>& object) {
    const platform::ProcessLock lock;
    next_ += 256;
    objects_.emplace(next_, object);
    return next_;
  }

  std::shared_ptr<Object> get(uintptr_t handle) const {
    const platform::ProcessLock lock;
    return find(handle)->second;
  }

  // The object dies with its last user, outside the lock.
  std::shared_ptr<Object> remove(uintptr_t handle) {
    const platform::ProcessLock lock;
    return std::move(objects_.extract(find(handle)).mapped());
  }

 private:
  auto find(uintptr_t handle) const {
    const auto place = objects_.find(handle);
    if (place == objects_.end()) {
      fail(TOW_ERROR_HANDLE, "the ", kind_, " has been released, or was never made");
    }
    return place;
  }

  const char* kind_;
  uintptr_t next_;
  std::map<uintptr_t, std::shared_ptr<Object>> objects_;
};

}  // namespace towline
