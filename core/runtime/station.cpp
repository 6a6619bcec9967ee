#include "core/runtime/station.hpp"

#include <atomic>

namespace towline {
namespace {

std::atomic<Station*> newest{nullptr};
std::atomic<Driver*> replaced_driver{nullptr};

}  // namespace

Driver& driver() {
  Driver* const replacement = replaced_driver;
  return replacement != nullptr ? *replacement : cuda_driver();
}

void replace_driver(Driver* replacement) { replaced_driver = replacement; }

Station& Station::of(Device& device) {
  const platform::ProcessLock lock;
  for (Station* station = first(); station != nullptr; station = station->next()) {
    if (&station->device() == &device) return *station;
  }
  newest = new Station(device, first());
  return *newest;
}

Station& Station::cpu() { return of(cpu_device()); }
Station& Station::gpu(int index) { return of(driver().open(index)); }
Station* Station::first() { return newest; }

std::list<Lane> Station::borrow_lane() {
  std::list<Lane> lane;
  {
    const platform::ProcessLock lock;
    if (!idle_lanes_.empty()) lane.splice(lane.end(), idle_lanes_, idle_lanes_.begin());
  }
  if (lane.empty()) lane.emplace_back();
  return lane;
}

void Station::give_back(std::list<Lane>& lane) noexcept {
  constexpr size_t most_idle = 32;
  const bool alive = device_.alive();
  const platform::ProcessLock lock;
  if (idle_lanes_.size() < most_idle || !alive) idle_lanes_.splice(idle_lanes_.begin(), lane);
}

void Station::trim() noexcept {
  if_alive(device_, [this] {
    std::list<Lane> freed;
    {
      const platform::ProcessLock lock;
      freed.swap(idle_lanes_);
    }
    if (gpu() != on_host) ring_.trim();
  });
}

std::shared_ptr<Account> open_account(int64_t limit) {
  return {new Account{limit}, [](Account* account) {
            for (Station* station = Station::first(); station != nullptr;
                 station = station->next()) {
              station->pool().trim(account);
            }
            delete account;
          }};
}

}  // namespace towline
