// Operators through the C API, on each route through a GPU.
#include "tests/core/entries.hpp"

namespace test {
namespace {

TEST_ON_BOTH_GPUS("an operator is solved with in core, in mixed precision and in slabs", "") {
  const auto [precision, limit, method] =
      GENERATE(table<tow_precision, int64_t, std::string>({{TOW_PRECISION_FULL, 0, "lu"},
                                                           {TOW_PRECISION_MIXED, 0, "mixed lu"},
                                                           {0, 150'000, "slab lu"}}));
  const Tuned tuned(limit > 0 ? towline::Tuning{} : kSmallParts);
  const System system(TOW_COMPLEX128, 141, 3);
  const Entries a(system.a, limit == 0 && GENERATE(false, true));
  Call call;
  call.precision = precision;
  CHECK(ok(tow_operator_solve(Context(device, limit), a, &system.b, &system.x, &call)));
  CHECK(call.result.method == method);
  CHECK(system.error() < kErrorBound);
}

TEST_ON_BOTH_GPUS("an operator is multiplied in tiles", "") {
  const Tuned tuned(kSmallParts);
  const tow_transpose transpose = GENERATE(0, 1, 2);
  const System system(TOW_COMPLEX64, 50, GENERATE(1, 20), each_order());
  const Entries a(system.a, GENERATE(false, true));
  fill_random(system.x, 5);
  const Call call(device);
  CHECK(ok(tow_operator_matmul(nullptr, transpose, a, &system.x, &system.b, &call)));
  CHECK(system.error(transpose) < kErrorBound);
}

TEST_ON_BOTH_GPUS("any rows and columns of an operator are copied", "") {
  const System system(TOW_FLOAT64, 9);
  const Entries a(system.a, GENERATE(false, true));
  std::array<int32_t, 4> rows{1, 2, 5, 9};
  const tow_array chosen = tow_vector(rows.data(), TOW_INT32, 4);
  const Array part(TOW_COMPLEX128, 4, 9, each_layout());
  Call call(device);
  call.index_base = 1;
  CHECK(ok(tow_operator_copy(nullptr, a, &chosen, nullptr, &part, &call)));
  for (int64_t k = 0; k < 36; ++k)
    CHECK(get(part, k % 4, k / 4) == get(system.a, rows[k % 4] - 1, k / 4));
  CHECK(part.gaps_are_untouched());
  rows[2] = GENERATE(2, 10);
  CHECK(gives(tow_operator_copy(nullptr, a, &chosen, nullptr, &part, &call), TOW_ERROR_ARGUMENT,
              {"rows holds", "ascend within 1 to 9"}));
}

TEST_ON_BOTH_GPUS("a function that fails, or leaves an entry out, ends the solve", "") {
  const System system(TOW_FLOAT64, 9);
  Entries a(system.a, false);
  const Call call(device);
  const auto solve = [&] { return tow_operator_solve(nullptr, a, &system.b, &system.x, &call); };
  a.code = 7;
  CHECK(gives(solve(), TOW_ERROR_CANCELLED, {"function failed with code 7"}));
  a.code = 0;
  a.skipped = 1;
  CHECK(gives(solve(), TOW_ERROR_NOT_FINITE, {"row 0, column 0"}));
  CHECK(ok(tow_operator_release(a)));
  CHECK(gives(solve(), TOW_ERROR_HANDLE, {"operator has been released"}));
}

}  // namespace
}  // namespace test
