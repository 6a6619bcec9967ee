#include "core/runtime/ring.hpp"

#include "core/platform/memory.hpp"

namespace towline {
namespace {

// Two for each of the threads that it takes to fill PCIe 5.
constexpr int most_slots = 32;

}  // namespace

Ring::Slot::Slot(Device& owner)
    : device(owner), last_use(owner.make_event()), pages(platform::map_pages(slot_bytes)) {
  if (pages != nullptr) {
    platform::withhold_from_children(pages, slot_bytes);
    // Pinning would fault the pages in too, but for one thread at a time.
    for (int64_t at = 0; at < slot_bytes; at += 4096) pages[at] = std::byte{};
    try {
      if (device.pin({pages, pages + slot_bytes})) return;
    } catch (...) {
      platform::unmap_pages(pages, slot_bytes);
      throw;
    }
    platform::unmap_pages(pages, slot_bytes);
  }
  fail(TOW_ERROR_OUT_OF_MEMORY, device.traits().name, " could not pin host memory for staging");
}

Ring::Slot::~Slot() {
  device.unpin({pages, pages + slot_bytes});
  platform::unmap_pages(pages, slot_bytes);
}

Ring::Slots Ring::take() {
  Slots taken;
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [this] { return !idle_.empty() || slots_ < most_slots; });
  if (!idle_.empty() && (slots_ == most_slots || idle_.front().last_use->done())) {
    taken.splice(taken.end(), idle_, idle_.begin());
    return taken;
  }
  ++slots_;
  lock.unlock();
  try {
    taken.emplace_back(device_);
  } catch (...) {
    lock.lock();
    --slots_;
    returned_.notify_one();
    throw;
  }
  return taken;
}

void Ring::put_back(Slots& taken) {
  const std::lock_guard lock(mutex_);
  idle_.splice(idle_.end(), taken);
  returned_.notify_one();
}

template <class Use>
void Ring::with_slot(Queue& queue, const Matrix& shape, const Use& use) {
  Slots taken = take();
  Slot& slot = taken.front();
  try {
    slot.last_use->wait();
    use(Matrix::column_major(slot.pages, shape.type, shape.rows, shape.columns), *slot.last_use);
  } catch (...) {
    // The event may not cover a transfer that did start.
    if_alive(device_, [&] { queue.finish(); });
    put_back(taken);
    throw;
  }
  put_back(taken);
}

void Ring::upload(Queue& queue, Matrix host, Matrix device) {
  with_slot(queue, host, [&](Matrix staged, Event& event) {
    platform::copy_for_device(host, staged);
    queue.transfer(staged, device);
    queue.record(event);
  });
}

void Ring::download(Queue& queue, Matrix device, Matrix host) {
  with_slot(queue, host, [&](Matrix staged, Event& event) {
    queue.transfer(device, staged);
    queue.record(event);
    event.wait();
    copy_on_host(staged, host);
  });
}

void Ring::lend(Queue& queue, FunctionRef<void(std::byte*, Event&)> use) {
  with_slot(queue, {}, [&](Matrix slot, Event& event) { use(slot.data, event); });
}

void Ring::trim() {
  Slots freed;
  const std::lock_guard lock(mutex_);
  for (Slot& slot : idle_) slot.last_use->wait();
  freed.swap(idle_);
  slots_ -= static_cast<int>(freed.size());
  returned_.notify_all();
}

}  // namespace towline
