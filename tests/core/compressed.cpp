// Compressed solves through the C API, on each route through a GPU.
#include "tests/core/entries.hpp"
#include "tests/support/factors.hpp"

namespace test {
namespace {

// So tight that the promise of a dense solve judges it.
double tight_for(tow_dtype dtype) { return 40 * epsilon(dtype); }

void solve_compressed(const char* device, tow_dtype dtype, bool formula, tow_check check) {
  const Tuned tuned({.tile = 50});
  const System system(dtype, 190, 2);
  fill_smooth(system.a);
  const CompressedCall call(tight_for(dtype), check);
  CAPTURE(dtype, formula, check);
  CHECK(ok(tow_operator_solve(Context(device), Entries(system.a, formula), &system.b, &system.x,
                              &call)));
  CHECK(call.result.method == std::string("compressed lu"));
  CHECK(system.error() < kErrorBound);
}

TEST_ON_BOTH_GPUS("an operator of each type is compressed", "[compressed]") {
  solve_compressed(device, GENERATE(from_range(kFloatingTypes)), GENERATE(false, true),
                   TOW_CHECK_FULL);
}

TEST_CASE("a compressed solve holds however late its work runs (simulated GPU)", "[compressed]") {
  const CheckedSimulation simulation(each_schedule());
  solve_compressed("cuda", TOW_COMPLEX128, false,
                   GENERATE(as<tow_check>(), TOW_CHECK_NONE, TOW_CHECK_SAMPLED));
}

TEST_ON_BOTH_GPUS("compressed factors that outgrow the limit are used and stored from the host",
                  "[compressed]") {
  const Tuned tuned({.tile = 64});
  const System system(TOW_COMPLEX128, 900, 1);
  fill_smooth(system.a);
  const Entries a(system.a, false);
  const Context context(device, 3 * kMiB);
  const CompressedCall call(1e-14);
  std::vector<char> saved;
  {
    Factorization made;
    REQUIRE(ok(tow_operator_factor(context, a, &made.handle, &call)));
    CHECK_THAT(call.result.reason, Catch::Contains("in host memory"));
    for (const tow_transpose transpose : {TOW_NO_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE}) {
      CHECK(ok(tow_factorization_solve(made, transpose, &system.b, &system.x, nullptr)));
      CHECK(system.error(transpose) < kErrorBound);
    }
    int64_t bytes = 0;
    REQUIRE(ok(tow_factorization_save(made, nullptr, 0, &bytes, nullptr)));
    saved.resize(bytes);
    CHECK(gives(tow_factorization_save(made, saved.data(), bytes - 1, &bytes, nullptr),
                TOW_ERROR_ARGUMENT, {"capacity"}));
    REQUIRE(ok(tow_factorization_save(made, saved.data(), bytes, &bytes, nullptr)));
  }
  Factorization loaded;
  REQUIRE(ok(
      tow_factorization_load(context, saved.data(), std::ssize(saved), &loaded.handle, nullptr)));
  const CompressedCall looser(1e-12);
  CHECK(ok(tow_factorization_solve(loaded, TOW_NO_TRANSPOSE, &system.b, &system.x, &looser)));
  CHECK(system.error() < kErrorBound);
}

TEST_ON_BOTH_GPUS("a NaN in a compressed operator is named from the caller's base",
                  "[compressed]") {
  const System system(TOW_FLOAT64, 150);
  fill_smooth(system.a);
  set(system.a, 140, 3, NAN);
  CompressedCall call(1e-6);
  call.index_base = 1;
  CHECK(gives(tow_operator_solve(Context(device), Entries(system.a, GENERATE(false, true)),
                                 &system.b, &system.x, &call),
              TOW_ERROR_NOT_FINITE, {"row 141, column 4"}));
}

}  // namespace
}  // namespace test
