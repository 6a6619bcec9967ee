#include "core/runtime/pins.hpp"

#include <algorithm>
#include <list>
#include <vector>

namespace towline {
namespace {

struct Pin {
  Extent extent;
  std::shared_ptr<Registration> registration;
};

constexpr auto pins = lasting<std::list<Pin>>;

// A pin inside an earlier one shares its registration, which then lasts as long as either.
std::shared_ptr<Registration> registration_around(Extent extent) {
  std::vector<std::shared_ptr<Registration>> found;
  {
    const platform::ProcessLock lock;
    for (const Pin& earlier : pins()) {
      if (earlier.registration && earlier.registration->extent().contains(extent)) {
        found.push_back(earlier.registration);
      }
    }
  }
  const auto alive = std::ranges::find_if(
      found, [](const auto& candidate) { return candidate->device().alive(); });
  return alive != found.end() ? *alive : nullptr;
}

// Null if the task asks for the CPU or no GPU can be used.
DeviceState* gpu_for_pinning(const Task& task) {
  if (task.device().kind == DeviceRequest::Kind::cpu) return nullptr;
  try {
    return &task.gpu();
  } catch (const Error& error) {
    if (!error.blames_the_device()) throw;
    return nullptr;
  }
}

void require_host(const Array& array) {
  if (array.gpu != on_host) fail(TOW_ERROR_ARGUMENT, "the array is in device memory");
}

}  // namespace

std::shared_ptr<Registration> Registration::make(Task& task, Extent extent) {
  DeviceState* const state = extent.bytes() > 0 ? gpu_for_pinning(task) : nullptr;
  if (state == nullptr) return nullptr;
  Device& device = state->device();
  auto registration = std::make_shared<Registration>(device, extent);
  bool usable = false;
  const bool reached = if_alive(device, [&] {
    registration->pinned_ = !device.is_pinned(extent) && device.pin(extent);
    usable = registration->pinned_ || device.is_pinned(extent);
  });
  if (reached && !usable) {
    task.outcome.warn(TOW_WARNING_NOT_PINNED,
                      text("the driver would not pin ", extent.bytes(),
                           " bytes: they may overlap pinned memory, or be a file mapping; "
                           "they work as ordinary memory"));
  }
  return registration->pinned_ ? registration : nullptr;
}

std::shared_ptr<Registration> Registration::make(Device& device, Extent extent) {
  auto registration = std::make_shared<Registration>(device, extent);
  registration->pinned_ = device.pin(extent);
  return registration->pinned_ ? registration : nullptr;
}

Registration::~Registration() {
  if (pinned_) if_alive(device_, [this] { device_.unpin(extent_); });
}

void pin(Task& task, const Array& array) {
  require_host(array);
  const Extent extent = array.extent();
  std::list<Pin> fresh{{extent, registration_around(extent)}};
  if (!fresh.front().registration) fresh.front().registration = Registration::make(task, extent);
  const platform::ProcessLock lock;
  // Those without a registration go first, so that they are undone before the one they rely on.
  pins().splice(fresh.front().registration ? pins().end() : pins().begin(), fresh);
}

void unpin(const Array& array) {
  require_host(array);
  std::list<Pin> removed;
  const platform::ProcessLock lock;
  const auto place = std::ranges::find(pins(), array.extent(), &Pin::extent);
  if (place == pins().end()) fail(TOW_ERROR_ARGUMENT, "the array was not pinned with tow_pin");
  removed.splice(removed.end(), pins(), place);
}

}  // namespace towline
