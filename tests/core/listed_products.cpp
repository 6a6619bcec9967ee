// The queue's lists of products, in every mixture of precisions and strides.
#include <deque>

#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"

namespace test {
namespace {

using towline::AnyMatrix;
using towline::ListedProduct;

tow_dtype single_of(tow_dtype dtype) { return is_complex(dtype) ? TOW_COMPLEX64 : TOW_FLOAT32; }

struct Listed {
  // The bits of `variant` choose the layouts, the precisions and the conjugates.
  Listed(Bench& bench, tow_dtype dtype, std::array<int64_t, 3> sizes, unsigned variant)
      : a(variant & 1U ? single_of(dtype) : dtype, sizes[0], sizes[2],
          variant & 2U ? Layout::padded_rows : Layout::columns),
        b(dtype, sizes[2], sizes[1], variant & 4U ? Layout::stepped : Layout::padded_columns),
        c(variant & 8U ? single_of(dtype) : dtype, sizes[0], sizes[1],
          variant & 16U ? Layout::rows : Layout::padded_columns),
        before(c.dtype, sizes[0], sizes[1]) {
    for (const Array* const each : {&a, &b, &c}) fill_random(*each, ++variant);
    assign(before, c);
    product = {AnyMatrix(bench.put(a)).conjugate(variant % 3 == 0),
               AnyMatrix(bench.put(b)).conjugate(variant % 5 == 0),
               bench.put(c),
               {},
               -2};
    if (variant % 7 < 4) product.addend = product.c;
  }

  // In units of rounding.
  double error(Bench& bench) const {
    bench.take(product.c.view, c);
    double worst = 0;
    for (int64_t place = 0; place < c.shape[0] * c.shape[1]; ++place) {
      const int64_t i = place % c.shape[0];
      const int64_t j = place / c.shape[0];
      Number sum = product.addend.view.empty() ? 0 : get(before, i, j);
      for (int64_t k = 0; k < a.shape[1]; ++k) {
        sum -= 2.0 * (product.a.conjugated ? std::conj(get(a, i, k)) : get(a, i, k)) *
               (product.b.conjugated ? std::conj(get(b, k, j)) : get(b, k, j));
      }
      const double off = std::abs(get(c, i, j) - sum);
      if (!(off <= worst)) worst = std::isnan(off) ? HUGE_VAL : off;
    }
    return worst / epsilon(c.dtype) / static_cast<double>(a.shape[1] + 1);
  }

  Array a, b, c, before;
  ListedProduct product;
};

TEST_ON_BOTH_GPUS("a list of products takes any sizes, strides and precisions", "[queue]") {
  using Sizes = std::array<int64_t, 3>;
  const tow_dtype dtype = GENERATE(from_range(kFloatingTypes));
  // Tall ones, deep ones, and more than one launch takes.
  const auto [sizes, count] =
      GENERATE(table<Sizes, unsigned>({{{260, 37, 18}, 32}, {{19, 7, 300}, 32}, {{5, 3, 2}, 800}}));
  CAPTURE(device, dtype, count, sizes[0]);
  Bench bench;
  std::deque<Listed> all;
  std::vector<ListedProduct> list;
  list.reserve(count);
  for (unsigned k = 0; k < count; ++k) {
    list.push_back(all.emplace_back(bench, dtype,
                                    Sizes{sizes[0] - k % 4, sizes[1] - k % 3, sizes[2] - k % 2}, k)
                       .product);
  }
  bench.queue().multiply_list(list, static_cast<towline::Type>(dtype));
  for (const Listed& each : all) {
    REQUIRE(each.error(bench) < 4);
    REQUIRE(each.c.gaps_are_untouched());
  }
}

TEST_ON_BOTH_GPUS("numbers in 16 bits keep 11 of them, and stop at the largest", "[queue]") {
  const tow_dtype dtype = GENERATE(from_range(kFloatingTypes));
  CAPTURE(device, dtype);
  constexpr int64_t count = 300;
  const Array given(dtype, count, 1);
  for (int64_t i = 0; i < count; ++i) set(given, i, 0, Number(1, -0.3) * 30.0 * std::pow(-0.9, i));
  Bench bench;
  const towline::Matrix full = bench.put(given);
  AnyMatrix halves(full, true);
  halves.view.type = towline::single_of(full.type);
  halves.view.row_stride = halves.element_bytes();
  halves.view.data = bench.workspace(count * halves.element_bytes()).data;
  bench.queue().multiply_list(std::array{ListedProduct::copy(full, halves)}, full.type);
  bench.queue().multiply_list(std::array{ListedProduct::copy(halves, full)}, full.type);
  const Array back(dtype, count, 1);
  bench.take(full, back);
  for (int64_t i = 0; i < count; ++i) {
    constexpr double largest = AnyMatrix::largest_half;
    const double wanted = std::clamp(get(given, i).real(), -largest, largest);
    REQUIRE(std::abs(get(back, i).real() - wanted) <= 0x1.01p-11 * std::abs(wanted) + 0x1p-37);
    REQUIRE(std::abs(get(back, i).imag() - get(given, i).imag()) <=
            0x1.01p-11 * std::abs(get(given, i).imag()) + 0x1p-37);
  }
}

}  // namespace
}  // namespace test
