// Solves that are larger than their GPU.
#include <cmath>

#include "core/base/fault.hpp"
#include "tests/core/common.hpp"

namespace test {
namespace {

// Room for about so many of a's columns.
int64_t room_for_columns(const System& system, int64_t columns) {
  return (system.a.shape[0] * size_of(system.a.dtype) + 200) * columns * 3 / 2;
}

bool went_in_slabs(const Call& call) {
  return call.result.method == std::string("slab lu") && call.ran_on("cuda");
}

TEST_ON_BOTH_GPUS("every type and layout is solved in slabs", "") {
  const tow_dtype dtype = each_type();
  const Layout layout = each_layout();
  CAPTURE(dtype, layout);
  const System system(dtype, 141, 5, layout);
  const Bytes a = system.a.bytes();
  Call call;
  const Context context(device, room_for_columns(system, 40));
  REQUIRE(ok(system.solve(&call, context)));
  CHECK((went_in_slabs(call) && system.error() < kErrorBound && system.a.bytes() == a));

  const System spent(dtype, 141, 5, layout);
  call.flags = TOW_OVERWRITE_A;
  REQUIRE(ok(spent.solve(&call, context)));
  CHECK((distance(spent.x, system.x) == 0 && spent.a.gaps_are_untouched()));
  CHECK((spent.a.bytes() != a) == (layout < Layout::stepped));
}

TEST_CASE("any order goes in slabs within the GPU's room, however the queues take turns") {
  const CheckedSimulation simulation(each_schedule());
  const Tuned tuned({.piece_bytes = 700});
  const Context context("cuda", 0, 3);
  for (const int64_t n : {64, 65, 96, 127, 128, 150}) {
    CAPTURE(n);
    const System system(TOW_COMPLEX128, n, n % 2 ? 1 : 70, n % 3 ? Layout::rows : Layout::columns);
    simulation->capacity = room_for_columns(system, 33 + n % 7);
    const Call call;
    REQUIRE(ok(system.solve(&call, context)));
    CHECK((went_in_slabs(call) && system.error() < kErrorBound));
    REQUIRE(ok(tow_release_memory(context)));
  }
}

TEST_CASE("a positive definite matrix goes in slabs, however the queues take turns") {
  const CheckedSimulation simulation(each_schedule());
  const System system(TOW_COMPLEX128, 131, 6, each_order());
  fill_random(system.a, 2);
  for (int64_t j = 0; j < 131; ++j) {
    set(system.a, j, j, 30);
    for (int64_t i = 0; i < j; ++i) set(system.a, j, i, std::conj(get(system.a, i, j)));
  }
  simulation->capacity = room_for_columns(system, 40);
  Call call("cuda");
  call.assume_a = TOW_ASSUME_POSITIVE_DEFINITE;
  REQUIRE(ok(system.solve(&call)));
  CHECK(call.result.method == std::string("slab cholesky"));
  CHECK(system.error() < kErrorBound);
}

TEST_CASE("the bits of a solve in slabs do not depend on how the queues take turns") {
  // Large enough for several threads to carry the tiles.
  const System system(TOW_FLOAT64, 640, 5, Layout::rows);
  std::vector<Bytes> solutions;
  for (const Schedule schedule : {Schedule::late, Schedule::shuffled, Schedule::prompt}) {
    const CheckedSimulation simulation(schedule);
    CHECK(system.solves_on("cuda", Context("cuda", room_for_columns(system, 200), 4)));
    solutions.push_back(system.x.bytes());
  }
  CHECK((solutions[0] == solutions[1] && solutions[0] == solutions[2]));
}

TEST_ON_BOTH_GPUS("pinned and device arrays are solved in slabs", "") {
  const tow_memory memory = GENERATE(as<int32_t>(), TOW_MEMORY_PINNED, TOW_MEMORY_DEVICE);
  const System system(TOW_FLOAT64, 150, 2);
  const Buffer a(memory, system.a, GENERATE(as<int32_t>(), TOW_ROW_MAJOR, TOW_COLUMN_MAJOR));
  const Buffer x(memory, system.b);
  Call call;
  call.flags = memory == TOW_MEMORY_PINNED ? TOW_OVERWRITE_A : 0;
  const Context context(device, room_for_columns(system, 40));
  REQUIRE(ok(tow_solve(context, &a.view, &x.view, &x.view, &call)));
  CHECK(went_in_slabs(call));
  CHECK(backward_error(system.a, system.b, Buffer(TOW_MEMORY_HOST, x.view).view) < kErrorBound);
}

TEST_CASE("factors made in slabs hold none of the GPU, and outlive its room and its reset") {
  const CheckedSimulation simulation;
  const System system(TOW_COMPLEX64, 120, 5);
  const Context context("cuda");
  simulation->capacity = room_for_columns(system, 40);
  const Factorization lu(system.a, "cuda", context);
  CHECK(describe(context).memory_in_use == 0);
  const Call call;
  for (const tow_transpose op : {TOW_NO_TRANSPOSE, TOW_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE}) {
    CHECK((ok(lu.solve(system, op, &call)) && system.error(op) < kErrorBound));
    CHECK(went_in_slabs(call));
  }
  REQUIRE(ok(tow_release_memory(context)));
  SECTION("full") { simulation->capacity = 0; }
  SECTION("reset") { simulation.reset(); }
  CHECK((ok(lu.solve(system, TOW_NO_TRANSPOSE, &call)) && system.error() < kErrorBound));
  CHECK(call.ran_on("cpu"));
  CHECK_THAT(call.result.reason, Catch::Contains("cuda:0 could not take the slabs"));
}

TEST_CASE("a step of a solve in slabs may fail, and nothing is lost") {
  const CheckedSimulation simulation(Schedule::shuffled);
  const System system(TOW_FLOAT64, 70, 4, Layout::rows);
  const Bytes a = system.a.bytes();
  const Context context("cuda", room_for_columns(system, 36), 2);
  int errors = 0;
  for (int64_t step = 1;; step += 1 + step / 50) {
    CAPTURE(step);
    assign(system.x, system.b);
    towline::steps_until_fault = step;
    const tow_status status = tow_solve(context, &system.a, &system.x, &system.x, nullptr);
    if (towline::steps_until_fault.exchange(0) > 0) break;
    if (status == TOW_OK) {
      REQUIRE(system.error() < kErrorBound);
    } else {
      REQUIRE((status == TOW_ERROR_DEVICE || status == TOW_ERROR_OUT_OF_MEMORY));
      REQUIRE(distance(system.x, system.b) == 0);
      ++errors;
    }
    REQUIRE((system.a.bytes() == a && describe(context).memory_in_use == 0));
  }
  CHECK(errors > 100);
}

}  // namespace
}  // namespace test
