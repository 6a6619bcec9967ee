// One GPU's primary context, from its start until a reset.
#pragma once

#include <mutex>

#include "core/backend/cuda/api.hpp"
#include "core/backend/device.hpp"

namespace towline::cuda {

struct Hardware {
  int multiprocessors = 0;
  int cluster_blocks = 0;  // the most that a leaf may have; 0 without clusters
  bool overlaps_launches = false;
  // Whether six bfloat16 products take less time than one in single precision.
  bool has_fast_bfloats = false;
};

tow_device_info describe_gpu(int index);

class Gpu : public Device {
 public:
  // The caller is inside the driver; see enter_driver.
  static std::unique_ptr<Gpu> start(int index);

  Blocking blocking(Type type, int64_t order, bool refined) const override;
  bool alive() const noexcept override;
  void enter() override;
  void leave() noexcept override;
  std::byte* allocate(int64_t bytes) override;
  void free(std::byte* data, int64_t bytes) noexcept override;
  bool pin(Extent extent) override;
  void unpin(Extent extent) noexcept override;
  bool is_pinned(Extent extent) override;
  void wait_for(void* stream) override;
  std::unique_ptr<Queue> make_queue(Priority priority) override;
  std::unique_ptr<Event> make_event() override;

 private:
  // The multiprocessors for the trailing update: all but those that one cluster needs.
  struct Partition {
    CUgreenCtx context = nullptr;
    int multiprocessors = 0;
  };

  Gpu(DeviceTraits traits, CUdevice device) : Device(std::move(traits)), device_(device) {}
  void prepare(const tow_device_info& info);
  Partition bulk_partition();

  CUdevice device_;
  CUcontext context_ = nullptr;
  unsigned long long context_id_ = 0;
  Hardware hardware_;
  std::mutex partitioning_;
  Partition partition_;
};

}  // namespace towline::cuda
