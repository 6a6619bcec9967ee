// Double-precision products from residues, beside the plain ones.
#include <random>

#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"
#include "tests/core/reference.hpp"

namespace test {
namespace {

using towline::Transpose;

struct Emulated {
  Emulated(tow_dtype dtype, int64_t rows, int64_t columns, int64_t depth)
      : a(random_array(dtype, rows, depth, 1)),
        b(random_array(dtype, depth, columns, 2)),
        c(random_array(dtype, rows, columns, 3)) {}

  // The operands are stored so that each `op` of them is a and b.
  Array result(int emulation, int64_t most_bytes = INT64_MAX) const {
    const Tuned tuned({.portable_products = portable, .emulation = emulation, .blas = blas});
    Bench bench;
    towline::Product product{{bench.put(undone(a, on_a)), 1},
                             {bench.put(undone(b, on_b)), 1},
                             {bench.put(c), 1},
                             on_a,
                             on_b,
                             alpha,
                             beta};
    const int64_t wanted = bench.job().device().product_workspace(product.size());
    if (wanted > 0) product.workspace = bench.workspace(std::min(wanted, most_bytes));
    bench.queue().multiply(product);
    Array after = copy_of(c);
    bench.take(product.c.first, after);
    REQUIRE(after.gaps_are_untouched());
    return after;
  }
  double error(const Array& after) const { return entrywise_error(alpha, a, b, beta, c, after); }

  void check_emulated(int64_t most_bytes = INT64_MAX) const {
    const Array plain = result(-1);
    const Array emulated = result(1, most_bytes);
    CHECK(distance(emulated, plain) > 0);
    CHECK(error(emulated) <= error(plain));
  }
  void check_plain() const { CHECK((result(1).bytes() == result(-1).bytes())); }

  static Array undone(const Array& matrix, Transpose op) {
    if (op == Transpose::none) return copy_of(matrix);
    Array stored(matrix.dtype, matrix.shape[1], matrix.shape[0], Layout::padded_columns);
    for (int64_t i = 0; i < matrix.shape[0]; ++i) {
      for (int64_t j = 0; j < matrix.shape[1]; ++j) {
        set(stored, j, i,
            op == Transpose::plain ? get(matrix, i, j) : std::conj(get(matrix, i, j)));
      }
    }
    return stored;
  }

  Array a, b, c;
  Transpose on_a = Transpose::none;
  Transpose on_b = Transpose::none;
  Number alpha = 1;
  Number beta = 0;
  bool portable = false;
  int blas = 0;
};

Emulated each_emulated(int64_t rows, int64_t columns, int64_t depth) {
  Emulated product(GENERATE(as<int32_t>(), TOW_FLOAT64, TOW_COMPLEX128), rows, columns, depth);
  std::tie(product.portable, product.blas) =
      GENERATE(table<bool, int>({{false, 1}, {true, 1}, {true, -1}}));
  return product;
}

void change(const Array& a, const std::function<Number(int64_t, int64_t, Number)>& into) {
  for (int64_t j = 0; j < a.shape[1]; ++j) {
    for (int64_t i = 0; i < a.shape[0]; ++i) set(a, i, j, into(i, j, get(a, i, j)));
  }
}

TEST_ON_GPU("an emulated product takes each transpose, alpha and beta", "[queue]") {
  Emulated product = each_emulated(67, 35, 301);
  product.on_a = GENERATE(Transpose::none, Transpose::plain, Transpose::conjugate);
  product.on_b = product.on_a == Transpose::plain ? Transpose::conjugate : product.on_a;
  product.alpha = is_complex(product.c.dtype) ? Number(0.5, -3) : -3;
  product.beta = product.on_a == Transpose::none ? 0 : product.on_a == Transpose::plain ? 1 : 0.25;
  if (product.beta == 0.0) set(product.c, 3, 4, NAN);
  product.check_emulated();
}

TEST_ON_GPU("an emulated product goes tile by tile", "[queue]") {
  each_emulated(530, 270, 70).check_emulated(5 * kMiB);
}

TEST_ON_GPU("a deep emulated product goes in parts, if all of them can", "[queue]") {
  const Emulated product = each_emulated(21, 19, 4200);
  product.check_emulated();
  set(product.a, 2, 4199, 1e-200);
  for (int64_t k = 2100; k < 4199; ++k) set(product.a, 2, k, 0);
  product.check_plain();
}

TEST_ON_GPU("an emulated product takes lines of any scale, and lines of zeros", "[queue]") {
  const Emulated product = each_emulated(41, 41, 200);
  const auto scale = [](int64_t line) { return line == 7 ? 0 : std::pow(10.0, 5 * line - 100); };
  change(product.a, [&](int64_t i, int64_t, Number value) { return value * scale(i); });
  change(product.b, [&](int64_t, int64_t j, Number value) { return value * scale(j); });
  product.check_emulated();
}

TEST_ON_GPU("an emulated product of integers, or of equal entries, is exact", "[queue]") {
  const Emulated product = each_emulated(40, 33, 500);
  const bool equal = GENERATE(false, true);
  for (const Array* const each : {&product.a, &product.b}) {
    change(*each, [&](int64_t, int64_t, Number value) {
      return equal ? Number(7, -7)
                   : Number(std::round(9 * value.real()), std::round(9 * value.imag()));
    });
  }
  CHECK(product.error(product.result(1)) == 0);
}

TEST_ON_GPU("a product that residues cannot hold is a plain one", "[queue]") {
  const Emulated product = each_emulated(40, 33, 200);
  SECTION("entries from 1e-100 to 1e100") {
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test repeats
    std::uniform_real_distribution<double> exponent(-100, 100);
    for (const Array* const each : {&product.a, &product.b}) {
      change(*each, [&](int64_t, int64_t, Number value) {
        return value * std::pow(10.0, exponent(random));
      });
    }
  }
  SECTION("one large entry that meets a small one") {
    set(product.a, 39, 5, 1e9);
    set(product.b, 5, 32, 1e-9);
  }
  SECTION("an entry that is not finite") { set(product.b, 199, 0, GENERATE(NAN, INFINITY)); }
  SECTION("a line near an end of the range") {
    const double scale = GENERATE(1e-300, 1e-170, 1e170);
    change(product.a,
           [&](int64_t i, int64_t, Number value) { return i == 9 ? value * scale : value; });
  }
  product.check_plain();
}

TEST_ON_GPU("without room for residues, a product is a plain one and says so", "") {
  const Tuned tuned({.emulation = 1});
  const Emulated product(TOW_COMPLEX128, 300, 300, 300);
  const Array expected = product.result(-1);
  towline::tuning.emulation = 1;
  const Buffer a(TOW_MEMORY_DEVICE, product.a);
  const Buffer b(TOW_MEMORY_DEVICE, product.b);
  const Buffer c(TOW_MEMORY_DEVICE, product.c);
  for (const int64_t limit : {2 * kMiB, 256 * kMiB}) {
    Call call(device);
    REQUIRE(ok(tow_matmul(Context(device, limit), TOW_NO_TRANSPOSE, TOW_NO_TRANSPOSE, nullptr,
                          &a.view, &b.view, nullptr, &c.view, &call)));
    CHECK(call.result.method == std::string(limit == 2 * kMiB ? "lean matmul" : "matmul"));
    CHECK(distance(Buffer(TOW_MEMORY_HOST, c.view).view, expected) < 1e-12);
  }
}

}  // namespace
}  // namespace test
