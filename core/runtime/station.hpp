// A device together with what is kept for it between calls.
#pragma once

#include <array>
#include <list>
#include <memory>
#include <vector>

#include "core/backend/device.hpp"
#include "core/runtime/pool.hpp"
#include "core/runtime/ring.hpp"

namespace towline {

// The queues and events of one running call. Each is made on first need.
struct Lane {
  std::unique_ptr<Queue> main;
  std::unique_ptr<Queue> panels;
  std::unique_ptr<Queue> bulk;
  std::unique_ptr<Queue> uploads;
  std::unique_ptr<Queue> downloads;
  std::vector<std::unique_ptr<Event>> events;

  // Null for those not made.
  std::array<Queue*, 5> queues() const {
    return {uploads.get(), bulk.get(), panels.get(), main.get(), downloads.get()};
  }
};

// Never destroyed: at exit the driver may already be gone.
class Station : Immovable {
 public:
  static Station& cpu();
  static Station& gpu(int index);

  // Every station so far, those of devices that have ended included.
  static Station* first();
  Station* next() const { return next_; }

  Device& device() const { return device_; }
  int gpu() const { return device_.traits().gpu; }
  Pool& pool() { return pool_; }
  Ring& ring() { return ring_; }

  // A list of one, so that giving it back allocates nothing.
  std::list<Lane> borrow_lane();
  void give_back(std::list<Lane>& lane) noexcept;

  // Frees the idle lanes and staging memory.
  void trim() noexcept;

 private:
  Station(Device& device, Station* next) : device_(device), next_(next) {}
  static Station& of(Device& device);

  Device& device_;
  Station* next_;
  Pool pool_{device_};
  Ring ring_{device_};
  std::list<Lane> idle_lanes_;
};

// An account that frees what is kept for it when it ends.
std::shared_ptr<Account> open_account(int64_t limit);

Driver& driver();
// For tests that simulate a GPU. Null restores CUDA's.
void replace_driver(Driver* replacement);

}  // namespace towline
