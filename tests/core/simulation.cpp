#include "tests/core/simulation.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/backend/cpu/device.hpp"
#include "core/base/fault.hpp"
#include "core/runtime/device_state.hpp"
#include "tests/core/machine.hpp"

namespace test::simulated {

using towline::fail;

void Stream::run_until(int64_t count) {
  for (; done < count; ++done) {
    const std::function<void()> work = std::move(pending.front());
    pending.pop_front();
    try {
      work();
    } catch (const std::exception& error) {
      machine().require(false, error.what());
    }
  }
}

void Machine::require(bool holds, const char* otherwise) {
  if (!holds && std::ranges::count(ledger.breaches, otherwise) == 0) {
    ledger.breaches.emplace_back(otherwise);
  }
}

std::pair<std::byte* const, Allocation>* Machine::allocation_of(Extent extent) {
  auto place = memory.upper_bound(extent.begin);
  if (place == memory.begin()) return nullptr;
  --place;
  return extent.end - place->first <= std::ssize(place->second.bytes) ? &*place : nullptr;
}

bool Machine::is_pinned(Extent extent) const {
  return std::ranges::any_of(pins, [&](const auto& pin) { return pin.second.contains(extent); });
}

void Machine::drain() {
  for (const auto& stream : streams) stream->run_until(stream->queued());
}

Machine& machine() {
  static auto* const state = new Machine;
  return *state;
}

DriverCall::DriverCall() {
  Machine& state = machine();
  state.require(bindings > 0, "a call from a thread that is not bound to the device");
  if (state.lost) fail(TOW_ERROR_DEVICE_LOST, "cuda: the simulated GPU is lost");
  if (towline::fault_point()) fail(TOW_ERROR_DEVICE, "cuda: a simulated call failed");
  if (state.schedule != Schedule::shuffled || state.streams.empty()) return;
  Stream& stream = *state.streams[state.random() % state.streams.size()];
  stream.run_until(
      std::min(stream.queued(), stream.done + static_cast<int64_t>(state.random() % 4)));
}

namespace {

class Gpu : public towline::cpu::CpuDevice {
 public:
  Gpu(int index, int single_to_double_speed)
      : CpuDevice({.name = towline::text("cuda:", index),
                   .gpu = index,
                   .most_kept_bytes = int64_t{64} << 20,
                   .single_to_double_speed = single_to_double_speed}) {}

  towline::Blocking blocking(towline::Type /*type*/, int64_t /*order*/,
                             bool /*refined*/) const override {
    return {.panel = 64,
            .inner = 32,
            .workspace_bytes = 64 << 10,
            .look_ahead = true,
            .most_overlapped = 500};
  }
  bool alive() const noexcept override { return alive_; }
  void end() { alive_ = false; }
  void enter() override { ++bindings; }
  void leave() noexcept override { --bindings; }

  std::byte* allocate(int64_t bytes) override {
    // Beyond what a process can map, and never used twice.
    static uintptr_t next_address = uintptr_t{1} << 58;
    const DriverCall state;
    Ledger& ledger = state->ledger;
    if (bytes > ledger.capacity - ledger.device_bytes || towline::fault_point()) return nullptr;
    auto* const data = reinterpret_cast<std::byte*>(  // NOLINT(performance-no-int-to-ptr)
        std::exchange(next_address, next_address + towline::round_up(bytes + 1, 4096)));
    state->memory.emplace(data, Allocation{traits().gpu, std::vector(bytes, std::byte{0xFF})});
    ledger.device_bytes += bytes;
    ledger.peak_device_bytes = std::max(ledger.peak_device_bytes, ledger.device_bytes);
    ++ledger.allocations;
    return data;
  }

  void free(std::byte* data, int64_t bytes) noexcept override {
    const Access state;
    state->require(state->memory.erase(data) == 1, "device memory was freed twice");
    state->ledger.device_bytes -= bytes;
  }

  int64_t free_bytes() override {
    const DriverCall state;
    return state->ledger.capacity - state->ledger.device_bytes;
  }

  bool pin(Extent extent) override {
    const DriverCall state;
    const auto overlaps = [&](const auto& pin) { return pin.second.overlaps(extent); };
    if (std::ranges::any_of(state->pins, overlaps) || towline::fault_point()) return false;
    state->pins.emplace(extent.begin, extent);
    state->ledger.pinned_bytes += extent.bytes();
    return true;
  }

