// tow_matmul.
#include <limits>

#include "tests/support/cases.hpp"
#include "tests/support/products.hpp"

namespace test {
namespace {

tow_status multiply(const tow_array& a, const tow_array& b, const tow_array& c,
                    const tow_options* options = nullptr, const tow_array* alpha = nullptr) {
  return tow_matmul(nullptr, TOW_NO_TRANSPOSE, TOW_NO_TRANSPOSE, alpha, &a, &b, nullptr, &c,
                    options);
}

TEST_ON_EACH_DEVICE("a product is right for each type, transpose and layout", "") {
  const tow_dtype dtype = each_type();
  const Layout layout = each_layout();
  const Call call(device);
  for (int ops = 0; ops < 9; ++ops) {
    CAPTURE(dtype, layout, ops);
    const Multiplication product(dtype, {7, 5, 9, ops % 3, ops / 3, {layout, Layout::rows, layout}},
                                 {0.75, -1}, ops % 2 ? Number(1.25, 0.5) : 0.0);
    const Bytes a = product.a.bytes();
    REQUIRE(ok(product.run(&call)));
    REQUIRE((product.is_right() && product.a.bytes() == a));
    REQUIRE((call.ran_on(device) && call.result.method == std::string("matmul")));
  }
}

TEST_ON_EACH_DEVICE("vectors are rows on the left and columns on the right", "") {
  const Array m(TOW_COMPLEX128, 2, 2);
  const Array v(TOW_COMPLEX128, 2, kVector, Layout::stepped);
  const Array c(TOW_COMPLEX128, 2, kVector, Layout::reversed);
  fill(m, {1, 2, 3, 4});
  fill(v, {1, {0, 1}});
  const Call call(device);
  CHECK((ok(multiply(m, v, c, &call)) && near(c, {{1, 2}, {3, 4}})));
  CHECK((ok(multiply(v, m, c, &call)) && near(c, {{1, 3}, {2, 4}})));
  Number dot;
  const tow_array scalar = tow_scalar(&dot, TOW_COMPLEX128);
  CHECK(ok(tow_matmul(nullptr, TOW_CONJUGATE_TRANSPOSE, TOW_TRANSPOSE, nullptr, &v, &v, nullptr,
                      &scalar, &call)));
  CHECK(dot == 2.0);
}

TEST_ON_EACH_DEVICE("NaN passes through a product, but alpha = 0 reads neither a nor b", "") {
  const Call call(device);
  const Number beta = GENERATE(0.0, 1.0, 2.0);
  Multiplication product(each_type(), {4, 3, 5}, 1, beta);
  set(product.a, 2, 1, std::numeric_limits<double>::quiet_NaN());
  REQUIRE(ok(product.run(&call)));
  CHECK((std::isnan(get(product.c, 2, 0).real()) && !std::isnan(get(product.c, 1, 0).real())));
  product.restart();
  product.alpha = 0;
  REQUIRE(ok(product.run(&call)));
  set(product.a, 2, 1, 0);
  CHECK(product.is_right());
}

TEST_ON_EACH_DEVICE("an empty depth scales c, and an empty c is left alone", "") {
  const Call call(device);
  for (const ProductShape& shape : {ProductShape{3, 4, 0}, {0, 4, 2}, {3, 0, 2}}) {
    const Multiplication product(TOW_FLOAT32, shape, 1, GENERATE(0.0, -2.0));
    CHECK((ok(product.run(&call)) && product.is_right()));
  }
}

TEST_ON_EACH_DEVICE("blocks of one matrix multiply into another that they may overlap", "") {
  const Multiplication product(TOW_FLOAT64, {6, 6, 6});
  const Array parent(TOW_FLOAT64, 12, 12, each_order());
  const int64_t corner = GENERATE(6, 5, 0);
  const tow_array c = block(parent, corner, corner, 6, 6);
  assign(block(parent, 6, 0, 6, 6), product.a);
  assign(block(parent, 0, 6, 6, 6), product.b);
  const Call call(device);
  REQUIRE(ok(multiply(block(parent, 6, 0, 6, 6), block(parent, 0, 6, 6, 6), c, &call)));
  assign(product.c, c);
  CHECK(product.is_right());
}

TEST_ON_EACH_DEVICE("under a limit a product goes in slabs, and can be cancelled", "") {
  const Context context(device, 200'000);
  const Multiplication product(TOW_COMPLEX128, {130, 110, 120}, 1, 1);
  Call call;
  REQUIRE(ok(product.run(&call, context)));
  CHECK(product.is_right());
  CHECK(call.result.method == std::string("slab matmul"));
  call.progress = [](double /*fraction*/, void* /*data*/) { return 1; };
  CHECK(gives(product.run(&call, context), TOW_ERROR_CANCELLED));
  CHECK(describe(context).memory_in_use == 0);
}

TEST_CASE("a product's wrong arguments are named, and c is left alone") {
  const Multiplication product(TOW_FLOAT64, {2, 3, 4});
  const auto& [shape, alpha, beta, a, b, c, before] = product;
  const Bytes untouched = c.bytes();
  CHECK(gives(multiply(a, a, c), TOW_ERROR_SHAPE, {"a is 2 x 4", "rows of 4", "columns of 2"}));
  CHECK(gives(multiply(a, b, a), TOW_ERROR_SHAPE, {"c is 2 x 4", "2 x 3"}));
  CHECK(gives(multiply(tow_scalar(a.data, TOW_FLOAT64), b, c), TOW_ERROR_SHAPE, {"a is a scalar"}));
  CHECK(gives(multiply(a, Array(TOW_FLOAT32, 4, 3), c), TOW_ERROR_TYPE, {"b is float32"}));
  CHECK(gives(multiply(tow_vector(a.data, TOW_INT64, 4), b, c), TOW_ERROR_TYPE, {"a is int64"}));
  CHECK(gives(multiply(a, b, c, nullptr, &a), TOW_ERROR_SHAPE, {"alpha", "scalar"}));
  const Number i(0, 1);
  const tow_array imaginary = tow_scalar(&i, TOW_COMPLEX128);
  CHECK(gives(multiply(a, b, c, nullptr, &imaginary), TOW_ERROR_TYPE, {"alpha is complex"}));
  CHECK(gives(tow_matmul(nullptr, 3, 0, nullptr, &a, &b, nullptr, &c, nullptr), TOW_ERROR_ARGUMENT,
              {"transpose_a"}));
  tow_array fixed = c;
  fixed.flags = TOW_ARRAY_READ_ONLY;
  CHECK(gives(multiply(a, b, fixed), TOW_ERROR_ARGUMENT, {"c is read-only"}));
  CHECK((c.bytes() == untouched));
}

}  // namespace
}  // namespace test
