// Contexts and devices. Part of <towline.hpp>.
#ifndef TOWLINE_DEVICES_HPP
#define TOWLINE_DEVICES_HPP

#include <cstdint>
#include <string>
#include <vector>

#include "call.hpp"

namespace towline {
inline namespace v0 {

// A device, a limit on the bytes held on each GPU, and the most host threads of a call.
class Context {
 public:
  // Makes a context this thread's default while it lives.
  class Scope {
   public:
    explicit Scope(const Context& context) {
      detail::check(tow_context_set_default(context, &previous_));
    }
    Scope(Context&&) = delete;
    ~Scope() {
      if (tow_context_set_default(previous_, nullptr) < 0)
        tow_context_set_default(nullptr, nullptr);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    tow_context previous_ = nullptr;
  };

  explicit Context(const std::string& device = "", int64_t memory_limit = 0, int threads = 0) {
    tow_context_options options = TOW_CONTEXT_OPTIONS_INIT;
    options.device = device.empty() ? nullptr : device.c_str();
    options.memory_limit = memory_limit;
    options.threads = threads;
    tow_context handle = nullptr;
    detail::check(tow_context_create(&handle, &options));
    handle_.reset(handle);
  }

  operator tow_context() const { return handle_.get(); }

  tow_context_info describe() const {
    tow_context_info info = TOW_CONTEXT_INFO_INIT;
    detail::check(tow_context_describe(*this, &info));
    return info;
  }

 private:
  detail::Owned<tow_context> handle_;
};

// The GPUs, from "cuda:0" on. There are none without a usable driver.
inline std::vector<tow_device_info> devices() {
  std::vector<tow_device_info> found;
  for (int32_t index = 0; index < tow_device_count(); ++index) {
    tow_device_info info = TOW_DEVICE_INFO_INIT;
    detail::check(tow_device_describe(index, &info));
    found.push_back(info);
  }
  return found;
}

inline std::string version() { return tow_version(); }

// The GPUs, driver and libraries found, and what to do about any that is missing.
inline std::string system_info() { return tow_system_info(); }

// Adds a folder in which to look for NVIDIA's libraries, ahead of the system's.
inline void add_library_folder(const std::string& folder) {
  detail::check(tow_add_library_folder(folder.c_str()));
}

}  // namespace v0
}  // namespace towline

#endif
