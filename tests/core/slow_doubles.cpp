// The choices for a GPU whose double precision is slow.
#include "core/frame/slow_doubles.hpp"

#include "core/linalg/workspace.hpp"
#include "tests/core/bench.hpp"
#include "tests/core/common.hpp"
#include "tests/support/products.hpp"

namespace test {
namespace {

TEST_CASE("auto leaves to the CPU what a slow GPU would do in its own double precision") {
  const auto [speed, dtype, columns, expected] =
      GENERATE(table<int, int32_t, int64_t, std::string>({{2, TOW_FLOAT64, 120, "cuda"},
                                                          {64, TOW_FLOAT64, 120, "cpu"},
                                                          {64, TOW_FLOAT32, 120, "cuda"},
                                                          {64, TOW_FLOAT64, 128, "cuda"}}));
  const CheckedSimulation simulation(Schedule::late, 1, speed);
  const Multiplication product(dtype, {760, columns, 760});
  const Call call("auto");
  REQUIRE(ok(product.run(&call, Context("auto", 0, 4))));
  CAPTURE(speed, dtype, columns, call.result.reason);
  CHECK(call.ran_on(expected));
}

TEST_CASE("the host beats slow doubles only with cores enough, and not where they are avoided") {
  const auto beats = [](int threads, const char* method, int64_t count, int64_t order) {
    std::byte data{};
    const towline::Array a{.data = &data, .rank = 3, .shape = {count, order, order}};
    return towline::host_beats_slow_doubles({24, threads}, method, a, a);
  };
  CHECK(beats(16, "qr", 1, 4000));
  CHECK_FALSE(beats(4, "qr", 1, 4000));
  CHECK(beats(16, "lu", 1, 600));
  CHECK_FALSE(beats(128, "lu", 1, 4000));
  CHECK(beats(16, "matmul", 100, 200));
  CHECK_FALSE(beats(128, "lu", 10'000, 32));
}

TEST_CASE("with slow doubles, products get a smaller workspace rather than none") {
  const int speed = GENERATE(2, 64);
  const CheckedSimulation simulation(Schedule::late, 1, speed);
  towline::Task task{std::make_shared<towline::Context>(std::nullopt, 1, 32 * kMiB)};
  towline::Job job(task, 0);
  const int64_t bytes = workspace_for(job, towline::Type::float64, 100 * kMiB).bytes;
  CHECK((speed == 2 ? bytes == 0 : bytes > 16 * kMiB));
  CHECK(task.outcome.lean == (speed == 2));
}

}  // namespace
}  // namespace test
