// Tolerances and compressed factors.
#include <cmath>
#include <memory>

#include "tests/cpp/common.hpp"

namespace wrapped {
namespace {

// A kernel that is not symmetric, between points on a line that are numbered out of order.
struct Wire {
  static constexpr int n = 901;

  Wire() {
    for (int i = 0; i < n; ++i) t[i] = i * 389 % n / double{n};
  }

  std::complex<double> entry(int64_t i, int64_t j) const {
    const double d = std::abs(t[i] - t[j]);
    return (i == j ? 4.0 : 0.0) + std::polar((1 + t[i]) / (n * (d + 0.01)), 9 * d);
  }

  tw::Operator formula() const {
    return tw::Operator::from_formula(
        "i = index(0); j = index(1); d = abs(t[i] - t[j]);"
        "where(i == j, 4, 0) + exp(9j*d)*(1 + t[i])/(n*(d + 0.01))",
        {{"t", t}, {"n", n}}, n, n, t);
  }

  tw::Operator function() const {
    const auto fill = [this](const tw::Indices& rows, const tw::Indices& columns,
                             std::complex<double>* entries) {
      if (broken) throw std::range_error("no such panel");
      for (const int64_t j : columns) {
        for (const int64_t i : rows) *entries++ = entry(i, j);
      }
    };
    return tw::Operator::from_function<std::complex<double>>(fill, n, n, t);
  }

  double residual(const Eigen::VectorXcd& x, bool transposed = false) const {
    Eigen::VectorXcd left = b;
    for (int i = 0; i < n; ++i) {
      std::complex<double> sum = 0;
      for (int j = 0; j < n; ++j) sum += (transposed ? entry(j, i) : entry(i, j)) * x.data()[j];
      left[i] -= sum;
    }
    return left.norm() / b.norm();
  }

  Doubles t = Doubles(n);
  Eigen::VectorXcd b = Eigen::VectorXcd::Random(n);
  bool broken = false;
};

tw::Options compressed_to(double tolerance, tw::Check check = tw::Check::full) {
  return {.check = check, .tolerance = tolerance, .method = tw::Method::compressed};
}

TEST_ON_EACH_DEVICE("a compressed solve meets its tolerance, and reports its residual", "") {
  const On on(device);
  const Wire wire;
  for (const bool written : {true, false}) {
    const tw::Operator a = written ? wire.formula() : wire.function();
    const double residual = wire.residual(tw::solve(a, wire.b, compressed_to(1e-8)));
    const tw::Report report = tw::last_report();
    CHECK(report.method == "compressed lu");
    CHECK_THAT(report.device, Catch::StartsWith(device));
    CHECK(residual <= report.residual * 1.01 + 1e-14);
    CHECK(report.residual <= 1e-8);

    CHECK(wire.residual(tw::solve(a, wire.b, compressed_to(1e-4, tw::Check::sampled))) <= 3e-4);
    const bool is_all_seen = written && report.device != "cpu";
    CHECK_THAT(tw::last_report().reason, Contains(is_all_seen ? "not sampled" : "estimated"));

    const tw::Options dense{.tolerance = 1e-8, .method = tw::Method::dense};
    CHECK(wire.residual(tw::solve(a, wire.b, dense)) <= 1e-8);
    CHECK(tw::last_report().method != "compressed lu");
  }
  CHECK(tw::solve(kM, kB, {.check = tw::Check::sampled}) == kX);
  CHECK(std::isnan(tw::last_report().residual));
}

TEST_ON_EACH_DEVICE("compressed factors outlive their operator, and take a new tolerance", "") {
  const On on(device);
  const Wire wire;
  for (const auto make : {&Wire::formula, &Wire::function}) {
    const tw::Factorization lu = tw::factor((wire.*make)(), compressed_to(1e-4));
    CHECK(lu.method() == tw::Method::compressed);
    CHECK((lu.order() == Wire::n && lu.dtype() == TOW_COMPLEX128));
    CHECK((lu.nbytes() > 0 && lu.nbytes() < int64_t{16} * Wire::n * Wire::n));
    CHECK(wire.residual(lu.solve(wire.b)) <= 1e-4);
    const auto x = lu.solve(wire.b, tw::Transpose::transpose, {.tolerance = 1e-12});
    CHECK(wire.residual(x, true) <= 1e-12);
    CHECK_THROWS_WITH(lu.slogdet<std::complex<double>>(), Contains("compressed"));
  }
}

TEST_ON_EACH_DEVICE("what the function throws reaches a solve with its compressed factors", "") {
  const On on(device);
  Wire wire;
  const tw::Factorization lu = tw::factor(wire.function(), compressed_to(1e-3));
  const tw::Options tight{.tolerance = 1e-13};
  wire.broken = true;
  CHECK_THROWS_AS(tw::factor(wire.function(), compressed_to(1e-3)), std::range_error);
  CHECK_THROWS_AS(lu.solve(wire.b, tw::Transpose::none, tight), std::range_error);
  wire.broken = false;
  CHECK(wire.residual(lu.solve(wire.b, tw::Transpose::none, tight)) <= 1e-13);
}

TEST_ON_EACH_DEVICE("compressed factors are saved and loaded", "") {
  const On on(device);
  const Wire wire;
  std::vector<char> saved = tw::factor(wire.formula(), compressed_to(1e-8)).save();
  const auto lu = tw::Factorization::load(saved);
  CHECK((lu.method() == tw::Method::compressed && lu.order() == Wire::n));
  CHECK(wire.residual(lu.solve(wire.b)) <= 1e-8);
  saved[saved.size() / 2] ^= 1;
  CHECK_THROWS_AS(tw::Factorization::load(saved), tw::ArgumentError);
  CHECK_THROWS_AS(tw::Factorization::load(std::string()), tw::ArgumentError);

  const tw::Factorization dense = tw::factor(kM);
  CHECK((dense.method() == tw::Method::dense && dense.order() == 2 && dense.nbytes() >= 32));
  CHECK_THROWS_WITH(dense.save(), Contains("dense"));
}

TEST_CASE("a tolerance that cannot be used is thrown") {
  const auto a = tw::Operator::from_formula("m", {{"m", kM}}, 2, 2);
  for (const double tolerance : {0.0, -1e-6, 1.0, std::nan("")}) {
    CHECK_THROWS_AS(tw::solve(a, kB, {.tolerance = tolerance}), tw::ArgumentError);
  }
  CHECK_THROWS_AS(tw::solve(kM, kB, {.tolerance = 1e-6}), tw::ArgumentError);
  CHECK_THROWS_WITH(tw::factor(a, {.method = tw::Method::compressed}), Contains("tolerance"));
}

}  // namespace
}  // namespace wrapped
