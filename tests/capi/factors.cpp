#include "tests/support/factors.hpp"

namespace test {
namespace {

TEST_ON_EACH_DEVICE("a Cholesky factor is written in any layout", "[factors]") {
  const tow_dtype dtype = each_type();
  const Layout layout = each_layout();
  const tow_triangle triangle = each_triangle();
  check_cholesky(device, dtype, 37, layout, Layout::rows, triangle);
  check_cholesky(device, dtype, 5, Layout::columns, layout, triangle);
}

TEST_ON_GPU("a Cholesky factor's leaves may take several blocks", "[factors]") {
  check_cholesky(device, each_type(), 131, Layout::rows, Layout::columns, TOW_TRIANGLE_LOWER);
}

TEST_ON_GPU("a Cholesky factor is written into device memory", "[factors]") {
  const tow_triangle triangle = each_triangle();
  check_cholesky_on_device(device, triangle,
                           GENERATE(as<tow_order>(), TOW_ROW_MAJOR, TOW_COLUMN_MAJOR));
}

TEST_ON_EACH_DEVICE("LU factors of any shape replace their matrix", "[factors]") {
  const tow_dtype dtype = each_type();
  const Layout layout = each_layout();
  check_lu_factor(device, dtype, 41, 17, layout);
  check_lu_factor(device, dtype, 17, 41, layout);
}

TEST_ON_EACH_DEVICE("factors of one triangle go out and come back", "[factors]") {
  const tow_dtype dtype = each_type();
  const Layout layout = GENERATE(Layout::padded_columns, Layout::rows, Layout::unaligned);
  const tow_assumption assumption = GENERATE(as<tow_assumption>(), TOW_ASSUME_POSITIVE_DEFINITE,
                                             TOW_ASSUME_SYMMETRIC, TOW_ASSUME_HERMITIAN);
  check_round_trip(device, dtype, 35, layout, assumption, each_triangle());
}

TEST_ON_EACH_DEVICE("a triangle solves in place", "[factors]") {
  const tow_dtype dtype = each_type();
  const Layout layout = each_layout();
  check_triangular(device, dtype, 21, layout, each_triangle());
}

TEST_ON_EACH_DEVICE("one bad matrix does not end a stack of factors", "[factors]") {
  const tow_dtype dtype = each_type();
  const Layout layout = each_layout();
  check_stack(device, dtype, GENERATE(3, 34), layout);
}

TEST_ON_EACH_DEVICE("a stack's LU factors are complete, with a zero pivot or without",
                    "[factors]") {
  const int64_t n = GENERATE(7, 40);
  const Array all(each_type(), n, 2 * n, each_order());
  const Array results(all.dtype, n, 2 * n);
  fill_random(all, 2);
  const bool singular = GENERATE(false, true);
  for (int64_t i = 0; singular && i < n; ++i) set(all, i, n + 2, 0);
  const tow_array a = side_by_side(all);
  const tow_array lu = side_by_side(results);
  std::vector<int64_t> pivots(2 * n);
  const tow_array rows = tow_matrix(pivots.data(), TOW_INT64, 2, n, TOW_ROW_MAJOR);
  Call call(device);
  call.index_base = 1;
  CHECK(gives(tow_lu_factor(nullptr, &a, &lu, &rows, &call),
              singular ? TOW_WARNING_SINGULAR : TOW_OK));
  CHECK(is_lu_of(block(all, 0, n, n, n), block(results, 0, n, n, n),
                 {pivots.begin() + n, pivots.end()}));
}

TEST_ON_EACH_DEVICE("the report names the pivot that failed", "[factors]") {
  const System system(each_type(), 2, kVector);
  fill(system.a, {1, 2, 2, 4});
  const Array out(system.a.dtype, 2, 2);
  std::vector<int64_t> pivots(2);
  const tow_array rows = view_of(pivots);
  Call call(device);
  call.index_base = 1;
  const auto fails_at_the_second = [&](tow_status status, tow_status expected) {
    CHECK(gives(status, expected, {"column 2"}));
    CHECK(call.result.failed_pivot == 2);
  };
  Factorization made;
  fails_at_the_second(system.solve(&call), TOW_ERROR_SINGULAR);
  fails_at_the_second(tow_factor(nullptr, &system.a, &made.handle, &call), TOW_ERROR_SINGULAR);
  fails_at_the_second(tow_inv(nullptr, &system.a, &out, &call), TOW_ERROR_SINGULAR);
  fails_at_the_second(tow_lu_factor(nullptr, &system.a, &out, &rows, &call), TOW_WARNING_SINGULAR);
  CHECK(near(out, {2, 4, 0.5, 0}));
  fails_at_the_second(tow_factorization_import(nullptr, &out, &rows, &made.handle, &call),
                      TOW_ERROR_SINGULAR);
  CHECK(made.handle == nullptr);
  fails_at_the_second(
      tow_solve_triangular(nullptr, TOW_NO_TRANSPOSE, &out, &system.b, &system.x, &call),
      TOW_ERROR_SINGULAR);
  fails_at_the_second(tow_cholesky(nullptr, &system.a, &system.a, &call),
                      TOW_ERROR_NOT_POSITIVE_DEFINITE);
  CHECK(near(system.a, {1, 2, 2, 4}));

  call.check = TOW_CHECK_NONE;
  CHECK(ok(tow_solve_triangular(nullptr, TOW_NO_TRANSPOSE, &out, &system.b, &system.x, &call)));
  CHECK(!std::isfinite(std::abs(get(system.x, 1))));
  call.assume_a = TOW_ASSUME_POSITIVE_DEFINITE;
  fails_at_the_second(system.solve(&call), TOW_ERROR_NOT_POSITIVE_DEFINITE);
}

TEST_ON_EACH_DEVICE("NaN passes through every operation whose checks are off", "[factors]") {
  const System system(each_type(), 70, 40);
  fill_as(system.a, TOW_ASSUME_POSITIVE_DEFINITE);
  set(system.a, 3, 3, NAN);
  const Array out(system.a.dtype, 70, 70);
  std::vector<int64_t> pivots(70);
  const tow_array rows = view_of(pivots);
  Call call(device);
  call.check = TOW_CHECK_NONE;
  const auto passes = [&](tow_status status, const tow_array& result) {
    CHECK(ok(status));
    CHECK(std::isnan(get(result, 3, 3).real()));
  };
  passes(tow_inv(nullptr, &system.a, &out, &call), out);
  passes(tow_solve_triangular(nullptr, TOW_NO_TRANSPOSE, &system.a, &system.b, &system.x, &call),
         system.x);
  for (const tow_array* const given : {&rows, static_cast<const tow_array*>(nullptr)}) {
    call.triangle = TOW_TRIANGLE_LOWER;
    CHECK(ok(given != nullptr ? tow_lu_factor(nullptr, &system.a, &out, given, &call)
                              : tow_cholesky(nullptr, &system.a, &out, &call)));
    Factorization made;
    REQUIRE(ok(tow_factorization_import(nullptr, &out, given, &made.handle, &call)));
    passes(made.solve(system, TOW_NO_TRANSPOSE, &call), system.x);
    passes(tow_factorization_inv(made, &out, &call), out);
  }
}

TEST_CASE("wrong arguments for factors are refused by name", "[factors]") {
  const System system;
  const Array out(TOW_FLOAT64, 2, 2);
  const Array narrow(TOW_FLOAT32, 2, 2);
  std::vector<int64_t> pivots{0, 7};
  const tow_array rows = view_of(pivots);
  const tow_array one_row = tow_vector(pivots.data(), TOW_INT64, 1);
  Factorization made;
  const auto imports = [&](const tow_array& given, const tow_options* options = nullptr) {
    return tow_factorization_import(nullptr, &system.a, &given, &made.handle, options);
  };
  CHECK(gives(imports(rows), TOW_ERROR_ARGUMENT, {"pivots holds 7 at place 1"}));
  CHECK(gives(imports(one_row), TOW_ERROR_SHAPE, {"pivots"}));
  CHECK(gives(imports(system.b), TOW_ERROR_TYPE, {"pivots"}));
  pivots[1] = 1;
  Call from_one;
  from_one.index_base = 1;
  CHECK(gives(imports(rows, &from_one), TOW_ERROR_ARGUMENT, {"count from 1 to 2"}));
  REQUIRE(ok(imports(rows)));
  CHECK(made.solves(system));

  CHECK(gives(tow_factorization_export(made, &out, nullptr, nullptr), TOW_ERROR_ARGUMENT,
              {"pivots is null"}));
  CHECK(
      gives(tow_factorization_export(made, &narrow, &rows, nullptr), TOW_ERROR_TYPE, {"factors"}));
  CHECK(gives(tow_factorization_inv(made, &system.b, nullptr), TOW_ERROR_SHAPE, {"inverse"}));
  CHECK(gives(tow_factorization_inv(nullptr, &out, nullptr), TOW_ERROR_HANDLE));
  CHECK(gives(tow_inv(nullptr, &system.b, &out, nullptr), TOW_ERROR_SHAPE, {"a is"}));
  CHECK(gives(tow_cholesky(nullptr, &system.a, &narrow, nullptr), TOW_ERROR_TYPE, {"factor"}));
  CHECK(gives(tow_det(nullptr, &system.a, &system.x, nullptr), TOW_ERROR_SHAPE, {"det"}));
  CHECK(gives(tow_lu_factor(nullptr, &system.a, &out, nullptr, nullptr), TOW_ERROR_ARGUMENT,
              {"pivots"}));
  CHECK(gives(tow_solve_triangular(nullptr, 3, &system.a, &system.b, &system.x, nullptr),
              TOW_ERROR_ARGUMENT, {"transpose"}));

  Call borrowing;
  borrowing.flags = TOW_OVERWRITE_A;
  Factorization borrowed;
  REQUIRE(ok(tow_factor(nullptr, &system.a, &borrowed.handle, &borrowing)));
  CHECK(gives(tow_factorization_inv(borrowed, &system.a, nullptr), TOW_ERROR_ARGUMENT,
              {"holds the factors"}));
}

}  // namespace
}  // namespace test
