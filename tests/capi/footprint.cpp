// How much memory a large solve takes, on the host and on the GPU.
#include <algorithm>

#include "tests/support/cases.hpp"
#include "tests/support/driver.hpp"

namespace test {
namespace {

constexpr int64_t kLargeOrder = 16384;

TEST_ON_GPU("a large solve adds at most 512 MiB of host memory", "[large]") {
  const SparseSystem system(TOW_COMPLEX128, kLargeOrder, TOW_ROW_MAJOR);
  REQUIRE(System().solves_on(device));
  const int64_t before = resident_bytes();
  const int64_t peak = peak_resident_bytes(
      [&] { REQUIRE(ok(system.solve(system.a, nullptr, Context(device, 2 * system.bytes)))); });
  CHECK(system.is_solved());
  CHECK(peak - before <= 512 * kMiB);
}

TEST_ON_GPU("a large solve takes at most 1.5 times the matrix and 2 GiB of the GPU", "[alone]") {
  tow_device_info gpu{};
  gpu.size = sizeof gpu;
  REQUIRE(ok(tow_device_describe(0, &gpu)));
  const int64_t order = gpu.memory > 8192 * kMiB ? kLargeOrder : kLargeOrder / 2;
  const SparseSystem system(TOW_COMPLEX128, order, TOW_ROW_MAJOR);
  const int64_t bound = system.bytes * 3 / 2 + 2048 * kMiB;
  cu::use_primary_context();
  const int64_t before = cu::free_memory();
  const Context context(device, bound);
  // The driver's own figure also counts what cuBLAS and the kernels take.
  int64_t least_free = before;
  Call call;
  call.progress_data = &least_free;
  call.progress = [](double, void* data) {
    int64_t& least = *static_cast<int64_t*>(data);
    least = std::min(least, cu::free_memory());
    return 0;
  };
  REQUIRE(ok(system.solve(system.a, &call, context)));
  CHECK(system.is_solved());
  INFO(call.result.reason);
  CHECK(std::string(call.result.method) == "mixed lu");
  CHECK(before - least_free >= system.bytes);
  CHECK(before - least_free <= bound);
}

TEST_ON_GPU("a large solve runs in full precision when only the matrix fits", "[large]") {
  const tow_order order = GENERATE(as<int32_t>(), TOW_ROW_MAJOR, TOW_COLUMN_MAJOR);
  const SparseSystem system(TOW_FLOAT64, kLargeOrder, order);
  const Context context(device, system.bytes + 128 * kMiB);
  Call call;
  CAPTURE(order);
  REQUIRE(ok(system.solve(system.a, &call, context)));
  CHECK(system.is_solved());
  CHECK_THAT(call.result.method, Catch::Matches("(lean )?lu"));
  CHECK_THAT(call.result.reason, Catch::Contains("no memory"));

  if (order == TOW_ROW_MAJOR) return;
  INFO("a device array that may be overwritten is the only copy");
  const Buffer a(TOW_MEMORY_DEVICE, system.a, order, context);
  call.flags = TOW_OVERWRITE_A;
  REQUIRE(ok(system.solve(a.view, &call, context)));
  CHECK(system.is_solved());
}

}  // namespace
}  // namespace test
