// Each kind of container is read and written where it lies.
#include <array>
#include <span>

#include "tests/cpp/common.hpp"

namespace wrapped {
namespace {

TEST_ON_EACH_DEVICE("vectors, spans, arrays and pointers are solved with", "") {
  const On on(device);
  CHECK(tw::solve(kM, kB) == kX);
  CHECK_THAT(tw::last_report().device, Catch::StartsWith(device));
  const Doubles by_columns{2, 0, 1, 4};
  CHECK(tw::solve(tw::matrix(by_columns, 2, 2, tw::Order::column_major), std::span(kB)) == kX);
  CHECK(tw::solve({by_columns.data(), 2, 2, tw::Order::column_major}, kB) == kX);

  std::array<double, 4> parent{9, 4, 8, 9};
  tw::solve(kM, std::span(parent).subspan(1, 2), std::span(parent).subspan(1, 2));
  CHECK(parent == std::array<double, 4>{9, 1, 2, 9});

  const std::complex<float> a[2][2] = {{{0, 2}, {0, 1}}, {0, {0, 4}}};
  const std::complex<float> b[] = {{0, 4}, {0, 8}};
  CHECK(tw::solve(a, b) == std::vector<std::complex<float>>{1, 2});
  CHECK(tw::solve(tw::matrix(Doubles(), 0, 0, tw::Order::row_major), Doubles()).empty());
}

TEST_ON_EACH_DEVICE("Eigen's matrices, blocks, maps and expressions are solved with", "") {
  const On on(device);
  const Eigen::MatrixXcd a = Eigen::MatrixXcd::Random(60, 60);
  const Eigen::MatrixXcd b = Eigen::MatrixXcd::Random(60, 3);
  const auto solves = [](const auto& matrix, const auto& sides) {
    const Eigen::MatrixXcd x = tw::solve(matrix, sides);
    return backward_error(Eigen::MatrixXcd(matrix), Eigen::MatrixXcd(sides), x) < 30;
  };
  CHECK(solves(a, b));
  CHECK(solves(a.transpose(), b.col(1)));
  CHECK(solves(a.block(3, 7, 50, 50), b.bottomRows(50)));
  CHECK(solves(a.adjoint(), Eigen::VectorXcd::Ones(60)));
  using Strided = Eigen::Map<const Eigen::MatrixXcd, 0, Eigen::Stride<120, 2>>;
  CHECK(solves(Strided(a.data(), 30, 30), a.row(4).head(30).transpose()));

  Eigen::Matrix<float, 2, 2, Eigen::RowMajor> m{{2, 1}, {0, 4}};
  Eigen::Matrix2f parent{{4, 8}, {7, 7}};
  tw::solve(m, parent.row(0).transpose(), parent.row(0).transpose());
  CHECK(parent == Eigen::Matrix2f{{1, 2}, {7, 7}});
  using One = Eigen::Matrix<double, 1, 1>;
  CHECK(tw::solve(One(2.0), One(6.0))(0) == 3);
}

TEST_CASE("a view of Eigen's storage is no copy") {
  Eigen::MatrixXd a(5, 4);
  const tow_array block = tw::View(a.block(1, 2, 3, 2)).get();
  CHECK(block.data == &a(1, 2));
  CHECK((block.strides[0] == 8 && block.strides[1] == 40 && block.flags == 0));
}

TEST_ON_EACH_DEVICE("what is const is never written", "") {
  const On on(device);
  const Doubles a{2, 0, 1, 4};
  const tw::View matrix = tw::matrix(a, 2, 2, tw::Order::column_major);
  CHECK(tw::solve(matrix, kB, {.overwrite_a = true}) == kX);
  CHECK(a == Doubles{2, 0, 1, 4});
  CHECK_THROWS_WITH(tw::solve(kM, kB, kX), Contains("read-only"));
  const Eigen::Vector2d x(0, 0);
  CHECK_THROWS_AS(tw::solve(kM, kB, x), tw::ArgumentError);
  CHECK_THROWS_AS(tw::solve(kM, kB, 2 * x), tw::ArgumentError);
}

TEST_ON_EACH_DEVICE("slices and transposes are read in place", "") {
  const On on(device);
  const double nine[3][3] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  const tw::View corner = tw::View(nine).sliced(0, 1, 2).sliced(1, 1, 2);
  CHECK_THAT(tw::solve(corner, Doubles{17, 26}), Catch::Approx(kX));
  CHECK_THAT(tw::solve(corner.transposed(), Doubles{21, 24}), Catch::Approx(kX));
  CHECK(tw::solve(tw::View(kM).sliced(0, 1, 2, -1), Doubles{8, 4}) == kX);
}

TEST_CASE("a view never reaches outside its container") {
  const Doubles six(6);
  const tw::View view = six;
  CHECK_THROWS_WITH(view.reshaped({2, 4}), Contains("8 elements"));
  CHECK_THROWS_AS(view.reshaped({-2, -3}), std::invalid_argument);
  CHECK_THROWS_AS(view.reshaped({INT64_MAX, INT64_MAX, 6}), std::invalid_argument);
  CHECK_THROWS_AS(view.reshaped({1, 1, 1, 1, 1, 1, 1, 1, 6}), std::invalid_argument);
  CHECK_THROWS_AS(view.transposed(), std::invalid_argument);
  CHECK_THROWS_AS(view.sliced(1, 0, 1), std::invalid_argument);
  for (int64_t first = -1; first <= 6; ++first) {
    for (int64_t step = -7; step <= 7; ++step) {
      const auto inside = [](int64_t index) { return index >= 0 && index < 6; };
      CAPTURE(first, step);
      if (inside(first) && inside(first + 2 * step)) {
        CHECK(view.sliced(0, first, 3, step).get().data == &six[first]);
      } else {
        CHECK_THROWS_AS(view.sliced(0, first, 3, step), std::invalid_argument);
      }
    }
  }
}

}  // namespace
}  // namespace wrapped
