#include "core/runtime/context.hpp"

#include <utility>

#include "core/runtime/handles.hpp"
#include "core/runtime/station.hpp"

namespace towline {
namespace {

thread_local uintptr_t thread_default = 0;

// Never destroyed, like the other tables: the host's static destructors may still call.
HandleTable<const Context>& contexts() {
  static auto* const table = new HandleTable<const Context>("context", 0xC1);
  return *table;
}

}  // namespace

Context::Context(std::optional<DeviceRequest> device, int threads, int64_t memory_limit)
    : device_(std::move(device)),
      threads_(threads > 0 ? threads : threads_for_this_rank()),
      account_(open_account(memory_limit)) {}

Pool::Usage Context::gpu_usage() const {
  Pool::Usage total;
  for (Station* station = Station::first(); station != nullptr; station = station->next()) {
    if (station->gpu() == on_host || !station->device().alive()) continue;
    const Pool::Usage usage = station->pool().usage(account_.get());
    total.in_use += usage.in_use;
    total.kept += usage.kept;
  }
  return total;
}

void Context::release_memory() const {
  for (Station* station = Station::first(); station != nullptr; station = station->next()) {
    station->pool().trim(account_.get());
    station->trim();
  }
}

uintptr_t add_context(const Context& context) {
  return contexts().add(std::make_shared<const Context>(context));
}

std::shared_ptr<const Context> find_context(uintptr_t handle) {
  if (handle == 0) handle = thread_default;
  if (handle != 0) return contexts().get(handle);
  static const auto* const process_default =
      new std::shared_ptr<const Context>(std::make_shared<const Context>(std::nullopt, 0, 0));
  return *process_default;
}

void release_context(uintptr_t handle) {
  if (thread_default == handle) thread_default = 0;
  const auto context = contexts().remove(handle);
  for (Station* station = Station::first(); station != nullptr; station = station->next()) {
    station->pool().trim(context->account().get());
  }
}

uintptr_t set_default_context(uintptr_t handle) {
  if (handle != 0) contexts().get(handle);
  return std::exchange(thread_default, handle);
}

}  // namespace towline
