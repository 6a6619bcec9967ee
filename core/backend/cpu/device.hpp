// The CPU as a device. Tests derive a simulated GPU from it.
#pragma once

#include "core/backend/device.hpp"
#include "core/platform/memory.hpp"

namespace towline::cpu {

class CpuDevice : public Device {
 public:
  using Device::Device;

  Blocking blocking(Type type, int64_t order, bool refined) const override;
  bool takes(const SmallTask& task) const override;
  bool alive() const noexcept override { return true; }
  void enter() override {}
  void leave() noexcept override {}
  std::byte* allocate(int64_t bytes) override;
  void free(std::byte* data, int64_t bytes) noexcept override;
  int64_t free_bytes() override { return platform::free_memory(); }
  bool pin(Extent /*extent*/) override { return true; }
  void unpin(Extent /*extent*/) noexcept override {}
  bool is_pinned(Extent /*extent*/) override { return false; }
  void wait_for(void* /*stream*/) override {}
  std::unique_ptr<Queue> make_queue(Priority priority) override;
  std::unique_ptr<Event> make_event() override { return std::make_unique<Event>(); }
};

}  // namespace towline::cpu
