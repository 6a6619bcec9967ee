#include "core/backend/cuda/watched_list.hpp"

#include "core/backend/cuda/kernel.hpp"
#include "core/platform/memory.hpp"

namespace towline::cuda {
namespace {

constexpr int64_t page_bytes = 4096;

void finish(CUstream stream) { check_after(api().cuStreamSynchronize(stream), "the GPU's work"); }

}  // namespace

WatchedList::~WatchedList() {
  length_.release();  // which waits for the kernels
  if (page_) api().cuMemHostUnregister(page_.get());
}

bool WatchedList::pin() {
  std::shared_ptr<std::byte> page = platform::own_pages(page_bytes);
  platform::withhold_from_children(page.get(), page_bytes);
  if (api().cuMemHostRegister(page.get(), page_bytes, CU_MEMHOSTREGISTER_DEVICEMAP) != CUDA_SUCCESS)
    return false;
  page_ = std::move(page);
  signal_for_kernels_ = reinterpret_cast<int32_t*>(address_for_kernels(page_.get()));
  return true;
}

PlaceList WatchedList::start(int32_t* places) {
  if ((!page_ && !pin()) || signal_for_kernels_ == nullptr) return {};
  auto* const length = length_.reserve<int32_t>(1);
  if (!is_clear_) {
    call("cuMemsetD8Async", api().cuMemsetD8Async, address_of(length), uint8_t{0}, sizeof *length,
         stream_);
    finish(stream_);
    signal() = 0;
  }
  is_clear_ = false;
  return {length, places, signal_for_kernels_};
}

bool WatchedList::has_places() {
  finish(stream_);
  is_clear_ = signal() == 0;
  return !is_clear_;
}

}  // namespace towline::cuda
