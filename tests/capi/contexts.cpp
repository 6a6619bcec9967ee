// Contexts, and the choice of device.
#include <thread>

#include "tests/support/cases.hpp"

namespace test {
namespace {

TEST_CASE("a context reads back its options") {
  const tow_context_info info = describe(Context("cuda:0,cuda:1", 5'000'000'000, 3));
  CHECK(std::string(info.device) == "cuda:0,cuda:1");
  CHECK(info.memory_limit == 5'000'000'000);
  CHECK(info.threads == 3);
  CHECK((info.memory_in_use == 0 && info.memory_kept == 0));
}

TEST_CASE("a context's defaults are auto, no limit and at most the process's cores") {
  tow_context context = nullptr;
  if (GENERATE(false, true)) REQUIRE(ok(tow_context_create(&context, nullptr)));
  const tow_context_info info = describe(context);
  CHECK(std::string(info.device) == "auto");
  CHECK(info.memory_limit == 0);
  CHECK((info.threads >= 1 && info.threads <= allowed_cores()));
  CHECK(ok(tow_context_release(context)));
}

TEST_CASE("negative limits are refused") {
  CHECK_THROWS_WITH(Context("cpu", -1), Catch::Contains("memory_limit"));
  CHECK_THROWS_WITH(Context("cpu", 0, -1), Catch::Contains("threads"));
}

TEST_CASE("a GPU that is not there is reported by the first call, which never falls back") {
  const Context context("cuda:63");
  const System system;
  const Bytes before = system.x.bytes();
  CHECK(gives(system.solve(nullptr, context), TOW_ERROR_DEVICE, {"cuda"}));
  CHECK(system.x.bytes() == before);
  CHECK(system.solves_on("cpu", context));
}

TEST_CASE("a default context belongs to the thread that set it") {
  const Context first("cpu", 1);
  const Context second("cuda:63", 2);
  tow_context previous = first;
  CHECK(ok(tow_context_set_default(first, &previous)));
  CHECK(previous == nullptr);
  CHECK(ok(tow_context_set_default(second, &previous)));
  CHECK(previous == first.handle);
  CHECK(describe(nullptr).memory_limit == 2);
  CHECK(gives(System().solve(), TOW_ERROR_DEVICE));
  CHECK(failures_among_threads(1, [](int) { return System().solve() == TOW_OK; }) == 0);
  CHECK(ok(tow_context_set_default(nullptr, nullptr)));
  CHECK(describe(nullptr).memory_limit == 0);
}

TEST_CASE("releasing a thread's default context") {
  const Context context("cpu", 1);
  REQUIRE(ok(tow_context_set_default(context, nullptr)));
  SECTION("on that thread restores the process's") { CHECK(ok(tow_context_release(context))); }
  SECTION("on another gives errors until it sets a new one") {
    std::thread(tow_context_release, context.handle).join();
    CHECK(gives(System().solve(), TOW_ERROR_HANDLE));
    CHECK(ok(tow_context_set_default(nullptr, nullptr)));
  }
  CHECK(ok(System().solve()));
  CHECK(describe(nullptr).memory_limit == 0);
}

TEST_ON_EACH_DEVICE("a running call finishes when its context is released", "[context]") {
  const Context context(device);
  const System system(TOW_FLOAT64, 200);
  Call call;
  call.progress_data = context.handle;
  call.progress = [](double, void* handle) {
    tow_context_release(static_cast<tow_context>(handle));
    return 0;
  };
  CHECK(ok(system.solve(&call, context)));
  CHECK(call.ran_on(device));
  CHECK(system.error() < kErrorBound);
  CHECK(gives(system.solve(nullptr, context), TOW_ERROR_HANDLE));
}

TEST_ON_EACH_DEVICE("calls on one context run at once", "[context]") {
  // The outer call stands still, half way, until another thread's call is done.
  struct Inner {
    const Context context;
    const char* device;
    int failures = 0;
  } inner{Context(device), device};
  Call call;
  call.progress_data = &inner;
  call.progress = [](double, void* data) {
    Inner& state = *static_cast<Inner*>(data);
    state.failures += failures_among_threads(
        2, [&](int) { return System(TOW_FLOAT64, 150).solves_on(state.device, state.context); });
    return 0;
  };
  const System system(TOW_COMPLEX128, 400);
  CHECK(ok(system.solve(&call, inner.context)));
  CHECK(system.error() < kErrorBound);
  CHECK(inner.failures == 0);
}

TEST_ON_EACH_DEVICE("threads with a context each get right answers", "[context]") {
  CHECK(failures_among_threads(6, [&](int thread) {
          const bool on_gpu = device != std::string_view("cpu");
          const std::string name =
              on_gpu ? "cuda:" + std::to_string(thread % tow_device_count()) : "cpu";
          const Context context(name.c_str(), 0, 1 + thread % 3);
          const System system(kFloatingTypes[thread % 4], 500 + thread, 2, kLayouts[thread]);
          const Call call;
          return tow_context_set_default(context, nullptr) == TOW_OK &&
                 system.solve(&call) == TOW_OK && call.ran_on(name) && system.error() < kErrorBound;
        }) == 0);
}

TEST_CASE("auto keeps small problems on the CPU, takes a GPU for large ones, and says why") {
  const int64_t n = GENERATE(100, 1100);
  const System system(TOW_FLOAT64, n);
  const Call call;
  REQUIRE(ok(system.solve(&call)));
  CHECK(call.ran_on(n > 1000 && tow_device_count() > 0 ? "cuda:" : "cpu"));
  CHECK_FALSE(std::string(call.result.reason).empty());
  CHECK(system.error() < kErrorBound);
}

TEST_ON_GPU("a list of devices gives one solve to its first", "[context]") {
  const Call call(tow_device_count() > 1 ? "cuda:1,cuda:0" : "cuda:0,cuda:0");
  CHECK(ok(System().solve(&call)));
  CHECK(call.result.device == std::string(call.device, 6));
  const Call with_absent("cuda:0,cuda:63");
  CHECK(gives(System().solve(&with_absent), TOW_ERROR_DEVICE, {"cuda:63"}));
}

TEST_CASE("every GPU is described, and no other") {
  const int32_t count = tow_device_count();
  const std::string system_info = tow_system_info();
  tow_device_info info = TOW_DEVICE_INFO_INIT;
  for (int32_t index = 0; index < count; ++index) {
    REQUIRE(ok(tow_device_describe(index, &info)));
    CHECK((info.multiprocessors > 0 && info.capability_major >= 5 && info.memory > 512 * kMiB));
    CHECK((info.name[0] != 0 && system_info.find(info.name) != std::string::npos));
  }
  CHECK_FALSE(system_info.empty());
  CHECK(gives(tow_device_describe(count, &info), TOW_ERROR_DEVICE));
  CHECK(tow_device_describe(-1, &info) < 0);
}

}  // namespace
}  // namespace test
