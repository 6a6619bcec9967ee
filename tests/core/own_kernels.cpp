// The queue's products and factors without cuBLAS, beside the CPU's.
#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"
#include "tests/core/reference.hpp"

namespace test {
namespace {

using towline::Half;
using towline::Matrix;
using towline::Transpose;

constexpr std::array kTransposes{Transpose::none, Transpose::plain, Transpose::conjugate};

// The matrices of a stack lie side by side in one array.
towline::Stack side_by_side(const Matrix& all, int64_t count) {
  const int64_t width = all.columns / count;
  return {all.column_range(0, width), count, width * all.column_stride};
}

struct OwnProduct {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t count = 1;

  void check(tow_dtype dtype, Transpose on_a, Transpose on_b, Number beta) const {
    CAPTURE(dtype, rows, columns, depth, count, on_a, on_b, beta);
    const auto stored = [&](int64_t height, int64_t width, Transpose op, uint64_t seed) {
      if (op != Transpose::none) std::swap(height, width);
      return random_array(dtype, height, width * count, seed);
    };
    const Array a = stored(rows, depth, on_a, 1);
    const Array b = stored(depth, columns, on_b, 2);
    const Array expected = stored(rows, columns, Transpose::none, 3);
    const Array c = copy_of(expected);
    if (beta == 0.0) set(c, rows - 1, 0, NAN);
    const Number alpha = is_complex(dtype) && beta != 1.0 ? Number(0.5, -1) : -1;
    const auto multiply = [&](towline::Queue& queue, Matrix left, Matrix right, Matrix sum) {
      queue.multiply({side_by_side(left, count), side_by_side(right, count),
                      side_by_side(sum, count), on_a, on_b, alpha, beta});
    };
    Bench bench;
    const Matrix on_gpu = bench.put(c);
    multiply(bench.queue(), bench.put(a), bench.put(b), on_gpu);
    bench.take(on_gpu, c);
    towline::Job host(bench.job().task(), towline::on_host);
    multiply(host.queue(), matrix_of(a), matrix_of(b), matrix_of(expected));
    REQUIRE(distance(c, expected) < kRounding * epsilon(dtype) * static_cast<double>(depth + 1));
    REQUIRE(c.gaps_are_untouched());
  }

  // Each operand is taken in each way, but not in every pair of them.
  void check_all(tow_dtype dtype) const {
    for (size_t i = 0; i < kTransposes.size(); ++i) {
      check(dtype, kTransposes.at(i), kTransposes.at((i + 1) % 3), 0.5 * static_cast<double>(i));
    }
  }
};

TEST_ON_BOTH_GPUS("Towline's own product takes each shape and transpose", "[queue]") {
  const tow_dtype dtype = each_type();
  const Tuned tuned({.blas = -1});
  for (const OwnProduct& product : std::initializer_list<OwnProduct>{{1, 1, 1},
                                                                     {33, 31, 17},
                                                                     {32, 64, 16},
                                                                     {21, 35, 9, 5},
                                                                     {3, 2, 1111},
                                                                     {2051, 2, 37},
                                                                     {1, 2051, 5},
                                                                     {70, 1, 23, 30}}) {
    product.check_all(dtype);
  }
}

TEST_ON_GPU("Towline's own product takes each size of tile", "[queue][large]") {
  const tow_dtype dtype = each_type();
  const Tuned tuned({.blas = -1});
  // Medium tiles fill an H100 with the first, and the largest with the second.
  OwnProduct{1100, 1090, 41}.check(dtype, Transpose::conjugate, Transpose::none, 0);
  OwnProduct{250, 251, 67, 140}.check(dtype, Transpose::none, Transpose::conjugate, 0.5);
  OwnProduct{24, 1, 3, 70'000}.check(dtype, Transpose::none, Transpose::none, 1);
}

TEST_ON_GPU("a product that would outlast a display's patience is cut up", "") {
  const tow_dtype dtype = each_type();
  const Tuned tuned(
      {.blas = GENERATE(-1, 1), .longest_launch = 1e-4 / (is_complex(dtype) ? 1 : 4)});
  const int64_t side = epsilon(dtype) < 1e-10 ? 701 : 803;
  const Transpose op = towline::tuning.blas > 0 ? Transpose::none : Transpose::conjugate;
  OwnProduct{side, side - 50, side + 100}.check(dtype, op, op, 0.5);
  OwnProduct{side, side, side / 2}.check(dtype, op, op, 0);
  OwnProduct{300, 200, 250, 21}.check(dtype, op, op, 1);
}

TEST_ON_BOTH_GPUS("multiply_column reads one half of a triangle", "[queue]") {
  const tow_dtype dtype = each_type();
  for (const int64_t order : {1, 37, 130}) {
    const Array lu = random_factors(dtype, order);
    const Array x = random_array(dtype, order, 1, 2);
    for (const Half half : {Half::lower, Half::upper}) {
      for (const Transpose op : kTransposes) {
        CAPTURE(dtype, order, half, op);
        const Array b = copy_of(x);
        Bench bench;
        const Matrix on_gpu = bench.put(b);
        bench.queue().multiply_column(towline::Triangular::of(bench.put(lu), half, op), on_gpu);
        bench.take(on_gpu, b);
        REQUIRE(triangle_error(lu, half, op, x, b) < kRounding);
      }
    }
  }
}

void check_factor_each(int64_t order, int64_t count) {
  const tow_dtype dtype = each_type();
  CAPTURE(dtype, order, count);
  const Array a = random_array(dtype, order, order * count, 1);
  const Array lu = copy_of(a);
  Bench bench;
  const Matrix on_gpu = bench.put(lu);
  int32_t* const rows = bench.put(std::vector<int32_t>(order * count));
  bench.queue().factor_each(side_by_side(on_gpu, count), rows);
  bench.take(on_gpu, lu);
  REQUIRE(lu.gaps_are_untouched());
  for (const int64_t member : {int64_t{0}, count - 1}) {
    const auto own = [&](const Array& all) {
      Array one(dtype, order, order);
      assign(one, block(all, 0, member * order, order, order));
      return one;
    };
    const std::vector<int32_t> pivots = bench.take(rows + member * order, order);
    REQUIRE(factor_error(own(a), own(lu), pivots, 1) < kRounding);
    REQUIRE(largest_multiplier(own(lu)) < std::sqrt(2.0) + 1e-5);
  }
}

TEST_ON_BOTH_GPUS("factor_each gives LAPACK's factors and pivots", "[queue]") {
  check_factor_each(GENERATE(1, 32, 33, 100), 3);
}

TEST_ON_GPU("factor_each takes the widest matrices, and long stacks", "[queue][large]") {
  const auto [order, count] = GENERATE(table<int64_t, int64_t>({{256, 2}, {5, 8200}}));
  check_factor_each(order, count);
}

}  // namespace
}  // namespace test
