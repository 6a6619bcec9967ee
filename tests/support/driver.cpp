#include "tests/support/driver.hpp"

#include "tests/support/host.hpp"

namespace test::cu {
namespace {

constexpr const char* kKernels = R"(
.version 7.0
.target sm_75
.address_size 64

.visible .entry delay(.param .u64 nanoseconds) {
  .reg .u64 %now, %end;
  .reg .pred %early;
  ld.param.u64 %end, [nanoseconds];
  mov.u64 %now, %globaltimer;
  add.u64 %end, %end, %now;
again:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %end;
  @%early bra again;
  ret;
}

.visible .entry fault() {
  trap;
}
)";

void launch(const char* name, void* stream, void** arguments) {
  using U = unsigned;
  void* module = nullptr;
  void* kernel = nullptr;
  Function<void**, const void*>{"cuModuleLoadData"}(&module, kKernels);
  Function<void**, void*, const char*>{"cuModuleGetFunction"}(&kernel, module, name);
  Function<void*, U, U, U, U, U, U, U, void*, void**, void**>{"cuLaunchKernel"}(
      kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}

}  // namespace

void* symbol(const char* name) {
  void* const found = driver_symbol(name);
  if (found == nullptr) throw std::runtime_error(std::string("the driver has no ") + name);
  return found;
}

void* use_primary_context() {
  void* context = nullptr;
  init(0);
  retain_primary(&context, 0);
  set_current(context);
  return context;
}

void* current_context() {
  void* context = nullptr;
  get_current(&context);
  return context;
}

int64_t free_memory() {
  size_t available = 0;
  size_t total = 0;
  memory_info(&available, &total);
  return static_cast<int64_t>(available);
}

void copy(void* to, const void* from, size_t bytes) {
  copy_async(to, from, bytes, nullptr);
  synchronize();
}

void launch_delay(void* stream, uint64_t milliseconds) {
  uint64_t nanoseconds = milliseconds * 1'000'000;
  void* arguments[] = {&nanoseconds};
  launch("delay", stream, arguments);
}

void launch_trap() { launch("fault", nullptr, nullptr); }

Memory::Memory(size_t bytes, const void* contents) {
  use_primary_context();
  allocate(&data_, bytes);
  if (contents != nullptr) copy(data_, contents, bytes);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has shown that the driver is there.
Memory::~Memory() { release.status(data_); }

}  // namespace test::cu
