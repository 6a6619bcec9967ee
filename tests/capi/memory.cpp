// Host and pinned memory, and copies. One program must work with and without a GPU.
#include "tests/support/cases.hpp"

namespace test {
namespace {

tow_array bytes_of(const Pages& pages, int64_t first, int64_t count) {
  return tow_vector(pages.data() + first, TOW_FLOAT64, count / 8);
}

std::vector<tow_memory> memories_of(std::string_view device) {
  if (device == "cpu") return {TOW_MEMORY_HOST, TOW_MEMORY_PINNED};
  return {TOW_MEMORY_DEVICE};
}

TEST_ON_EACH_DEVICE("a buffer is aligned, contiguous, and found by its address", "[memory]") {
  const tow_memory memory = GENERATE_COPY(from_range(memories_of(device)));
  const tow_order order = GENERATE(as<int32_t>(), TOW_ROW_MAJOR, TOW_COLUMN_MAJOR);
  const Buffer buffer(memory, TOW_INT32, {2, 3, 5}, order);
  const tow_array& view = buffer.view;
  using Axes = std::vector<int64_t>;
  CHECK(reinterpret_cast<uintptr_t>(view.data) % 256 == 0);
  CHECK((view.dtype == TOW_INT32 && view.rank == 3 && view.flags == 0));
  CHECK(Axes(view.shape, view.shape + 3) == Axes{2, 3, 5});
  CHECK(Axes(view.strides, view.strides + 3) ==
        (order == TOW_ROW_MAJOR ? Axes{60, 20, 4} : Axes{4, 8, 24}));
  if (memory != TOW_MEMORY_PINNED || tow_device_count() > 0) {
    CHECK(view.memory == memory);
    CHECK(kind_of(static_cast<char*>(view.data) + 119) == memory);
  }

  tow_buffer found = nullptr;
  CHECK(ok(tow_buffer_find(view.data, &found)));
  CHECK(found == buffer.handle);
  CHECK(tow_buffer_find(static_cast<char*>(view.data) + 4, &found) < 0);
  CHECK(ok(tow_free(buffer)));
  CHECK(tow_buffer_find(view.data, &found) < 0);
}

TEST_ON_EACH_DEVICE("empty buffers and scalars have addresses of their own", "[memory]") {
  const tow_memory memory = GENERATE_COPY(from_range(memories_of(device)));
  const Buffer empty(memory, TOW_FLOAT64, {0, 3});
  const Buffer other(memory, TOW_FLOAT64, {0});
  const Buffer scalar(memory, TOW_FLOAT64, {});
  for (const Buffer* buffer : {&empty, &other, &scalar}) {
    tow_buffer found = nullptr;
    CHECK(buffer->view.data != nullptr);
    CHECK(ok(tow_buffer_find(buffer->view.data, &found)));
    CHECK(found == buffer->handle);
  }
}

TEST_ON_EACH_DEVICE("an impossible allocation is an error, and the next call works", "[memory]") {
  const tow_memory memory = GENERATE_COPY(from_range(memories_of(device)));
  const auto allocate = [](tow_dtype dtype, const std::vector<int64_t>& shape, tow_order order,
                           tow_memory where) {
    tow_buffer buffer = nullptr;
    const tow_status status = tow_allocate(nullptr, dtype, static_cast<int32_t>(shape.size()),
                                           shape.data(), order, where, &buffer, nullptr);
    CHECK(buffer == nullptr);
    return status;
  };
  constexpr int64_t huge = int64_t{1} << 50;
  CHECK(gives(allocate(TOW_FLOAT64, {huge}, TOW_ROW_MAJOR, memory), TOW_ERROR_OUT_OF_MEMORY));
  CHECK(allocate(TOW_FLOAT64, {huge, huge}, TOW_ROW_MAJOR, memory) < 0);
  CHECK(allocate(TOW_FLOAT64, {INT64_MAX / 8}, TOW_ROW_MAJOR, memory) < 0);
  CHECK(gives(allocate(TOW_FLOAT64, {2, -1}, TOW_ROW_MAJOR, memory), TOW_ERROR_SHAPE));
  CHECK(gives(allocate(TOW_FLOAT64, std::vector<int64_t>(9, 1), TOW_ROW_MAJOR, memory),
              TOW_ERROR_SHAPE));
  CHECK(gives(allocate(0, {2}, TOW_ROW_MAJOR, memory), TOW_ERROR_TYPE));
  CHECK(gives(allocate(TOW_FLOAT64, {2}, 3, memory), TOW_ERROR_ARGUMENT, {"order"}));
  CHECK(gives(allocate(TOW_FLOAT64, {2}, TOW_ROW_MAJOR, 4), TOW_ERROR_ARGUMENT, {"memory"}));
  tow_buffer buffer = nullptr;
  CHECK(
      gives(tow_allocate(nullptr, TOW_FLOAT64, 1, nullptr, TOW_ROW_MAJOR, memory, &buffer, nullptr),
            TOW_ERROR_ARGUMENT, {"shape"}));
  CHECK(System().solves_on(device));
}

TEST_ON_EACH_DEVICE("a problem too large for memory is an error, and the next works", "[memory]") {
  const System system;
  constexpr int64_t n = 1 << 22;
  const Pages pages(n * 8);
  const tow_array x = tow_vector(pages.data(), TOW_FLOAT64, n);
  tow_array a = block(system.a, 0, 0, n, n);
  a.strides[0] = a.strides[1] = 0;
  Call call(device);
  call.check = TOW_CHECK_NONE;
  CHECK(gives(tow_solve(nullptr, &a, &x, &x, &call), TOW_ERROR_OUT_OF_MEMORY, {"solve: "}));
  CHECK(system.solves_on(device));
}

TEST_CASE("device memory needs a GPU") {
  const Context context("cuda:63");
  CHECK_THROWS_WITH(Buffer(TOW_MEMORY_DEVICE, TOW_FLOAT64, {2}, TOW_ROW_MAJOR, context),
                    Catch::Contains("cuda"));
}

TEST_CASE("600 MiB of pinned memory takes about 600 MiB, and is returned", "[large]") {
  constexpr int64_t size = 600 * kMiB;
  const Buffer starts_the_gpu(TOW_MEMORY_PINNED, TOW_FLOAT64, {1});
  const int64_t before = resident_bytes();
  {
    const Buffer buffer(TOW_MEMORY_PINNED, TOW_FLOAT64, {size / 8});
    touch(buffer.view.data, size);
    CHECK(resident_bytes() - before == Approx(size).margin(30 * kMiB));
  }
  CHECK(resident_bytes() - before < 30 * kMiB);
}

TEST_ON_EACH_DEVICE("pinned arrays, allocated or the caller's, are ordinary arrays", "[memory]") {
  const System system(TOW_COMPLEX128, 300, 2, each_layout());
  CAPTURE(system.a.strides[0], system.a.strides[1]);
  REQUIRE(ok(tow_pin(nullptr, &system.a, nullptr)));
  if (tow_device_count() > 0) CHECK(kind_of(system.a.data) == TOW_MEMORY_PINNED);
  CHECK(system.solves_on(device));
  CHECK(ok(tow_unpin(&system.a)));
  CHECK(kind_of(system.a.data) == TOW_MEMORY_HOST);

  const Buffer a(TOW_MEMORY_PINNED, system.a, TOW_ROW_MAJOR);
  const Buffer x(TOW_MEMORY_PINNED, system.b);
  const Call call(device);
  CHECK(ok(tow_solve(nullptr, &a.view, &x.view, &x.view, &call)));
  CHECK(backward_error(system.a, system.b, x.view) < kErrorBound);
}

TEST_CASE("pins are counted") {
  const Pages pages(kMiB);
  const tow_array whole = bytes_of(pages, 0, kMiB);
  const tow_array second = GENERATE(true, false) ? whole : bytes_of(pages, 8192, 8192);
  CHECK(ok(tow_pin(nullptr, &whole, nullptr)));
  CHECK(ok(tow_pin(nullptr, &second, nullptr)));
  CHECK(ok(tow_unpin(&second)));
  if (tow_device_count() > 0) CHECK(kind_of(second.data) == TOW_MEMORY_PINNED);
  CHECK(ok(tow_unpin(&whole)));
  CHECK(kind_of(second.data) == TOW_MEMORY_HOST);
  CHECK(gives(tow_unpin(&whole), TOW_ERROR_ARGUMENT, {"unpin: "}));
}

TEST_CASE("pinning an empty array, or a pinned buffer, changes nothing") {
  const Buffer buffer(TOW_MEMORY_PINNED, TOW_FLOAT64, {GENERATE(0, 5000)});
  const tow_memory before = kind_of(buffer.view.data);
  CHECK(ok(tow_pin(nullptr, &buffer.view, nullptr)));
  CHECK(ok(tow_unpin(&buffer.view)));
  CHECK(kind_of(buffer.view.data) == before);
}

TEST_ON_EACH_DEVICE("a partly pinned array warns, and still works", "[memory]") {
  const System system(TOW_FLOAT64, 300);
  const tow_array part = block(system.a, 0, GENERATE(0, 100, 200), 300, 100);
  REQUIRE(ok(tow_pin(nullptr, &part, nullptr)));
  CHECK(gives(tow_pin(nullptr, &system.a, nullptr),
              tow_device_count() > 0 ? TOW_WARNING_NOT_PINNED : TOW_OK));
  CHECK(system.solves_on(device));
  CHECK(ok(tow_unpin(&part)));
  CHECK(system.solves_on(device));
  CHECK(ok(tow_unpin(&system.a)));
  CHECK(kind_of(part.data) == TOW_MEMORY_HOST);
}

TEST_ON_EACH_DEVICE("neighbours in one page can be pinned and unpinned apart", "[memory]") {
  const System system;
  const Pages pages(4096);
  const tow_array a = tow_matrix(pages.data(), TOW_FLOAT64, 2, 2, TOW_COLUMN_MAJOR);
  const tow_array x = bytes_of(pages, 32, 16);
  assign(a, system.a);
  CHECK(ok(tow_pin(nullptr, &a, nullptr)));
  CHECK(tow_pin(nullptr, &x, nullptr) >= 0);
  CHECK(ok(tow_unpin(&a)));
  const Call call(device);
  CHECK(ok(tow_solve(nullptr, &a, &system.b, &x, &call)));
  CHECK(near(x, {1, 2}));
  CHECK(ok(tow_unpin(&x)));
  CHECK(kind_of(x.data) == TOW_MEMORY_HOST);
}

TEST_ON_EACH_DEVICE("file mappings and read-only pages can be pinned twice", "[memory]") {
  const auto [in_file, read_only] =
      GENERATE(table<bool, bool>({{true, false}, {true, true}, {false, true}}));
  CAPTURE(in_file, read_only);
  const System system(TOW_FLOAT64, 256);
  const Pages pages(kMiB, in_file);
  const tow_array a = tow_matrix(pages.data(), TOW_FLOAT64, 256, 256, TOW_COLUMN_MAJOR);
  assign(a, system.a);
  if (read_only) pages.make_read_only();
  const tow_status status = tow_pin(nullptr, &a, nullptr);
  CHECK((status == TOW_OK || (status == TOW_WARNING_NOT_PINNED && tow_device_count() > 0)));
  CHECK(gives(tow_pin(nullptr, &a, nullptr), status));
  const Call call(device);
  CHECK(ok(tow_solve(nullptr, &a, &system.b, &system.x, &call)));
  CHECK(system.error() < kErrorBound);
  if (!read_only) {
    CHECK(ok(tow_inv(nullptr, &system.a, &a, &call)));
    CHECK(ok(tow_matmul(nullptr, 0, 0, nullptr, &a, &system.b, nullptr, &system.x, &call)));
    CHECK(system.error() < kErrorBound);
  }
  CHECK(ok(tow_unpin(&a)));
  CHECK(ok(tow_unpin(&a)));
  CHECK(System().solves_on(device));
}

TEST_CASE("ordinary addresses are host memory") {
  static const int constant = 1;
  const std::vector<int> heap(1);
  tow_memory memory = TOW_MEMORY_AUTO;
  int32_t index = 5;
  for (const int* address : {&constant, heap.data(), static_cast<const int*>(&index)}) {
    CHECK(ok(tow_memory_kind(address, &memory, &index)));
    CHECK((memory == TOW_MEMORY_HOST && index == -1));
  }
}

TEST_ON_EACH_DEVICE("a copy keeps every element between any two layouts", "[memory]") {
  const tow_dtype dtype = GENERATE(as<int32_t>(), TOW_INT32, TOW_INT64, TOW_COMPLEX128);
  const Array source(dtype, 37, 70, each_layout());
  const Array destination(dtype, 37, 70, GENERATE(from_range(kLayouts)));
  fill_random(source, 1);
  const tow_order order = GENERATE(as<int32_t>(), TOW_ROW_MAJOR, TOW_COLUMN_MAJOR);
  const Buffer between(memories_of(device).front(), source, order);
  CAPTURE(dtype, order, source.strides[0], destination.strides[0]);
  CHECK(ok(tow_copy(nullptr, &between.view, &destination, nullptr)));
  CHECK(distance(source, destination) == 0);
  CHECK(destination.gaps_are_untouched());
}

TEST_ON_EACH_DEVICE("a copy takes every rank", "[memory]") {
  const int32_t rank = GENERATE(range<int32_t>(0, TOW_MAX_RANK + 1));
  const std::vector<int64_t> shape(rank, 2);
  const Buffer source(TOW_MEMORY_HOST, TOW_INT32, shape, TOW_ROW_MAJOR);
  const Buffer result(TOW_MEMORY_HOST, TOW_INT32, shape, TOW_COLUMN_MAJOR);
  for (int32_t i = 0; i < 1 << rank; ++i) static_cast<int32_t*>(source.view.data)[i] = i;
  const Buffer first(memories_of(device).front(), source.view, TOW_COLUMN_MAJOR);
  const Buffer second(memories_of(device).front(), first.view, TOW_ROW_MAJOR);
  REQUIRE(ok(tow_copy(nullptr, &second.view, &result.view, nullptr)));

  // With every extent 2, the other order reverses the bits of an index.
  std::vector<int32_t> expected(size_t{1} << rank);
  for (int32_t i = 1; i < 1 << rank; ++i) expected[i] = expected[i / 2] / 2 | (i % 2) << (rank - 1);
  const auto* const found = static_cast<const int32_t*>(result.view.data);
  CHECK(std::vector(found, found + expected.size()) == expected);
}

TEST_ON_EACH_DEVICE("a copy may overlap its source", "[memory]") {
  constexpr int64_t n = 200;
  const Array original(TOW_FLOAT64, n + 1, n + 1);
  fill_random(original, 1);
  const Buffer parent(memories_of(device).front(), original);
  tow_array destination = block(parent.view, 0, 0, n, n);
  SECTION("exactly") {}
  SECTION("shifted") { destination = block(parent.view, 1, 1, n, n); }
  SECTION("transposed") { std::swap(destination.strides[0], destination.strides[1]); }
  const tow_array source = block(parent.view, 0, 0, n, n);
  REQUIRE(ok(tow_copy(nullptr, &source, &destination, nullptr)));
  CHECK(distance(Buffer(TOW_MEMORY_HOST, destination).view, original) == 0);
}

TEST_CASE("a copy needs one shape and type, and a destination that can be written") {
  const Array source(TOW_FLOAT64, 3, 2);
  const auto copy_to = [&](const tow_array& to) {
    return tow_copy(nullptr, &source, &to, nullptr);
  };
  CHECK(gives(copy_to(Array(TOW_FLOAT64, 2, 3)), TOW_ERROR_SHAPE, {"copy: "}));
  CHECK(gives(copy_to(Array(TOW_INT64, 3, 2)), TOW_ERROR_TYPE, {"copy: "}));
  Array destination(TOW_FLOAT64, 3, 2);
  SECTION("read-only") { destination.flags = TOW_ARRAY_READ_ONLY; }
  SECTION("broadcast") { destination.strides[0] = 0; }
  CHECK(gives(copy_to(destination), TOW_ERROR_ARGUMENT, {"destination"}));
}

}  // namespace
}  // namespace test
