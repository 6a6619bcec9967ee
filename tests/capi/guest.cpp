// The host program is left as it was found, and can follow and cancel a call.
#include <algorithm>
#include <cfenv>
#include <thread>

#include "tests/support/cases.hpp"
#include "tests/support/driver.hpp"

namespace test {
namespace {

// Records the fractions that a call reports, and cancels at the first that is at least `limit`.
struct Watcher : Call {
  explicit Watcher(const char* device_name, double cancel_from = 2)
      : Call(device_name), limit(cancel_from) {
    progress_data = this;
    progress = [](double fraction, void* data) -> int32_t {
      Watcher& self = *static_cast<Watcher*>(data);
      self.fractions.push_back(fraction);
      self.on_calling_thread &= std::this_thread::get_id() == self.caller;
      // Makes the call a long one on any machine, so that a report in between falls due.
      if (fraction == 0) std::this_thread::sleep_for(std::chrono::milliseconds(40));
      return fraction >= self.limit ? 1 : 0;
    };
  }
  double limit;
  std::vector<double> fractions;
  std::thread::id caller = std::this_thread::get_id();
  bool on_calling_thread = true;
};

TEST_ON_EACH_DEVICE("progress rises from 0 to 1 on the calling thread", "[guest]") {
  const System system(TOW_FLOAT64, GENERATE(0, 2, 1300));
  Watcher call(device, 1);
  call.precision = each_precision();
  Factorization lu;
  CHECK(ok(GENERATE(true, false) ? system.solve(&call)
                                 : tow_factor(nullptr, &system.a, &lu.handle, &call)));
  CAPTURE(system.a.shape[0], call.precision, call.fractions);
  REQUIRE(call.fractions.size() >= (system.a.shape[0] > 1000 ? 3 : 2));
  CHECK((call.fractions.front() == 0 && call.fractions.back() == 1));
  CHECK(std::count(call.fractions.begin(), call.fractions.end(), 1.0) == 1);
  CHECK(std::is_sorted(call.fractions.begin(), call.fractions.end()));
  CHECK(static_cast<double>(call.fractions.size()) <= 3 + 50 * call.result.seconds);
  CHECK(call.on_calling_thread);
}

TEST_ON_EACH_DEVICE("a cancelled call loses nothing, and the next one works", "[guest]") {
  const Context context(device);
  // A GPU factors a smaller matrix in one step, with no report in between.
  const System system(TOW_FLOAT64, device == std::string_view("cpu") ? 1300 : 2100);
  const Bytes a = system.a.bytes();
  const Bytes b = system.b.bytes();
  Watcher call(nullptr, GENERATE(0.0, 1e-12));
  call.precision = each_precision();
  CAPTURE(call.limit > 0, call.precision);
  CHECK(gives(tow_solve(context, &system.a, &system.b, &system.b, &call), TOW_ERROR_CANCELLED));
  CHECK(call.result.status == TOW_ERROR_CANCELLED);
  Factorization lu;
  CHECK(gives(tow_factor(context, &system.a, &lu.handle, &call), TOW_ERROR_CANCELLED));
  CHECK(lu.handle == nullptr);
  CHECK((system.a.bytes() == a && system.b.bytes() == b));
  CHECK(describe(context).memory_in_use == 0);
  CHECK(system.solves_on(device, context));
}

TEST_ON_EACH_DEVICE("a progress function may call the library", "[guest]") {
  const System system(TOW_FLOAT64, 300);
  int failures = 0;
  Call call(device);
  call.progress_data = &failures;
  call.progress = [](double, void* count) {
    *static_cast<int*>(count) += System(TOW_FLOAT32, 200).solves_on("cpu") ? 0 : 1;
    return 0;
  };
  CHECK(ok(system.solve(&call)));
  CHECK(call.ran_on(device));
  CHECK(system.error() < kErrorBound);
  CHECK(failures == 0);
}

TEST_ON_EACH_DEVICE("the caller's rounding mode neither changes nor matters", "[guest]") {
  const System system(TOW_FLOAT64, 300);
  REQUIRE(system.solves_on(device));
  const Bytes nearest = system.x.bytes();
  const Call call(device);
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  const tow_status status = system.solve(&call);
  const int raised = std::fetestexcept(FE_ALL_EXCEPT);
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(ok(status));
  CHECK(mode == FE_UPWARD);
  CHECK(raised == 0);
  CHECK((system.x.bytes() == nearest));
}

TEST_ON_GPU("the caller's current CUDA context is restored, null included", "[guest]") {
  void* const primary = cu::use_primary_context();
  void* own = nullptr;
  cu::set_current(nullptr);  // which pops, so the stack must never hold more than one
  cu::create_context(&own, 0, 0);
  for (void* const current : {static_cast<void*>(nullptr), primary, own}) {
    cu::set_current(current);
    REQUIRE(cu::current_context() == current);
    const auto restored = [&](bool succeeded) {
      return succeeded && cu::current_context() == current;
    };
    CAPTURE(current, primary, own);
    {
      const Context context(device);
      const System system(TOW_FLOAT64, 600);
      CHECK(restored(system.solves_on(device, context)));
      const Factorization lu(system.a, device, context);
      CHECK(restored(true));
      CHECK(restored(lu.solves(system)));
      const Buffer on_device(TOW_MEMORY_DEVICE, system.b, TOW_ROW_MAJOR, context);
      CHECK(restored(kind_of(on_device.view.data) == TOW_MEMORY_DEVICE));
      const Buffer pinned(TOW_MEMORY_PINNED, system.b, TOW_ROW_MAJOR, context);
      CHECK(restored(tow_pin(context, &system.a, nullptr) == TOW_OK));
      CHECK(restored(tow_unpin(&system.a) == TOW_OK));
      const Watcher cancelling(device, 1e-12);
      CHECK(restored(System(TOW_FLOAT64, 1300).solve(&cancelling) == TOW_ERROR_CANCELLED));
      CHECK(restored(tow_system_info() != nullptr));
    }
    CHECK(restored(tow_release_memory(nullptr) == TOW_OK));
  }
  cu::destroy_context(own);
  cu::set_current(nullptr);
}

}  // namespace
}  // namespace test
