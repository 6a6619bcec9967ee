// Start-up, exit and fork.
#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <optional>
#include <thread>

#include "tests/process/scenario.hpp"

static bool is_child = false;

// In a child the leak checker cannot see what the parent's other threads held, and says so.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __lsan_is_turned_off() { return is_child ? 1 : 0; }

namespace test {
namespace {

// One handle of every kind, and a pin.
struct Handles {
  explicit Handles(const char* device)
      : context(device),
        lu(system.a, device, context),
        pinned(TOW_MEMORY_PINNED, system.b),
        buffer(is_gpu(device) ? TOW_MEMORY_DEVICE : TOW_MEMORY_HOST, system.b) {
    must(tow_pin(context, &system.a, nullptr));
  }
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles() {
    EXPECT(tow_unpin(&system.a) == TOW_OK);
    EXPECT(tow_free(buffer) == TOW_OK && tow_free(pinned) == TOW_OK);
    EXPECT(tow_factorization_release(lu) == TOW_OK && tow_context_release(context) == TOW_OK);
  }

  System system = large_system();
  Context context;
  Factorization lu;
  Buffer pinned;
  Buffer buffer;
};

void exit_with_live_handles(const char* device) {
  static const auto* const volatile handles = new Handles(device);
  EXPECT(handles->lu.solves(handles->system));
  EXPECT(tow_context_set_default(handles->context, nullptr) == TOW_OK);
}

// Starts threads that call the library for ever, and returns once each has had an answer.
void keep_calling(const char* device) {
  static std::latch answered(3);
  for (const int64_t n : {2, 300, 700}) {
    std::thread([=] {
      const System system(TOW_FLOAT64, n);
      EXPECT(system.solves_on(device));
      answered.count_down();
      const Call call(device);
      while (true) system.solve(&call);
    }).detach();
  }
  answered.wait();
}

// Late in the exit the GPU may be gone, but every call must still have a defined result.
void use_while_exiting(const char* device) {
  const System system = large_system();
  EXPECT(system.solve() == TOW_OK && system.error() < kErrorBound);
  const Call call(device);
  const tow_status status = system.solve(&call);
  EXPECT(status == TOW_OK ? system.error() < kErrorBound
                          : is_gpu(device) && status == TOW_ERROR_DEVICE && error_says("exit"));
  EXPECT(tow_release_memory(nullptr) == TOW_OK);
}

// Made before main, and before anything that the library makes on first use, so it dies after them.
struct StaticUser {
  StaticUser() {
    if (const char* early = std::getenv("SCENARIO_BEFORE_MAIN")) start(early);
  }
  StaticUser(const StaticUser&) = delete;
  StaticUser& operator=(const StaticUser&) = delete;
  ~StaticUser() {
    if (device != nullptr) use_while_exiting(device);
  }
  void start(const char* name) {
    device = name;
    handles.emplace(device);
    EXPECT(handles->lu.solves(handles->system));
  }

  const char* device = nullptr;
  std::optional<Handles> handles;
} static_user;

void call_from_thread_local_destructor(const char* device) {
  struct Last {
    ~Last() {
      EXPECT(System().solves_on(device));
      EXPECT(tow_solve(nullptr, nullptr, nullptr, nullptr, nullptr) < 0 && error_says("solve: a"));
      EXPECT(tow_system_info()[0] != 0);
    }
    const char* device;
  };
  std::thread([=] {
    thread_local const Last last{device};
    EXPECT(System().solves_on(device) && tow_system_info()[0] != 0);
    EXPECT(tow_solve(nullptr, nullptr, nullptr, nullptr, nullptr) < 0);
  }).join();
}

// The child leaves through exit, so that it runs whatever the library left for that moment.
void in_child(const std::function<void()>& work, void (*leave)(int) = std::exit) {
  const pid_t child = fork();
  if (child == 0) {
    is_child = true;
    alarm(30);
    work();
    leave(0);
  }
  int status = -1;
  EXPECT(child > 0 && waitpid(child, &status, 0) == child);
  EXPECT(status == 0);
}

void expect_cpu_only(const System& system) {
  const Call call;
  EXPECT(system.solve(&call) == TOW_OK && call.ran_on("cpu") && system.error() < kErrorBound);
  const Call on_gpu("cuda");
  EXPECT(system.solve(&on_gpu) == TOW_ERROR_DEVICE);
}

void fork_after_use(const char* device) {
  std::optional<Handles> handles(device);
  const System& system = handles->system;
  EXPECT(system.solves_on(device));
  in_child([&] {
    expect_cpu_only(system);
    EXPECT(distance(handles->pinned.view, system.b) == 0);
    if (is_gpu(device)) {
      EXPECT(error_says("fork"));
      EXPECT(handles->lu.solve(system) == TOW_ERROR_HANDLE);
      EXPECT(tow_copy(nullptr, &handles->buffer.view, &system.x, nullptr) < 0);
    } else {
      EXPECT(handles->lu.solves(system));
    }
    assign(Buffer(TOW_MEMORY_PINNED, system.a).view, system.a);
    in_child([&] { expect_cpu_only(system); });
    handles.reset();
  });
  // The parent's pinned pages must still be the ones that the GPU reads.
  fill_random(system.b, 8);
  set(system.a, 0, 0, 5);
  EXPECT(system.solves_on(device));
}

void fork_after_counting(const char* /*device*/) {
  EXPECT(tow_device_count() > 0);
  in_child([] { expect_cpu_only(large_system()); });
}

void fork_before_use(const char* device) {
  EXPECT(System().solve() == TOW_OK);
  in_child([=] { EXPECT(large_system().solves_on(device)); });
}

void fork_during_calls(const char* device) {
  keep_calling(device);
  // It takes many forks to meet a lock that is held only for a moment.
  for (int round = 0; round < (is_gpu(device) ? 20 : 200); ++round) {
    const System system(TOW_FLOAT64, round < 10 ? 300 : 2);
    in_child(
        [&] { EXPECT(system.solves_on("cpu") && Factorization(system.a, "cpu").solves(system)); },
        std::_Exit);
  }
}

}  // namespace

Scenarios lifetime_scenarios() {
  return {{"exit_with_live_handles", exit_with_live_handles},
          {"exit_during_calls", keep_calling},
          {"call_before_main", [](const char*) { EXPECT(static_user.handles.has_value()); }},
          {"call_after_main", [](const char* device) { static_user.start(device); }},
          {"first_call_after_main", [](const char* device) { static_user.device = device; }},
          {"call_from_thread_local_destructor", call_from_thread_local_destructor},
          {"fork_after_use", fork_after_use},
          {"fork_after_counting", fork_after_counting},
          {"fork_before_use", fork_before_use},
          {"fork_during_calls", fork_during_calls}};
}

}  // namespace test
