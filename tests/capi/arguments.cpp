// What is refused before any work starts, and how it is reported.
#include <cmath>
#include <cstring>
#include <set>
#include <thread>

#include "tests/support/cases.hpp"

namespace test {
namespace {

// A struct as a later version of the header might declare it.
template <class Struct>
struct Grown {
  explicit Grown(const Struct& initial) : known(initial) { known.size = sizeof(Grown); }
  Struct known;
  std::array<unsigned char, 16> added{};
};

TEST_CASE("the version is the header's") {
  CHECK(tow_version() == std::to_string(TOW_VERSION_MAJOR) + "." +
                             std::to_string(TOW_VERSION_MINOR) + "." +
                             std::to_string(TOW_VERSION_PATCH));
}

TEST_CASE("every status has a name of its own") {
  std::set<std::string> names;
  for (tow_status status = TOW_ERROR_INTERNAL; status <= TOW_WARNING_NOT_PINNED; ++status) {
    const std::string name = tow_status_name(status);
    CHECK(name.starts_with(status < 0 ? "TOW_ERROR_" : status > 0 ? "TOW_WARNING_" : "TOW_OK"));
    CHECK(names.insert(name).second);
  }
  CHECK(std::string(tow_status_name(TOW_ERROR_SINGULAR)) == "TOW_ERROR_SINGULAR");
  CHECK(std::string(tow_status_name(INT32_MIN)) == "unknown");
  CHECK(std::string(tow_status_name(1000)) == "unknown");
}

TEST_CASE("the view functions describe contiguous memory") {
  const tow_dtype dtype = GENERATE(range<tow_dtype>(TOW_FLOAT32, TOW_INT64 + 1));
  const int64_t size = size_of(dtype);
  const char data{};
  const auto facts = [&](const tow_array& view) {
    CHECK((view.data == &data && view.dtype == dtype && view.flags == 0));
    CHECK(view.memory == TOW_MEMORY_AUTO);
    std::vector<int64_t> all(view.shape, view.shape + view.rank);
    all.insert(all.end(), view.strides, view.strides + view.rank);
    return all;
  };
  using Facts = std::vector<int64_t>;
  CHECK(facts(tow_scalar(&data, dtype)).empty());
  CHECK(facts(tow_vector(&data, dtype, 5)) == Facts{5, size});
  CHECK(facts(tow_matrix(&data, dtype, 3, 5, TOW_ROW_MAJOR)) == Facts{3, 5, 5 * size, size});
  CHECK(facts(tow_matrix(&data, dtype, 3, 5, TOW_COLUMN_MAJOR)) == Facts{3, 5, size, 3 * size});
}

TEST_CASE("a view made from bad arguments is refused by the call that gets it") {
  const System system;
  void* const data = system.a.data;
  const tow_array a = GENERATE_COPY(
      tow_matrix(data, TOW_FLOAT64, 2, 2, 0), tow_matrix(data, 99, 2, 2, TOW_ROW_MAJOR),
      tow_matrix(data, TOW_FLOAT64, -2, -2, TOW_ROW_MAJOR),
      tow_matrix(data, TOW_FLOAT64, INT64_MAX, INT64_MAX, TOW_ROW_MAJOR));
  CHECK(tow_solve(nullptr, &a, &system.b, &system.x, nullptr) < 0);
  CHECK_THAT(tow_last_error(), Catch::StartsWith("solve: a"));
}

TEST_CASE("a malformed array is refused by name, and nothing is written") {
  const System system;
  const Bytes before = system.x.bytes();
  const int which = GENERATE(0, 1, 2);
  const std::string name = std::string("solve: ") + "abx"[which];
  const auto solve_after = [&](void (*spoil)(tow_array&)) {
    tow_array arrays[] = {system.a, system.b, system.x};
    spoil(arrays[which]);
    return tow_solve(nullptr, &arrays[0], &arrays[1], &arrays[2], nullptr);
  };
  using A = tow_array&;
  CHECK(gives(solve_after([](A v) { v.data = nullptr; }), TOW_ERROR_ARGUMENT, {name}));
  CHECK(gives(solve_after([](A v) { v.flags = uint64_t{1} << 40; }), TOW_ERROR_ARGUMENT, {name}));
  CHECK(gives(solve_after([](A v) { v.memory = 4; }), TOW_ERROR_ARGUMENT, {name}));
  CHECK(gives(solve_after([](A v) { v.memory = TOW_MEMORY_DEVICE; }), TOW_ERROR_ARGUMENT, {name}));
  CHECK(gives(solve_after([](A v) { v.dtype = 0; }), TOW_ERROR_TYPE, {name}));
  CHECK(gives(solve_after([](A v) { v.dtype = 7; }), TOW_ERROR_TYPE, {name}));
  CHECK(gives(solve_after([](A v) { v.dtype = TOW_FLOAT32; }), TOW_ERROR_TYPE, {"float32"}));
  CHECK(gives(solve_after([](A v) { v.rank = -1; }), TOW_ERROR_SHAPE, {name}));
  CHECK(gives(solve_after([](A v) { v.rank = 0; }), TOW_ERROR_SHAPE, {name}));
  CHECK(gives(solve_after([](A v) { v.rank = TOW_MAX_RANK + 1; }), TOW_ERROR_SHAPE, {name}));
  CHECK(gives(solve_after([](A v) { v.shape[0] = -2; }), TOW_ERROR_SHAPE, {name}));
  CHECK(solve_after([](A v) { v.strides[0] = INT64_MIN; }) < 0);

  const tow_array* arrays[] = {&system.a, &system.b, &system.x};
  arrays[which] = nullptr;
  CHECK(gives(tow_solve(nullptr, arrays[0], arrays[1], arrays[2], nullptr), TOW_ERROR_ARGUMENT,
              {name}));
  CHECK(system.x.bytes() == before);
}

TEST_CASE("shapes that do not fit are refused with their sizes") {
  const auto solve = [](int64_t rows, int64_t columns, const Array& b, const Array& x) {
    const Array a(TOW_FLOAT64, rows, columns);
    return tow_solve(nullptr, &a, &b, &x, nullptr);
  };
  const Array short_vector(TOW_FLOAT64, 99, kVector);
  const Array vector(TOW_FLOAT64, 100, kVector);
  CHECK(gives(solve(100, 100, short_vector, short_vector), TOW_ERROR_SHAPE,
              {"solve: b has 99 rows, but a is 100 x 100"}));
  CHECK(gives(solve(100, 99, vector, vector), TOW_ERROR_SHAPE, {"solve: a", "100 x 99"}));
  CHECK(gives(solve(100, 100, vector, short_vector), TOW_ERROR_SHAPE, {"solve: x", "99"}));
  CHECK(gives(solve(100, 100, vector, {TOW_FLOAT64, 100, 1}), TOW_ERROR_SHAPE, {"solve: x"}));
  CHECK(gives(solve(100, 100, {TOW_FLOAT64, 100, 3}, {TOW_FLOAT64, 100, 2}), TOW_ERROR_SHAPE));
}

TEST_CASE("integers are not solved for") {
  const System system(GENERATE(as<int32_t>(), TOW_INT32, TOW_INT64));
  CHECK(gives(system.solve(), TOW_ERROR_TYPE, {"solve: a"}));
}

TEST_CASE("beside a stack, a b of one rank less holds vectors") {
  const std::array a{2.0, 1.0, 0.0, 4.0, 4.0, 2.0, 0.0, 8.0};
  std::array x{4.0, 8.0, 4.0, 8.0};
  const tow_array matrices{
      const_cast<double*>(a.data()), TOW_FLOAT64, 3, 0, 0, 0, {2, 2, 2}, {32, 16, 8}};
  const tow_array vectors = tow_matrix(x.data(), TOW_FLOAT64, 2, 2, TOW_ROW_MAJOR);
  CHECK(ok(tow_solve(nullptr, &matrices, &vectors, &vectors, nullptr)));
  CHECK(near(vectors, {1, 2, 0.5, 1}));
  const tow_array three = tow_matrix(x.data(), TOW_FLOAT64, 3, 1, TOW_ROW_MAJOR);
  CHECK(gives(tow_solve(nullptr, &matrices, &three, &three, nullptr), TOW_ERROR_SHAPE,
              {"do not broadcast"}));
}

TEST_CASE("shapes and strides beyond the rank are ignored, and so is a host array's device") {
  System system;
  for (tow_array* array : {&system.a, &system.b, &system.x}) {
    array->device = 77;
    for (int axis = array->rank; axis < TOW_MAX_RANK; ++axis) {
      array->shape[axis] = array->strides[axis] = INT64_MIN;
    }
  }
  CHECK(ok(system.solve()));
  CHECK(near(tow_vector(system.x.data, TOW_FLOAT64, 2), {1, 2}));
}

TEST_CASE("an output that is read-only, or overlaps itself, is refused") {
  System system(TOW_FLOAT64, 4, 2);
  SECTION("read-only") { system.x.flags = TOW_ARRAY_READ_ONLY; }
  SECTION("broadcast") { system.x.strides[1] = 0; }
  SECTION("columns that meet") { system.x.strides[1] = 3 * system.x.strides[0]; }
  SECTION("elements that meet") { system.x.strides[0] = 4; }
  CHECK(gives(system.solve(), TOW_ERROR_ARGUMENT, {"solve: x"}));
}

TEST_CASE("options out of range are refused by name") {
  const System system;
  const auto refused = [&](auto tow_options::* field, int value, std::string_view name) {
    tow_options options = TOW_OPTIONS_INIT;
    options.*field = value;
    return gives(system.solve(&options), TOW_ERROR_ARGUMENT, {name});
  };
  CHECK(refused(&tow_options::size, 0, "size"));
  CHECK(refused(&tow_options::assume_a, 7, "assume_a"));
  CHECK(refused(&tow_options::triangle, 3, "triangle"));
  CHECK(refused(&tow_options::flags, 8, "flags"));
  CHECK(refused(&tow_options::index_base, 2, "index_base"));
  CHECK(refused(&tow_options::index_base, -1, "index_base"));
  CHECK(refused(&tow_options::precision, 3, "precision"));
  CHECK(refused(&tow_options::check, 3, "check"));
  CHECK(refused(&tow_options::method, 3, "method"));
  CHECK(refused(&tow_options::reserved_2, 1, "reserved_2"));
  CHECK(refused(&tow_options::reserved, 1, "reserved"));
}

TEST_CASE("a misspelt device is refused and quoted") {
  const char* name = GENERATE("gpu", "CUDA", "cuda:", "cuda:-1", "cuda:1x", "cuda:0,", "cpu:0",
                              "cuda:0,cpu", "cuda:99999999999999999999", "%s%n");
  const Call call(name);
  CHECK(gives(System().solve(&call), TOW_ERROR_ARGUMENT, {name}));
  CHECK(std::string(call.result.device).empty());
  CHECK(call.result.status == TOW_ERROR_ARGUMENT);
  CHECK_THROWS_WITH(Context(name), Catch::Contains(name));
}

TEST_CASE("a very long device name is refused") {
  const std::string name(100'000, 'x');
  const Call call(name.c_str());
  CHECK(gives(System().solve(&call), TOW_ERROR_ARGUMENT));
  CHECK(strnlen(call.result.reason, sizeof call.result.reason) < sizeof call.result.reason);
}

TEST_CASE("options from a later header work until they ask for something unknown") {
  Grown options(tow_options TOW_OPTIONS_INIT);
  CHECK(ok(System().solve(&options.known)));
  options.added.back() = 1;
  CHECK(gives(System().solve(&options.known), TOW_ERROR_ARGUMENT));

  Grown context_options(tow_context_options TOW_CONTEXT_OPTIONS_INIT);
  tow_context context = nullptr;
  CHECK(ok(tow_context_create(&context, &context_options.known)));
  CHECK(ok(tow_context_release(context)));
  context_options.added.back() = 1;
  CHECK(gives(tow_context_create(&context, &context_options.known), TOW_ERROR_ARGUMENT));
  context_options.known.size = 0;
  CHECK(gives(tow_context_create(&context, &context_options.known), TOW_ERROR_ARGUMENT, {"size"}));
}

TEST_CASE("options are not read beyond their size") {
  Call call("cpu");
  call.size = offsetof(tow_options, index_base);
  call.index_base = call.precision = call.check = call.reserved = -1;
  CHECK(ok(System().solve(&call)));
  CHECK(call.ran_on("cpu"));
}

TEST_CASE("a report is written up to its size and no further") {
  Call call("cpu");
  SECTION("a shorter one") {
    call.result.size = offsetof(tow_report, method);
    call.result.method[0] = '?';
    CHECK(ok(System().solve(&call)));
    CHECK(ok(tow_last_report(&call.result)));
    CHECK(call.ran_on("cpu"));
    CHECK(call.result.size == offsetof(tow_report, method));
    CHECK(call.result.method[0] == '?');
  }
  SECTION("a longer one") {
    Grown report(call.result);
    call.report = &report.known;
    CHECK(ok(System().solve(&call)));
    CHECK(std::string(report.known.device) == "cpu");
    CHECK(report.known.size == sizeof report);
  }
  SECTION("one without a size") {
    call.result.size = 0;
    CHECK(gives(System().solve(&call), TOW_ERROR_ARGUMENT, {"size"}));
    CHECK(gives(tow_last_report(&call.result), TOW_ERROR_ARGUMENT, {"size"}));
    tow_context_info info{};
    CHECK(gives(tow_context_describe(nullptr, &info), TOW_ERROR_ARGUMENT, {"size"}));
  }
}

TEST_CASE("null in place of a result is an argument error") {
  const System system;
  const Buffer buffer(TOW_MEMORY_HOST, TOW_FLOAT64, {2});
  const Factorization lu(system.a, "cpu");
  const int64_t length = 2;
  const auto refused = [](tow_status status) { return gives(status, TOW_ERROR_ARGUMENT); };
  CHECK(refused(tow_last_report(nullptr)));
  CHECK(refused(tow_factor(nullptr, &system.a, nullptr, nullptr)));
  CHECK(refused(tow_factorization_solve(lu, TOW_NO_TRANSPOSE, &system.b, nullptr, nullptr)));
  CHECK(refused(tow_factorization_rcond(lu, nullptr, nullptr)));
  CHECK(refused(tow_factorization_slogdet(lu, nullptr, nullptr, nullptr)));
  CHECK(refused(tow_context_create(nullptr, nullptr)));
  CHECK(refused(tow_context_describe(nullptr, nullptr)));
  CHECK(refused(tow_add_library_folder(nullptr)));
  CHECK(refused(tow_allocate(nullptr, TOW_FLOAT64, 1, &length, TOW_ROW_MAJOR, TOW_MEMORY_HOST,
                             nullptr, nullptr)));
  CHECK(refused(tow_buffer_view(buffer, nullptr)));
  CHECK(refused(tow_buffer_find(buffer.view.data, nullptr)));
  CHECK(refused(tow_pin(nullptr, nullptr, nullptr)));
  CHECK(refused(tow_unpin(nullptr)));
  CHECK(refused(tow_memory_kind(&length, nullptr, nullptr)));
  CHECK(refused(tow_copy(nullptr, nullptr, &system.x, nullptr)));
  CHECK(refused(tow_copy(nullptr, &system.b, nullptr, nullptr)));
  CHECK(tow_device_describe(0, nullptr) < 0);
}

TEST_CASE("the last error and report belong to the thread, and success keeps the error") {
  const Call misspelt("here");
  REQUIRE(System().solve(&misspelt) < 0);
  tow_report fresh = TOW_REPORT_INIT;
  std::string fresh_error = "?";
  std::thread([&] {
    fresh_error = tow_last_error();
    tow_last_report(&fresh);
    const Call other("elsewhere");
    System().solve(&other);
  }).join();
  CHECK(fresh_error.empty());
  CHECK(std::string(fresh.device).empty());

  const Call call("cpu");
  CHECK(ok(System().solve(&call)));
  CHECK_THAT(tow_last_error(), Catch::Contains("\"here\"") || Catch::Contains("'here'"));
  tow_report last = TOW_REPORT_INIT;
  CHECK(ok(tow_last_report(&last)));
  CHECK((last.status == TOW_OK && last.seconds == call.result.seconds));
  CHECK(std::string(last.reason) == call.result.reason);
}

TEST_CASE("released handles stay dead when their place is taken") {
  const System system;
  tow_context context = Context("cpu");
  tow_factorization lu = Factorization(system.a, "cpu");
  tow_buffer buffer = Buffer(TOW_MEMORY_HOST, system.b);
  SECTION("released") {}
  SECTION("never made") {
    context = reinterpret_cast<tow_context>(system.a.data);
    lu = reinterpret_cast<tow_factorization>(system.a.data);
    buffer = reinterpret_cast<tow_buffer>(system.a.data);
  }
  const Context new_context("cpu");
  const Factorization new_lu(system.a, "cpu");
  const Buffer new_buffer(TOW_MEMORY_HOST, system.b);
  SECTION("of another kind") {
    context = reinterpret_cast<tow_context>(new_lu.handle);
    lu = reinterpret_cast<tow_factorization>(new_buffer.handle);
    buffer = reinterpret_cast<tow_buffer>(new_context.handle);
  }

  const auto dead = [](tow_status status) { return gives(status, TOW_ERROR_HANDLE); };
  const tow_array scalar = tow_scalar(system.x.data, TOW_FLOAT64);
  const tow_array other = tow_scalar(system.b.data, TOW_FLOAT64);
  tow_context_info info = TOW_CONTEXT_INFO_INIT;
  tow_factorization made = nullptr;
  tow_array view{};
  CHECK(dead(system.solve(nullptr, context)));
  CHECK(dead(tow_factor(context, &system.a, &made, nullptr)));
  CHECK(dead(tow_copy(context, &system.b, &system.x, nullptr)));
  CHECK(dead(tow_pin(context, &system.b, nullptr)));
  CHECK(dead(tow_context_describe(context, &info)));
  CHECK(dead(tow_context_set_default(context, nullptr)));
  CHECK(dead(tow_release_memory(context)));
  CHECK(dead(tow_context_release(context)));
  CHECK(dead(tow_factorization_solve(lu, TOW_NO_TRANSPOSE, &system.b, &system.x, nullptr)));
  CHECK(dead(tow_factorization_rcond(lu, &scalar, nullptr)));
  CHECK(dead(tow_factorization_slogdet(lu, &scalar, &other, nullptr)));
  CHECK(dead(tow_factorization_release(lu)));
  CHECK(dead(tow_buffer_view(buffer, &view)));
  CHECK(dead(tow_free(buffer)));

  CHECK(system.solves_on("cpu", new_context));
  CHECK(new_lu.solves(system));
  CHECK(ok(tow_buffer_view(new_buffer, &view)));
}

TEST_CASE("null handles can be released but not used") {
  const System system;
  tow_array view{};
  CHECK(ok(tow_context_release(nullptr)));
  CHECK(ok(tow_factorization_release(nullptr)));
  CHECK(ok(tow_free(nullptr)));
  CHECK(gives(Factorization().solve(system), TOW_ERROR_HANDLE));
  CHECK(gives(tow_buffer_view(nullptr, &view), TOW_ERROR_HANDLE));
  CHECK(ok(system.solve()));
}

}  // namespace
}  // namespace test
