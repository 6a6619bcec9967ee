#include "core/runtime/context.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/platform/process.hpp"
#include "core/runtime/device_state.hpp"
#include "core/runtime/handles.hpp"

namespace towline {
namespace {

thread_local uintptr_t thread_default = 0;

constexpr auto contexts = lasting<HandleTable<const Context>>;

// The tests can give every context that has no limit one of so many MiB.
int64_t limit_in_tests() {
  const char* const setting = platform::environment("TOWLINE_TEST_MEMORY_LIMIT");
  return setting != nullptr
             ? std::clamp<int64_t>(std::strtoll(setting, nullptr, 10), 0, 1 << 30) << 20
             : 0;
}

}  // namespace

Context::Context(std::optional<DeviceRequest> device, int threads, int64_t memory_limit)
    : device_(std::move(device)),
      threads_(threads > 0 ? threads : threads_for_this_rank()),
      account_(open_account(memory_limit > 0 ? memory_limit : limit_in_tests())) {}

Pool::Usage Context::gpu_usage() const {
  Pool::Usage total;
  DeviceState::each([&](DeviceState& state) {
    if (state.gpu() == on_host || !state.device().alive()) return;
    const Pool::Usage usage = state.pool().usage(account_.get());
    total = {total.in_use + usage.in_use, total.kept + usage.kept};
  });
  return total;
}

void Context::release_memory() const {
  DeviceState::each([&](DeviceState& state) {
    state.pool().trim(account_.get());
    state.trim();
  });
}

uintptr_t add_context(const Context& context) {
  return contexts().add(std::make_shared<const Context>(context));
}

std::shared_ptr<const Context> find_context(uintptr_t handle) {
  if (handle == 0) handle = thread_default;
  if (handle != 0) return contexts().get(handle);
  struct Default {
    std::shared_ptr<const Context> context = std::make_shared<const Context>(std::nullopt, 0, 0);
  };
  return lasting<Default>().context;
}

void release_context(uintptr_t handle) {
  if (thread_default == handle) thread_default = 0;
  const auto context = contexts().remove(handle);
  DeviceState::each([&](DeviceState& state) { state.pool().trim(context->account().get()); });
}

uintptr_t set_default_context(uintptr_t handle) {
  if (handle != 0) contexts().get(handle);
  return std::exchange(thread_default, handle);
}

}  // namespace towline
