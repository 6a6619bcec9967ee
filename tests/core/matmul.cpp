// Products on a GPU, cut into small and uneven tiles.
#include "core/base/fault.hpp"
#include "tests/core/common.hpp"
#include "tests/support/products.hpp"

namespace test {
namespace {

constexpr towline::Tuning kSmallTiles{.slab = 17, .piece_bytes = 900};

// Goes through the transposes and the layouts as `index` counts up.
ProductShape varied_product(int64_t rows, int64_t columns, int64_t depth, int index) {
  return {rows,
          columns,
          depth,
          index % 3,
          index / 3 % 3,
          {kLayouts.at(index % 7), kLayouts.at(index / 2 % 7), kLayouts.at(index / 5 % 7)}};
}

TEST_ON_BOTH_GPUS("every type, transpose and layout is multiplied in tiles", "") {
  const Tuned tuned(kSmallTiles);
  const tow_dtype dtype = each_type();
  const Call call(device);
  for (int index = 0; index < 35; ++index) {
    CAPTURE(dtype, index);
    const Multiplication product(dtype, varied_product(35, 52, 40, index), {0.5, 2},
                                 index % 2 ? Number(-1.5, 1) : 0.0);
    REQUIRE(ok(product.run(&call)));
    REQUIRE(product.is_right());
  }
}

TEST_CASE("any shape goes with any tile and limit, however the queues take turns") {
  const CheckedSimulation simulation(each_schedule());
  const int64_t limit = GENERATE(0, 60'000);
  const Context context("cuda", limit, 3);
  constexpr std::array lengths{1, 2, 18, 70};
  for (int index = 0; index < 64; ++index) {
    const Tuned tuned({.slab = 5 + index * 7 % 30, .piece_bytes = 200 + index * 977 % 5000});
    const Multiplication product(TOW_COMPLEX128,
                                 varied_product(lengths.at(index % 4), lengths.at(index / 4 % 4),
                                                lengths.at(index / 16), index),
                                 1, index % 3 ? 0 : 1);
    CAPTURE(limit, index);
    REQUIRE(ok(product.run(nullptr, context)));
    REQUIRE(product.is_right());
  }
  CHECK((limit == 0 || simulation->peak_device_bytes <= limit));
}

TEST_CASE("with room, each operand of a product crosses once, and c does not go up") {
  const CheckedSimulation simulation;
  const Tuned tuned(kSmallTiles);
  const Multiplication product(TOW_FLOAT64, {60, 50, 40});
  const Call call("cuda");
  REQUIRE(ok(product.run(&call)));
  CHECK(call.result.method == std::string("matmul"));
  CHECK(simulation->uploaded_bytes == (60 + 50) * 40 * 8);
}

TEST_CASE("a product that is larger than the GPU goes in slabs, or is refused with its sizes") {
  const CheckedSimulation simulation(Schedule::shuffled);
  const Multiplication product(TOW_FLOAT64, {150, 140, 130}, 2, 1);
  const Call call("cuda");
  simulation->capacity = 5000;
  CHECK(gives(product.run(&call), TOW_ERROR_OUT_OF_MEMORY, {"469600 bytes", "cuda:0 has"}));
  simulation->capacity = 100'000;
  REQUIRE(ok(product.run(&call)));
  CHECK(call.result.method == std::string("slab matmul"));
  CHECK(product.is_right());
}

TEST_ON_BOTH_GPUS("each operand of a product may be on the host, pinned or on the GPU", "") {
  const Tuned tuned(kSmallTiles);
  constexpr std::array<tow_memory, 3> memories{TOW_MEMORY_HOST, TOW_MEMORY_PINNED,
                                               TOW_MEMORY_DEVICE};
  const Call call(GENERATE(true, false) ? device : "cpu");
  for (int index = 0; index < 27; ++index) {
    CAPTURE(call.device, index);
    const Multiplication product(TOW_COMPLEX64, varied_product(36, 20, 41, index / 2), 1, -1);
    const auto copy = [&](const tow_array& array, int place) {
      return Buffer(memories.at(index / place % 3), array,
                    index / place % 2 ? TOW_ROW_MAJOR : TOW_COLUMN_MAJOR);
    };
    const Buffer c = copy(product.c, 9);
    REQUIRE(ok(product.run_with(copy(product.a, 1).view, copy(product.b, 3).view, c.view, &call)));
    must(tow_copy(nullptr, &c.view, &product.c, nullptr));
    REQUIRE(product.is_right());
  }
}

TEST_ON_BOTH_GPUS("a product may be written over an input", "") {
  const Tuned tuned(kSmallTiles);
  const tow_memory memory = GENERATE(as<int32_t>(), TOW_MEMORY_HOST, TOW_MEMORY_DEVICE);
  const bool over_a = GENERATE(true, false);
  const Call call(GENERATE(true, false) ? device : "cpu");
  const Multiplication product(TOW_FLOAT64, {70, 70, 70});
  const Buffer a(memory, product.a);
  const Buffer b(memory, product.b);
  const tow_array& c = over_a ? a.view : b.view;
  REQUIRE(ok(product.run_with(a.view, b.view, c, &call)));
  must(tow_copy(nullptr, &c, &product.c, nullptr));
  CHECK(product.is_right());
}

void multiply_stack(int64_t limit) {
  // Each column of a product is a matrix of its own here, and a is shared.
  const Multiplication product(TOW_COMPLEX128, varied_product(9, 300, 8, GENERATE(2, 9, 20)), 2, 3);
  const auto as_stack = [](tow_array columns) {
    columns.rank = 3;
    for (int64_t* const list : {columns.shape, columns.strides}) std::swap(list[0], list[1]);
    columns.shape[2] = 1;
    return columns;
  };
  const Call call("cuda");
  REQUIRE(ok(product.run_with(product.a, as_stack(product.b), as_stack(product.c), &call,
                              Context("cuda", limit, 3))));
  CHECK(call.result.method == std::string("batched matmul"));
  CHECK(product.is_right());
}

TEST_CASE("a stack of products goes in batches, also when few fit") {
  const CheckedSimulation simulation(each_schedule());
  multiply_stack(GENERATE(0, 40'000));
}

TEST_ON_GPU("a stack of products may share an operand, with cuBLAS and without", "") {
  const Tuned tuned({.blas = GENERATE(-1, 1)});
  multiply_stack(0);
}

TEST_CASE("several threads carry a product's tiles, and any of them may fail") {
  const CheckedSimulation simulation(Schedule::shuffled);
  const Tuned tuned({.slab = 130, .piece_bytes = 60'000});
  const Multiplication product(TOW_COMPLEX128, {520, 510, 3}, 1, 1);
  const Context context("cuda", 0, 4);
  int errors = 0;
  for (const int64_t step : {40, 100, 170, 250, 400}) {
    product.restart();
    towline::steps_until_fault = step;
    const tow_status status = product.run(nullptr, context);
    towline::steps_until_fault = 0;
    errors += status < 0 ? 1 : 0;
    CHECK((status < 0 || product.is_right()));
  }
  CHECK(errors > 0);
  product.restart();
  REQUIRE(ok(product.run(nullptr, context)));
  CHECK(product.is_right());
}

TEST_CASE("each step of a product may fail, and nothing is kept or added twice") {
  const CheckedSimulation simulation(GENERATE(Schedule::late, Schedule::prompt));
  const Tuned tuned({.slab = 12});
  const Multiplication product(TOW_FLOAT64, {20, 20, 20}, 1, 1);
  const Buffer b(TOW_MEMORY_DEVICE, product.b);  // which draws auto to the GPU
  const Context context("auto", 0, 2);
  int errors = 0;
  int fallbacks = 0;
  for (int64_t step = 1;; ++step) {
    CAPTURE(step);
    product.restart();
    const Call call;
    towline::steps_until_fault = step;
    const tow_status status = product.run_with(product.a, b.view, product.c, &call, context);
    if (towline::steps_until_fault.exchange(0) > 0) break;
    REQUIRE((status == TOW_OK ? product.is_right()
                              : status == TOW_ERROR_DEVICE || status == TOW_ERROR_OUT_OF_MEMORY));
    REQUIRE(describe(context).memory_in_use == 0);
    errors += status != TOW_OK ? 1 : 0;
    fallbacks += status == TOW_OK && call.ran_on("cpu") ? 1 : 0;
  }
  CHECK((errors > 5 && fallbacks > 5));
}

}  // namespace
}  // namespace test
