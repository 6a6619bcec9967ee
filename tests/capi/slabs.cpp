// Solves under a memory_limit that the matrix is larger than.
#include <algorithm>
#include <chrono>
#include <limits>
#include <thread>

#include "tests/support/cases.hpp"

namespace test {
namespace {

int64_t quarter_of(const tow_array& a) { return a.shape[0] * a.shape[1] * size_of(a.dtype) / 4; }

TEST_ON_EACH_DEVICE("beyond the limit a solve goes in slabs, and the report says so", "") {
  const System system(each_type(), 301, 2, each_order());
  const Context context(device, quarter_of(system.a));
  const Call in_core(device);
  REQUIRE(ok(system.solve(&in_core)));
  assign(system.x, system.b);
  const Call call;
  REQUIRE(ok(system.solve(&call, context)));
  CHECK(system.error() < kErrorBound);
  CHECK((call.ran_on(device) && call.result.method == std::string("slab lu")));
  CHECK_THAT(call.result.reason, Catch::Contains("in slabs of"));
  CHECK(call.result.rcond == Approx(in_core.result.rcond).epsilon(0.05));
  CHECK(describe(context).memory_in_use == 0);
  CHECK(describe(context).memory_kept <= quarter_of(system.a));
}

TEST_ON_EACH_DEVICE("a fault in a late slab has its usual status, and x is left alone", "") {
  const System system(TOW_FLOAT64, 300, 1, each_order());
  const Context context(device, quarter_of(system.a));
  const Bytes x = system.x.bytes();
  for (int64_t i = 0; i < 300; ++i) set(system.a, i, 280, 0);
  CHECK(gives(system.solve(nullptr, context), TOW_ERROR_SINGULAR, {"column 280"}));
  set(system.a, 5, 290, std::numeric_limits<double>::infinity());
  CHECK(gives(system.solve(nullptr, context), TOW_ERROR_NOT_FINITE, {"row 5, column 290"}));
  CHECK((system.x.bytes() == x));
}

TEST_ON_EACH_DEVICE("a solve in slabs shows its progress, and can be cancelled half-way", "") {
  struct Watch {
    std::vector<double> seen;
    double last = 1;
  } watch;
  const System system(TOW_FLOAT64, 300);
  const Context context(device, quarter_of(system.a));
  Call call;
  call.progress_data = &watch;
  call.progress = [](double fraction, void* data) {
    Watch& own = *static_cast<Watch*>(data);
    own.seen.push_back(fraction);
    // Until it is done, this makes each chance to report come due.
    if (fraction > own.last) return 1;
    if (fraction < 0.05) std::this_thread::sleep_for(std::chrono::milliseconds(21));
    return 0;
  };
  REQUIRE(ok(system.solve(&call, context)));
  CHECK((std::ranges::is_sorted(watch.seen) && watch.seen.back() == 1));
  watch = {{}, 0.02};
  const Bytes x = system.x.bytes();
  CHECK(gives(system.solve(&call, context), TOW_ERROR_CANCELLED));
  CHECK((watch.seen.back() < 0.1 && system.x.bytes() == x));
  CHECK(system.solves_on(device, context));
}

TEST_ON_EACH_DEVICE("what fits nowhere is refused with its sizes", "") {
  const double one = 1;
  const tow_array a{const_cast<double*>(&one), TOW_FLOAT64, 2, 0, 0, 0, {2'000'000, 2'000'000}, {}};
  const Call call(device);
  Factorization lu;
  CHECK(gives(tow_factor(nullptr, &a, &lu.handle, &call), TOW_ERROR_OUT_OF_MEMORY,
              {"32000000000000 bytes", "bytes of memory left"}));
}

TEST_ON_GPU("with overwrite_a, a solve in slabs makes no copy on the host", "[large]") {
  const SparseSystem system(TOW_COMPLEX128, 8192,
                            GENERATE(as<int32_t>(), TOW_ROW_MAJOR, TOW_COLUMN_MAJOR));
  const Context context(device, system.bytes / 4);
  REQUIRE(ok(system.solve(system.a, nullptr, context)));
  const Buffer a(TOW_MEMORY_HOST, system.a,
                 system.a.strides[0] > system.a.strides[1] ? TOW_ROW_MAJOR : TOW_COLUMN_MAJOR);
  Call call;
  call.flags = TOW_OVERWRITE_A;
  const int64_t before = resident_bytes();
  const int64_t peak =
      peak_resident_bytes([&] { REQUIRE(ok(system.solve(a.view, &call, context))); });
  CHECK((system.is_solved() && call.result.method == std::string("slab lu")));
  CHECK(peak - before <= system.bytes / 4);
}

}  // namespace
}  // namespace test
