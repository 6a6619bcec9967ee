// Device arrays, memory that others allocated or pinned, and the memory that a context holds.
#include <deque>

#include "tests/support/cases.hpp"
#include "tests/support/driver.hpp"

namespace test {
namespace {

// An array with the same bytes and strides, in device memory that Towline has never seen.
struct Mirror {
  explicit Mirror(const Array& array)
      : size(array.bytes().size()),
        memory(size, array.bytes().data()),
        view(array.rebased(memory.data())) {}

  Bytes bytes() const {
    Bytes result(size);
    cu::copy(result.data(), memory.data(), size);
    return result;
  }
  void copy_to(const Array& array) const {
    cu::copy(const_cast<unsigned char*>(array.bytes().data()), memory.data(), size);
  }

  size_t size;
  cu::Memory memory;
  tow_array view;
};

std::string method_of_copy(const tow_array& source, const tow_array& destination) {
  const Call call;
  CHECK(ok(tow_copy(nullptr, &source, &destination, &call)));
  return call.result.method;
}

TEST_ON_GPU("foreign device arrays of every type and layout are solved in place", "[memory]") {
  const tow_dtype dtype = each_type();
  const Layout layout = each_layout();
  const System system(dtype, 133, 3, layout);
  const Mirror a(system.a);
  const Mirror b(system.b);
  const Mirror x(system.x);
  Call call;
  call.precision = each_precision();
  call.flags = each_permission();
  CAPTURE(dtype, layout, call.precision, call.flags);
  REQUIRE(ok(tow_solve(nullptr, &a.view, &b.view, &x.view, &call)));
  CHECK(call.ran_on("cuda:0"));
  x.copy_to(system.x);
  CHECK(system.error() < kErrorBound);
  CHECK(system.x.gaps_are_untouched());
  CHECK((b.bytes() == system.b.bytes()));
  if (call.flags == 0) CHECK((a.bytes() == system.a.bytes()));
}

TEST_ON_GPU("each array may be on the host or the GPU, wherever the work runs", "[memory]") {
  const int on_gpu = GENERATE(range(1, 8));
  const char* const where = GENERATE_COPY(as<const char*>(), "cpu", device);
  CAPTURE(on_gpu, where);
  const System system(TOW_FLOAT64, 50, 2);
  const auto memory = [&](int bit) { return on_gpu & bit ? TOW_MEMORY_DEVICE : TOW_MEMORY_HOST; };
  const Buffer a(memory(1), system.a, TOW_ROW_MAJOR);
  const Buffer b(memory(2), system.b);
  const Buffer x(memory(4), system.x);
  const Call call(where);
  CHECK(ok(tow_solve(nullptr, &a.view, &b.view, &x.view, &call)));
  CHECK(call.ran_on(where));
  CHECK(backward_error(system.a, system.b, Buffer(TOW_MEMORY_HOST, x.view).view) < kErrorBound);

  const Factorization lu(a.view, where);
  CHECK(ok(tow_factorization_solve(lu, TOW_TRANSPOSE, &b.view, &x.view, nullptr)));
  CHECK(ok(tow_copy(nullptr, &x.view, &system.x, nullptr)));
  CHECK(system.error(TOW_TRANSPOSE) < kErrorBound);
}

TEST_ON_GPU("an error leaves a device b that is also the output", "[memory]") {
  const System system;
  fill(system.a, {1, 2, 2, 4});
  const Mirror a(system.a);
  const Mirror b(system.b);
  CHECK(gives(tow_solve(nullptr, &a.view, &b.view, &b.view, nullptr), TOW_ERROR_SINGULAR));
  CHECK(b.bytes() == system.b.bytes());
}

TEST_ON_GPU("rcond and slogdet can be written to device memory", "[memory]") {
  const Factorization lu(System().a, GENERATE_COPY(as<const char*>(), "cpu", device));
  const Buffer results(TOW_MEMORY_DEVICE, TOW_FLOAT64, {3});
  const auto scalar = [&](int index) {
    return tow_scalar(static_cast<double*>(results.view.data) + index, TOW_FLOAT64);
  };
  const tow_array views[] = {scalar(0), scalar(1), scalar(2)};
  CHECK(ok(tow_factorization_rcond(lu, &views[0], nullptr)));
  CHECK(ok(tow_factorization_slogdet(lu, &views[1], &views[2], nullptr)));
  CHECK(near(Buffer(TOW_MEMORY_HOST, results.view).view, {0.4, 1, std::log(8.0)}));
}

TEST_ON_GPU("managed memory is accepted", "[memory]") {
  cu::use_primary_context();
  const System system(TOW_FLOAT64, 60);
  void* managed = nullptr;
  cu::allocate_managed(&managed, system.a.bytes().size(), 1);
  const tow_array a = system.a.rebased(managed);
  assign(a, system.a);
  const Call call(GENERATE_COPY(as<const char*>(), "cpu", device));
  CHECK(ok(tow_solve(nullptr, &a, &system.b, &system.x, &call)));
  CHECK(system.error() < kErrorBound);
  cu::release(managed);
}

TEST_ON_GPU("a call waits for the work that produces its device arrays", "[memory]") {
  const System system(TOW_FLOAT64, 40);
  const Mirror right(system.a);
  const Mirror a(Array(TOW_FLOAT64, 40, 40));
  const Call warm_up(GENERATE_COPY(as<const char*>(), "cpu", device));
  // Loading kernels and growing memory wait for the device, which would hide a missing wait.
  REQUIRE(ok(tow_solve(nullptr, &right.view, &system.b, &system.x, &warm_up)));

  void* own = nullptr;
  cu::create_stream(&own, cu::kNonBlocking);
  const uintptr_t named = GENERATE(0, 1, 2, 3);
  CAPTURE(named, warm_up.device);
  Call call(warm_up.device);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): 1 and 2 are CUDA's names for its default streams.
  call.stream = named == 3 ? own : reinterpret_cast<void*>(named);
  void* const producer = named == 0 ? own : call.stream;
  cu::launch_delay(producer, 50);
  cu::copy_async(a.memory.data(), right.memory.data(), a.size, producer);
  assign(system.x, system.b);
  CHECK(ok(tow_solve(nullptr, &a.view, &system.b, &system.x, &call)));
  CHECK(system.error() < kErrorBound);
  cu::synchronize();
  cu::destroy_stream(own);
}

TEST_ON_GPU("freeing device memory waits for the work that is queued", "[memory]") {
  cu::use_primary_context();
  const Buffer buffer(TOW_MEMORY_DEVICE, TOW_FLOAT64, {100});
  void* stream = nullptr;
  cu::create_stream(&stream, cu::kNonBlocking);
  cu::launch_delay(stream, 50);
  CHECK(ok(tow_free(buffer)));
  CHECK(cu::query_stream.status(stream) == 0);
  cu::destroy_stream(stream);
}

TEST_ON_GPU("a foreign device pointer is recognised, and cannot be pinned", "[memory]") {
  const cu::Memory memory(4096);
  cu::set_current(nullptr);
  tow_memory kind = TOW_MEMORY_AUTO;
  int32_t index = -1;
  CHECK(ok(tow_memory_kind(static_cast<char*>(memory.data()) + 100, &kind, &index)));
  CHECK((kind == TOW_MEMORY_DEVICE && index == 0));
  const tow_array view = tow_vector(memory.data(), TOW_FLOAT64, 8);
  CHECK(gives(tow_pin(nullptr, &view, nullptr), TOW_ERROR_ARGUMENT));
  cu::use_primary_context();
}

TEST_ON_GPU("pinned memory skips staging, whoever pinned it", "[memory]") {
  constexpr int64_t n = 2 * kMiB;
  cu::use_primary_context();
  const Pages pages(8 * n);
  const tow_array host = tow_vector(pages.data(), TOW_FLOAT64, n);
  fill_random(host, 1);
  const Buffer on_gpu(TOW_MEMORY_DEVICE, TOW_FLOAT64, {n});
  CHECK(method_of_copy(host, on_gpu.view) == "staged copy");

  const Buffer pinned(TOW_MEMORY_PINNED, TOW_FLOAT64, {n});
  CHECK(method_of_copy(on_gpu.view, pinned.view) == "copy");
  CHECK(distance(pinned.view, host) == 0);

  CHECK(ok(tow_pin(nullptr, &host, nullptr)));
  CHECK(method_of_copy(host, on_gpu.view) == "copy");
  CHECK(ok(tow_unpin(&host)));
  CHECK(method_of_copy(host, on_gpu.view) == "staged copy");

  cu::pin(host.data, 8 * n, 0);
  CHECK(kind_of(host.data) == TOW_MEMORY_PINNED);
  CHECK(method_of_copy(host, on_gpu.view) == "copy");
  CHECK(ok(tow_pin(nullptr, &host, nullptr)));
  CHECK(ok(tow_unpin(&host)));
  CHECK(cu::unpin.status(host.data) == 0);
}

TEST_ON_GPU("an array whose two ends others pinned is still copied whole", "[memory]") {
  cu::use_primary_context();
  const Pages pages(16 * kMiB);
  const tow_array host = tow_vector(pages.data(), TOW_FLOAT64, 2 * kMiB);
  fill_random(host, 1);
  cu::pin(pages.data(), kMiB, 0);
  cu::pin(pages.data() + 15 * kMiB, kMiB, 0);
  CHECK_NOTHROW([&] {
    const Buffer on_gpu(TOW_MEMORY_DEVICE, host);
    CHECK(distance(Buffer(TOW_MEMORY_HOST, on_gpu.view).view, host) == 0);
  }());
  cu::unpin(pages.data());
  cu::unpin(pages.data() + 15 * kMiB);
}

TEST_ON_GPU("the GPU can use the address of pinned memory", "[memory]") {
  cu::use_primary_context();
  const Buffer pinned(TOW_MEMORY_PINNED, TOW_FLOAT64, {1000});
  void* address = nullptr;
  cu::mapped_address(&address, pinned.view.data, 0);
  CHECK(address == pinned.view.data);
}

TEST_ON_GPU("a context counts what is in use, keeps the rest, and gives it back", "[memory]") {
  const Context context(device);
  const System system(TOW_FLOAT64, 1024);
  {
    const Buffer buffer(TOW_MEMORY_DEVICE, system.a, TOW_COLUMN_MAJOR, context);
    CHECK(describe(context).memory_in_use >= 8 * kMiB);
    const Factorization lu(buffer.view, device, context);
    CHECK(describe(context).memory_in_use >= 16 * kMiB);
    CHECK(ok(tow_release_memory(context)));
    CHECK(lu.solves(system));
  }
  CHECK(system.solves_on(device, context));
  const int64_t kept = describe(context).memory_kept;
  CHECK(kept >= 8 * kMiB);
  CHECK(system.solves_on(device, context));
  CHECK(describe(context).memory_kept == kept);
  CHECK(describe(context).memory_in_use == 0);
  CHECK(ok(tow_release_memory(context)));
  CHECK(describe(context).memory_kept == 0);
  CHECK(system.solves_on(device, context));
}

TEST_ON_GPU("memory in use and kept stays within the limit", "[memory]") {
  constexpr int64_t limit = 64 * kMiB;
  const Context context(device, limit);
  std::deque<Buffer> buffers;
  const auto allocate = [&](int64_t mebibytes) {
    buffers.emplace_back(TOW_MEMORY_DEVICE, TOW_FLOAT64, std::vector{mebibytes * kMiB / 8},
                         TOW_ROW_MAJOR, context);
    const tow_context_info info = describe(context);
    CHECK(info.memory_in_use + info.memory_kept <= limit);
  };
  for (const int64_t mebibytes : {10, 50, 20, 60, 30}) {
    buffers.clear();
    allocate(mebibytes);
  }
  CHECK_THROWS_WITH(allocate(40), Catch::Contains("memory_limit"));
  allocate(30);
}

TEST_ON_GPU("without room even for slabs cuda fails, and auto goes to the CPU", "[memory]") {
  const Context context("auto", kMiB / 4);
  const System system(TOW_FLOAT64, 1100);
  const Call on_gpu(device);
  CHECK(gives(system.solve(&on_gpu, context), TOW_ERROR_OUT_OF_MEMORY, {"memory_limit"}));
  const Call call;
  CHECK(ok(system.solve(&call, context)));
  CHECK(call.ran_on("cpu"));
  CHECK_THAT(call.result.reason, Catch::Contains("memory"));
  CHECK(system.error() < kErrorBound);
  CHECK(describe(context).memory_in_use == 0);
  CHECK(System().solves_on(device, context));
}

TEST_CASE("the limit does not count host memory") {
  const Context context("cpu", 1);
  CHECK_NOTHROW(Buffer(TOW_MEMORY_PINNED, TOW_FLOAT64, {1000}, TOW_ROW_MAJOR, context));
  CHECK(System(TOW_FLOAT64, 100).solves_on("cpu", context));
  CHECK(ok(tow_release_memory(context)));
}

TEST_ON_GPU("the driver gets back what a context gives up", "[alone]") {
  cu::use_primary_context();
  REQUIRE(System().solves_on(device));
  const Context context(device);
  const int64_t before = cu::free_memory();
  const Buffer buffer(TOW_MEMORY_DEVICE, TOW_FLOAT64, {600 * kMiB / 8}, TOW_ROW_MAJOR, context);
  CHECK(before - cu::free_memory() == Approx(600 * kMiB).margin(64 * kMiB));
  SECTION("on request") {
    CHECK(ok(tow_free(buffer)));
    CHECK(ok(tow_release_memory(context)));
  }
  SECTION("when it is released") {
    CHECK(ok(tow_free(buffer)));
    CHECK(ok(tow_context_release(context)));
  }
  SECTION("when its last buffer goes") {
    CHECK(ok(tow_context_release(context)));
    CHECK(ok(tow_free(buffer)));
  }
  CHECK(before - cu::free_memory() < 16 * kMiB);
}

}  // namespace
}  // namespace test
