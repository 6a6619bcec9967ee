// One GPU's primary context, from its start until a reset.
#pragma once

#include "core/backend/cuda/api.hpp"
#include "core/backend/device.hpp"
#include "core/backend/tuning.hpp"

namespace towline::cuda {

struct Hardware {
  CUdevice device = 0;
  int capability = 0;  // 90 for 9.0
  int multiprocessors = 0;
  int cluster_blocks = 0;  // the most that a leaf may have; 0 without clusters
  bool overlaps_launches = false;
  // Whether six bfloat16 products take less time than one in single precision.
  bool has_fast_bfloats = false;

  // Whether subtract_complex_product does a factorization's products, and cuBLAS none. It is
  // tuned for Hopper, and built for nothing else.
  bool has_own_products(Type type) const {
    return type == Type::complex128 && capability == 90 && cluster_blocks > 0 &&
           !tuning.portable_products;
  }
};

tow_device_info describe_gpu(int index);

class Gpu : public Device {
 public:
  // The caller is inside the driver; see enter_driver.
  static std::unique_ptr<Gpu> start(int index);

  Blocking blocking(Type type, int64_t order, bool refined) const override;
  int64_t stack_workspace(Type type, int64_t order, int64_t sides, int64_t count) const override;
  bool alive() const noexcept override;
  void enter() override;
  void leave() noexcept override;
  std::byte* allocate(int64_t bytes) override;
  void free(std::byte* data, int64_t bytes) noexcept override;
  int64_t free_bytes() override;
  bool pin(Extent extent) override;
  void unpin(Extent extent) noexcept override;
  bool is_pinned(Extent extent) override;
  std::byte* mapped(Extent extent) override;
  PreparedFormula prepare(const formula::Program& program, const formula::Sweep& sweep) override;
  std::shared_ptr<const Code> load(const std::string& image, const std::string& symbol,
                                   std::span<const int64_t> parameter_bytes) override;
  void wait_for(void* stream) override;
  std::unique_ptr<Queue> make_queue(Priority priority) override;
  std::unique_ptr<Event> make_event() override;

 private:
  Gpu(DeviceTraits traits, CUdevice device)
      : Device(std::move(traits)), hardware_{.device = device} {}
  void prepare(const tow_device_info& info);
  int64_t workspace_for(Type type, int64_t order, int64_t panel, bool refined) const;

  CUcontext context_ = nullptr;
  unsigned long long context_id_ = 0;
  Hardware hardware_;
};

}  // namespace towline::cuda