  void unpin(Extent extent) noexcept override {
    const Access state;
    state->require(state->pins.erase(extent.begin) == 1, "memory was unpinned twice");
    state->ledger.pinned_bytes -= extent.bytes();
  }

  bool is_pinned(Extent extent) override { return DriverCall()->is_pinned(extent); }

  void wait_for(void* stream) override {
    const DriverCall state;
    if (stream != nullptr) state->ledger.awaited_streams.push_back(stream);
    if (stream == nullptr) state->drain();
  }

  std::unique_ptr<towline::Queue> make_queue(towline::Priority /*priority*/) override {
    return simulated::make_queue(traits().gpu);
  }
  std::unique_ptr<towline::Event> make_event() override { return simulated::make_event(); }

 private:
  std::atomic<bool> alive_{true};
};

class Driver : public towline::Driver {
 public:
  int count() override {
    Access()->ledger.driver_started = true;
    return static_cast<int>(gpus_.size());
  }

  tow_device_info describe(int index) override {
    open(index);
    return {0, 1, 9, 0, Access()->ledger.capacity, "simulated GPU"};
  }

  towline::Device& open(int index) override {
    if (index < 0 || index >= count()) fail(TOW_ERROR_DEVICE, "cuda: there is no cuda:", index);
    check_not_lost();
    return *gpus_[index];
  }

  void check_not_lost() override {
    if (Access()->lost) fail(TOW_ERROR_DEVICE_LOST, "cuda: the simulated GPU is lost");
  }

  towline::Location locate(const void* address) override {
    const Access state;
    auto* const byte = static_cast<std::byte*>(const_cast<void*>(address));
    if (const auto* const found = state->allocation_of({byte, byte + 1})) {
      return {TOW_MEMORY_DEVICE, found->second.gpu};
    }
    return {state->is_pinned({byte, byte + 1}) ? TOW_MEMORY_PINNED : TOW_MEMORY_HOST};
  }

  towline::Compiled compile(const towline::Compilation& /*compilation*/) override {
    fail(TOW_ERROR_DEVICE, "cuda: the simulation has no compiler");
  }

  std::string diagnose() override { return "cuda: simulated"; }

  void begin_range(const char* name) noexcept override {
    const Access state;
    if (state->ledger.ranges) state->ledger.ranges->emplace_back(name);
  }
  void end_range() noexcept override { begin_range("end"); }

  // Ends the GPUs with all that they hold, and makes new ones.
  void restart(size_t count, int single_to_double_speed = 2) {
    for (Gpu* const gpu : gpus_) gpu->end();
    gpus_.clear();
    while (gpus_.size() < count) {
      all_.push_back(std::make_unique<Gpu>(static_cast<int>(gpus_.size()), single_to_double_speed));
      gpus_.push_back(all_.back().get());
    }
    const Access state;
    state->memory.clear();
    state->pins.clear();
    state->streams.clear();
    state->ledger.device_bytes = state->ledger.pinned_bytes = state->ledger.queues_and_events = 0;
  }

 private:
  std::vector<Gpu*> gpus_;
  std::vector<std::unique_ptr<Gpu>> all_;
};

Driver& driver() {
  static auto* const instance = new Driver;
  return *instance;
}

}  // namespace
}  // namespace test::simulated

namespace test {

Simulation::Simulation(Schedule schedule, int gpus, int single_to_double_speed) {
  simulated::driver().restart(gpus, single_to_double_speed);
  simulated::Machine& state = simulated::machine();
  state.ledger = {};
  state.schedule = schedule;
  state.random.seed();
  state.lost = false;
  towline::replace_driver(&simulated::driver());
}

Simulation::~Simulation() {
  simulated::machine().lost = false;
  tow_release_memory(nullptr);
  simulated::driver().restart(0);
  towline::replace_driver(nullptr);
}

Ledger* Simulation::operator->() const { return &simulated::machine().ledger; }
void Simulation::reset() const { simulated::driver().restart(simulated::driver().count()); }
void Simulation::lose() const { simulated::Access()->lost = true; }

}  // namespace test
