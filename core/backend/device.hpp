// A place where work runs, and the driver that finds the GPUs.
#pragma once

#include <memory>
#include <string>

#include "core/backend/queue.hpp"
#include "core/base/array.hpp"

namespace towline {

struct DeviceTraits {
  std::string name;  // "cpu", "cuda:0"
  int gpu = on_host;
  int64_t most_kept_bytes = 0;
  // The rest are an H100's behind PCIe 5, until a device says otherwise.
  int single_to_double_speed = 2;
  double bus_bytes = 35;     // in a nanosecond
  int columns_in_pass = 20;  // that refinement takes through the matrix at once
};

// How a factorization is cut up.
struct Blocking {
  int64_t panel = 0;  // columns between two updates of the trailing matrix
  int64_t inner = 0;  // a panel is halved until Queue::factor_panel gets no more than this
  int64_t workspace_bytes = 0;
  // Whether the trailing update runs on the bulk queue, while the next panel is factored.
  bool look_ahead = false;
  // So many of its elements at most; the rest wait for the whole device. Zero sets no limit.
  int64_t most_overlapped = 0;
  bool confined = false;  // see Queue::confine
};

enum class Priority { urgent, bulk };

class Device : Immovable {
 public:
  explicit Device(DeviceTraits traits) : traits_(std::move(traits)) {}
  virtual ~Device() = default;

  const DeviceTraits& traits() const { return traits_; }
  // `refined` says that the factors need only be good enough for refinement.
  virtual Blocking blocking(Type type, int64_t order, bool refined) const = 0;
  // The bytes that Queue::multiply, solve_triangular and solve_stack would like.
  virtual int64_t product_workspace(const ProductSize& /*size*/) const { return 0; }
  virtual int64_t triangle_workspace(Type /*type*/, int64_t /*order*/, int64_t /*columns*/,
                                     bool /*rough*/) const {
    return 0;
  }
  virtual int64_t stack_workspace(Type /*type*/, int64_t /*order*/, int64_t /*sides*/,
                                  int64_t /*count*/) const {
    return 0;
  }
  // Whether its matrices fit, and gain from Queue::work_on_small.
  virtual bool takes(const SmallTask& task) const = 0;

  // False once a reset, a fork or exit has ended it. Its resources are then abandoned, not freed.
  virtual bool alive() const noexcept = 0;

  // All that follows needs the calling thread to be between these two; see Binding.
  virtual void enter() = 0;
  virtual void leave() noexcept = 0;

  // Null when the device is full.
  virtual std::byte* allocate(int64_t bytes) = 0;
  virtual void free(std::byte* data, int64_t bytes) noexcept = 0;
  // What `allocate` could still give, less what the device's libraries need.
  virtual int64_t free_bytes() { return INT64_MAX; }

  virtual bool pin(Extent extent) = 0;
  virtual void unpin(Extent extent) noexcept = 0;
  // Whether one pinned range, whoever pinned it, holds all of the extent.
  virtual bool is_pinned(Extent extent) = 0;

  // Where kernels find pinned memory; null if it is not pinned, or they cannot reach it.
  virtual std::byte* mapped(Extent extent) { return is_pinned(extent) ? extent.begin : nullptr; }

  virtual PreparedFormula prepare(const formula::Program& /*program*/, const Sweep& /*sweep*/) {
    return {};
  }
  // Fails unless the kernel's parameters have these sizes.
  virtual std::shared_ptr<const Code> load(const std::string& /*image*/,
                                           const std::string& /*symbol*/,
                                           std::span<const int64_t> /*parameter_bytes*/) {
    fail(TOW_ERROR_DEVICE, "a kernel needs a GPU");
  }

  // Waits for a caller's stream, or for the whole device if that is null.
  virtual void wait_for(void* stream) = 0;

  virtual std::unique_ptr<Queue> make_queue(Priority priority) = 0;
  virtual std::unique_ptr<Event> make_event() = 0;

 private:
  DeviceTraits traits_;
};

// Binds the calling thread to a device, and puts back whatever it had before.
class Binding : Immovable {
 public:
  explicit Binding(Device& device) : device_(device) { device.enter(); }
  ~Binding() { device_.leave(); }

 private:
  Device& device_;
};

// Runs a clean-up on a device, unless the device has ended and taken its resources along.
template <class Body>
bool if_alive(Device& device, const Body& body) noexcept {
  try {
    if (!device.alive()) return false;
    const Binding binding(device);
    body();
    return true;
  } catch (...) {
    return false;
  }
}

struct Location {
  tow_memory memory = TOW_MEMORY_HOST;
  int gpu = on_host;
};

class Driver : Immovable {
 public:
  virtual ~Driver() = default;

  // These three fail with the cause and the cure when there is no usable GPU.
  virtual int count() = 0;
  virtual tow_device_info describe(int index) = 0;
  // Starts the GPU if need be. Devices are never destroyed, and a reset gives a new one.
  virtual Device& open(int index) = 0;

  int count_or_zero() {
    try {
      return count();
    } catch (const Error&) {
      return 0;
    }
  }

  // Fails if a fault has ended this process's use of the GPUs.
  virtual void check_not_lost() {}

  // Never starts the driver.
  virtual Location locate(const void* address) = 0;

  // Needs no GPU, and does not start the driver.
  virtual Compiled compile(const Compilation& compilation) = 0;

  virtual std::string diagnose() = 0;

  // Named ranges for profilers.
  virtual void begin_range(const char* /*name*/) noexcept {}
  virtual void end_range() noexcept {}
};

Device& cpu_device();
std::string diagnose_cpu();
Driver& cuda_driver();

}  // namespace towline
