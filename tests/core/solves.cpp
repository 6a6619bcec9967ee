// Whole solves on a GPU, cut into small and uneven parts.
#include "tests/core/common.hpp"

namespace test {
namespace {

using towline::PanelPath;

void check_solve(const System& system, tow_precision precision, tow_context context = nullptr) {
  const Bytes a = system.a.bytes();
  const Bytes b = system.b.bytes();
  Call call("cuda");
  call.precision = precision;
  assign(system.x, system.b);
  REQUIRE(ok(system.solve(&call, context)));
  const bool mixed = precision == TOW_PRECISION_MIXED &&
                     (epsilon(system.a.dtype) < 1e-10 || towline::tuning.refines_single);
  INFO(call.result.reason);
  // Refinement that stalls falls back to full precision, which would hide wrong factors.
  REQUIRE(call.result.method == std::string(mixed ? "mixed lu" : "lu"));
  REQUIRE(system.error() < kErrorBound);
  REQUIRE((system.a.bytes() == a && system.b.bytes() == b && system.x.gaps_are_untouched()));
}

TEST_ON_BOTH_GPUS("every type and layout arrives in slabs while it is factored", "") {
  const Tuned tuned(kSmallParts);
  const tow_dtype dtype = each_type();
  const Layout layout = each_layout();
  for (const tow_precision precision : {TOW_PRECISION_FULL, TOW_PRECISION_MIXED}) {
    CAPTURE(dtype, layout, precision);
    check_solve(System(dtype, 75, 3, layout), precision);
  }
}

TEST_CASE("any order goes with any panel, slab and piece, however the queues take turns") {
  const CheckedSimulation simulation(each_schedule());
  const Layout layout = each_order();
  const int look_ahead = GENERATE(1, -1);
  for (int64_t n = 1; n < 100; n += 1 + n / 16) {
    const towline::Tuning tuning{.panel = 1 + n * 5 % 23,
                                 .inner = 1 + n % 9,
                                 .look_ahead = look_ahead,
                                 .slab = 1 + n * 7 % 32,
                                 .piece_bytes = 200 + n * 977 % 5000};
    const Tuned tuned(tuning);
    CAPTURE(layout, look_ahead, n, tuning.panel, tuning.inner, tuning.slab, tuning.piece_bytes);
    check_solve(System(n % 2 ? TOW_FLOAT64 : TOW_COMPLEX128, n, 2, layout),
                n % 3 ? TOW_PRECISION_FULL : TOW_PRECISION_MIXED);
  }
}

TEST_ON_BOTH_GPUS("a last slab of any width lands beside the others", "") {
  const Tuned tuned({.panel = 16, .slab = 32});
  const Layout layout = each_order();
  // With 64 and 96 there is no padding between columns to hide an overrun.
  for (const int64_t n : {31, 32, 33, 63, 64, 65, 95, 96}) {
    CAPTURE(layout, n);
    check_solve(System(TOW_FLOAT64, n, 1, layout), TOW_PRECISION_FULL);
  }
}

TEST_CASE("the bits do not depend on how the queues and the staging threads take turns") {
  const Tuned tuned({.panel = 160, .slab = 100, .piece_bytes = 50'000});
  const System system(TOW_COMPLEX128, 470, 1, each_order());
  std::vector<Bytes> solutions;
  for (const Schedule schedule : {Schedule::late, Schedule::shuffled, Schedule::prompt}) {
    const CheckedSimulation simulation(schedule);
    check_solve(system, TOW_PRECISION_FULL, Context("cuda", 0, 4));
    solutions.push_back(system.x.bytes());
  }
  CHECK((solutions[0] == solutions[1] && solutions[0] == solutions[2]));
}

TEST_CASE("factoring starts before the matrix has all arrived") {
  const CheckedSimulation simulation;
  const Tuned tuned({.panel = 32, .slab = 32});
  check_solve(System(TOW_FLOAT64, 256, 1, each_order()), each_precision());
  CHECK(simulation->uploaded_before_first_panel < 256 * 256 * 8 / 4);
}

TEST_ON_BOTH_GPUS("a pinned matrix of any layout arrives in slabs", "") {
  const Tuned tuned(kSmallParts);
  const Layout layout = each_layout();
  CAPTURE(layout);
  const System system(TOW_COMPLEX64, 90, 2, layout);
  REQUIRE(ok(tow_pin(nullptr, &system.a, nullptr)));
  CHECK(system.solves_on(device));
  CHECK(ok(tow_unpin(&system.a)));
}

TEST_ON_BOTH_GPUS("device arrays are solved, and overwritten only where that is allowed", "") {
  const Tuned tuned(kSmallParts);
  const tow_order order = GENERATE(as<int32_t>(), TOW_ROW_MAJOR, TOW_COLUMN_MAJOR);
  Call call;
  call.precision = each_precision();
  call.flags = each_permission();
  CAPTURE(order, call.precision, call.flags);
  const System system(TOW_COMPLEX128, 77, 9);
  const Buffer a(TOW_MEMORY_DEVICE, system.a, order);
  const Buffer x(TOW_MEMORY_DEVICE, system.b, order);
  REQUIRE(ok(tow_solve(nullptr, &a.view, &x.view, &x.view, &call)));
  CHECK(call.ran_on("cuda:0"));
  CHECK(backward_error(system.a, system.b, Buffer(TOW_MEMORY_HOST, x.view).view) < kErrorBound);
  const bool in_place =
      call.flags != 0 && order == TOW_COLUMN_MAJOR && call.precision == TOW_PRECISION_FULL;
  CHECK((distance(Buffer(TOW_MEMORY_HOST, a.view).view, system.a) != 0) == in_place);
}

TEST_ON_BOTH_GPUS("blocked factors solve each transpose and give the CPU's determinant", "") {
  const Tuned tuned(kSmallParts);
  const System system(TOW_COMPLEX128, 83, GENERATE(1, 12), each_order());
  Call call(device);
  call.precision = each_precision();
  Factorization lu;
  REQUIRE(ok(tow_factor(nullptr, &system.a, &lu.handle, &call)));
  for (const tow_transpose op : {TOW_NO_TRANSPOSE, TOW_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE}) {
    CAPTURE(call.precision, op);
    CHECK(lu.solves(system, op));
  }
  const auto determinant = [](tow_factorization factors) {
    Number sign;
    double logarithm = 0;
    const tow_array views[] = {tow_scalar(&sign, TOW_COMPLEX128),
                               tow_scalar(&logarithm, TOW_FLOAT64)};
    must(tow_factorization_slogdet(factors, &views[0], &views[1], nullptr));
    return sign * logarithm;
  };
  towline::tuning = {};
  CHECK(std::abs(determinant(lu) - determinant(Factorization(system.a, "cpu"))) < 1e-9);
}

TEST_ON_BOTH_GPUS("a fault in a late slab is named, and leaves the output alone", "") {
  const Tuned tuned(kSmallParts);
  const System system(TOW_FLOAT64, 90, 1, each_order());
  const Bytes x = system.x.bytes();
  Call call(device);
  call.precision = each_precision();
  for (int64_t i = 0; i < 90; ++i) set(system.a, i, 80, 0);
  CHECK(gives(system.solve(&call), TOW_ERROR_SINGULAR, {"column 80"}));
  set(system.a, 5, 60, std::numeric_limits<double>::infinity());
  CHECK(gives(system.solve(&call), TOW_ERROR_NOT_FINITE, {"row 5, column 60"}));
  CHECK((system.x.bytes() == x));
}

TEST_ON_BOTH_GPUS("mixed precision starts again when a row turns out to be small", "") {
  const Tuned tuned(kSmallParts);
  const System system(TOW_FLOAT64, 90, 1, each_order());
  for (int64_t j = 0; j < 90; ++j) set(system.a, 40, j, get(system.a, 40, j) * 1e-6);
  check_solve(system, TOW_PRECISION_MIXED);
}

TEST_ON_BOTH_GPUS("single precision is refined to its last bits", "") {
  towline::Tuning tuning = kSmallParts;
  tuning.refines_single = true;
  const Tuned tuned(tuning);
  const System system(GENERATE(as<int32_t>(), TOW_FLOAT32, TOW_COMPLEX64), 150, GENERATE(1, 25),
                      each_layout());
  check_solve(system, TOW_PRECISION_MIXED);
  CHECK(system.error() * std::sqrt(150) < 1);
}

void check_each_path(int64_t n, towline::Tuning tuning) {
  tuning.panel_path = GENERATE(PanelPath::best, PanelPath::grid, PanelPath::vendor);
  tuning.portable_products = tuning.panel_path == PanelPath::grid;  // as on an older GPU
  const Tuned tuned(tuning);
  const tow_dtype dtype = each_type();
  const System system(dtype, n, 2, Layout::rows);
  for (const tow_precision precision : {TOW_PRECISION_FULL, TOW_PRECISION_MIXED}) {
    if (precision == TOW_PRECISION_MIXED && epsilon(dtype) > 1e-10) continue;
    CAPTURE(tuning.panel_path, tuning.look_ahead, tuning.workspace, dtype, precision);
    check_solve(system, precision);
  }
}

TEST_ON_GPU("a small solve is right on each panel path", "") {
  check_each_path(150, {.panel = 32, .look_ahead = 1, .most_overlapped = 2000, .confined = true});
}

TEST_ON_GPU("a large solve is right on each panel path", "[large]") {
  const int on = GENERATE(1, -1);
  check_each_path(2100, {.look_ahead = on, .workspace = on > 0 ? 64 : -1});
}

TEST_ON_GPU("a solve gives the same bits 100 times over", "[alone]") {
  const PanelPath path = GENERATE(PanelPath::best, PanelPath::grid);
  const Tuned tuned({.look_ahead = 1,
                     .workspace = 64,
                     .panel_path = path,
                     .most_overlapped = 1 << 20,
                     .confined = true});
  const System system(GENERATE(as<int32_t>(), TOW_FLOAT64, TOW_COMPLEX128), 2100, 1, Layout::rows);
  Call call(device);
  call.precision = each_precision();
  check_solve(system, call.precision);
  const Bytes first = system.x.bytes();
  for (int run = 1; run < 100; ++run) {
    CAPTURE(path, system.a.dtype, call.precision, run);
    assign(system.x, system.b);
    REQUIRE(ok(system.solve(&call)));
    REQUIRE((system.x.bytes() == first));
  }
}

}  // namespace
}  // namespace test
