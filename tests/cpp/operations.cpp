// Products, inverses and decompositions, each judged by its residual.
#include <cmath>
#include <complex>

#include "tests/cpp/common.hpp"

namespace wrapped {
namespace {

template <class T>
using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
using Wide = Eigen::MatrixXcd;

// The checks work in one type, which keeps them quick to compile.
template <class A>
Wide wide(const A& a) {
  return a.template cast<std::complex<double>>();
}
Wide times(const Wide& a, const Wide& b) { return a.lazyProduct(b); }
Wide adjoint(const Wide& a) { return a.adjoint(); }
Wide diagonal(const Wide& values) { return values.col(0).asDiagonal(); }
Wide identity(Eigen::Index n) { return Wide::Identity(n, n); }
Wide upper(const Wide& a) { return a.triangularView<Eigen::Upper>(); }
Wide unit_lower(const Wide& a) { return a.triangularView<Eigen::UnitLower>(); }

template <class T>
bool near(const Wide& found, const Wide& wanted) {
  return found.rows() == wanted.rows() && found.cols() == wanted.cols() &&
         (found - wanted).norm() <= 200 * Eigen::NumTraits<T>::epsilon() * wanted.norm();
}

// Well conditioned, and not symmetric.
template <class T>
Dense<T> sample(Eigen::Index rows, Eigen::Index columns) {
  Dense<T> a = Dense<T>::Random(rows, columns);
  for (Eigen::Index i = 0; i < std::min(rows, columns); ++i) a(rows - 1 - i, i) += T(6);
  return a;
}

template <class T>
void check_inverses() {
  const Dense<T> a = sample<T>(5, 5);
  const Dense<T> b = sample<T>(5, 3);
  CHECK(near<T>(wide(tw::matmul(a, b)), times(wide(a), wide(b))));
  CHECK(near<T>(times(wide(a), wide(tw::inv(a))), identity(5)));

  auto [lu, pivots] = tw::lu_factor(a);
  Dense<T> solved(5, 3);
  tw::lu_solve(lu, pivots, b, solved);
  CHECK(near<T>(times(wide(a), wide(solved)), wide(b)));
  Wide swapped = wide(a);
  std::complex<double> det = 1;
  for (int i = 0; i < 5; ++i) {
    swapped.row(i).swap(swapped.row(pivots[i]));
    det *= wide(lu)(i, i) * (pivots[i] == i ? 1.0 : -1.0);
  }
  CHECK(near<T>(times(unit_lower(wide(lu)), upper(wide(lu))), swapped));
  CHECK(std::abs(std::complex<double>(tw::det(a)) / det - 1.0) < 1e-4);
  const auto [sign, logabsdet] = tw::slogdet(a);
  CHECK(std::abs(std::complex<double>(sign * std::exp(logabsdet)) / det - 1.0) < 1e-4);

  const Dense<T> x = tw::solve_triangular(lu, b, tw::Transpose::adjoint);
  CHECK(near<T>(times(adjoint(upper(wide(lu))), wide(x)), wide(b)));

  tw::factor(a).export_factors(lu, pivots, {.index_base = 1});
  CHECK(pivots[0] == 5);
  const auto kept = tw::Factorization::import_factors(lu, pivots, {.index_base = 1});
  kept.inv(lu);
  CHECK(near<T>(times(wide(a), wide(lu)), identity(5)));
}

template <class T>
void check_decompositions() {
  const Dense<T> a = sample<T>(6, 4);
  const auto [q, r] = tw::qr(a);
  CHECK(near<T>(times(wide(q), upper(wide(r))), wide(a)));
  CHECK(near<T>(times(adjoint(wide(q)), wide(q)), identity(4)));
  const auto [reflectors, tau] = tw::qr_reflectors(a);
  Wide product = upper(wide(reflectors));
  for (int j = 3; j >= 0; --j) {
    const Wide v = unit_lower(wide(reflectors)).col(j);
    product -= times(times(v, wide(tau).row(j)), times(adjoint(v), product));
  }
  CHECK(near<T>(product, wide(a)));

  const auto [u, s, vh] = tw::svd(a);
  CHECK(near<T>(times(times(wide(u), diagonal(wide(s))), wide(vh)), wide(a)));
  CHECK(std::abs(tw::cond(a) * s[3] / s[0] - 1) < 1e-4);
  CHECK(near<T>(times(wide(tw::pinv(a)), wide(a)), identity(4)));
  const Dense<T> b = sample<T>(6, 2);
  const auto fit = tw::lstsq(a, b);
  CHECK(near<T>(times(wide(r), wide(fit.x)), times(adjoint(wide(q)), wide(b))));
  const Wide left = wide(b) - times(wide(a), wide(fit.x));
  CHECK(std::abs(fit.residuals[1] / left.col(1).squaredNorm() - 1) < 1e-4);
  CHECK((fit.rank == 4 && near<T>(wide(fit.s), wide(s))));

  const Dense<T> square = sample<T>(4, 4);
  const auto [w, v] = tw::eig(square);
  CHECK(near<T>(times(wide(square), wide(v)), times(wide(v), diagonal(wide(w)))));
  CHECK(std::abs(wide(tw::eigvals(square)).prod() / wide(w).prod() - 1.0) < 1e-4);

  Dense<T> gram(4, 4);
  tw::matmul(a, a, gram, {.transpose_a = tw::Transpose::adjoint});
  const Wide l = wide(tw::cholesky(gram));
  CHECK(near<T>(times(l, adjoint(l)), times(adjoint(wide(a)), wide(a))));
  const auto [values, vectors] = tw::eigh(gram);
  CHECK(near<T>(times(wide(gram), wide(vectors)), times(wide(vectors), diagonal(wide(values)))));
  CHECK(near<T>(wide(tw::eigvalsh(gram)), wide(values)));
  CHECK(near<T>(diagonal(wide(tw::eigvalsh(gram, gram))), identity(4)));
  const Wide scaled = wide(tw::eigh(gram, gram).eigenvectors);
  CHECK(near<T>(times(adjoint(scaled), times(wide(gram), scaled)), identity(4)));
}

TEST_ON_EACH_DEVICE("products and inverses have small residuals in each type", "") {
  const On on(device);
  check_inverses<float>();
  check_inverses<double>();
  check_inverses<std::complex<float>>();
  check_inverses<std::complex<double>>();
  CHECK(tw::last_report().device.starts_with(device));
}

TEST_ON_EACH_DEVICE("decompositions have small residuals in each type", "") {
  const On on(device);
  check_decompositions<float>();
  check_decompositions<double>();
  check_decompositions<std::complex<float>>();
  check_decompositions<std::complex<double>>();
}

bool near(const Doubles& found, const Doubles& wanted) {
  const auto column = [](const Doubles& values) {
    return wide(Eigen::VectorXd::Map(values.data(), std::ssize(values)).eval());
  };
  return near<double>(column(found), column(wanted));
}

TEST_ON_EACH_DEVICE("norms, ranks, powers, chains and subsets reach the library", "") {
  const On on(device);
  Dense<double> a(2, 2);
  a << 2, 1, 0, 4;
  CHECK(near({tw::matrix_norm(a), tw::matrix_norm(a, tw::Norm::infinity), tw::vector_norm(a, 1)},
             {std::sqrt(21), 4, 7}));
  CHECK(tw::matrix_rank(a) == 2);
  CHECK(tw::matrix_rank(a, {.absolute = 3}) == 1);
  CHECK(tw::matrix_rank(a, {.relative = 3}) == 0);
  Doubles x(2);
  tw::vector_norm(a, HUGE_VAL, x);
  CHECK(near(x, {2, 4}));
  tw::multi_dot({tw::matrix_power(a, -2), a, kB}, x);
  CHECK(near(x, kX));
  CHECK(near(tw::solve(a, kB, {.assume_a = tw::Assume::diagonal}), {2, 2}));
  CHECK(near(tw::cholesky_solve(a, Doubles{8, 36}, {.triangle = tw::Triangle::upper}), kX));

  Doubles value(1);
  tw::eigh_subset(a, a, {.first = 1, .type = 2}, value);
  CHECK(near(value, {16}));
  int count = 0;
  tw::eigh_subset(a, std::nullopt, {.low = 3}, x, std::nullopt, tw::View::of_scalar(count));
  CHECK((count == 1 && x[0] == 4));
}

TEST_ON_EACH_DEVICE("each option of the operations reaches the library", "") {
  const On on(device);
  const double half[2][2] = {{4, NAN}, {2, 2}};
  const tw::Options lower{.assume_a = tw::Assume::positive_definite,
                          .triangle = tw::Triangle::lower};
  CHECK(near(tw::solve(half, Doubles{8, 6}, lower), kX));
  CHECK(near(tw::solve_triangular(half, Doubles{1, 4}, tw::Transpose::none,
                                  {.triangle = tw::Triangle::lower, .unit_diagonal = true}),
             kX));
  Doubles factor(4, 9);
  const tw::View square = tw::View(factor).reshaped({2, 2});
  tw::cholesky(half, square, {.keep_other_triangle = true});
  CHECK(near(factor, {2, 9, 1, 1}));
  tw::factor(half, lower).export_factors(square, std::nullopt);
  CHECK(near(factor, {2, 0, 1, 1}));
  CHECK(near(tw::Factorization::import_factors(square, {}, lower).solve(Doubles{8, 6}), kX));

  Doubles c{1, 1};
  tw::matmul(kM, kX, c, {.alpha = 2, .beta = 3, .transpose_a = tw::Transpose::transpose});
  CHECK(near(c, {7, 21}));
  const Eigen::Matrix2d graded{{1, 0}, {0, 0.25}};
  CHECK(near<double>(wide(tw::pinv(graded, 0.5)), Wide{{1, 0}, {0, 0}}));
  const auto fit = tw::lstsq(graded, Eigen::Vector2d(3, 4), 0.5);
  CHECK(near({fit.x[0], fit.x[1], fit.residuals, double(fit.rank)}, {3, 0, 16, 1}));
  CHECK(near({tw::cond(graded, tw::Norm::minus_two), tw::cond(graded, tw::Norm::nuclear)},
             {0.25, 6.25}));
  tw::svd(graded, std::nullopt, c, std::nullopt);
  CHECK(near(c, {1, 0.25}));
}

TEST_ON_EACH_DEVICE("a failed pivot throws, and shows in the report", "") {
  const On on(device);
  const Eigen::Matrix2d singular{{1, 1}, {1, 1}};
  CHECK_THROWS_AS(tw::cholesky(singular), tw::LinAlgError);
  CHECK(tw::last_report().status == TOW_ERROR_NOT_POSITIVE_DEFINITE);
  CHECK(tw::last_report().failed_pivot == 2);
  CHECK_THROWS_AS(tw::lu_factor(singular), tw::AccuracyWarning);
  CHECK_THROWS_AS(tw::inv(Eigen::VectorXd::Ones(3).eval()), tw::ArgumentError);
}

TEST_ON_EACH_DEVICE("a stack in an Array gives stacks in the same memory", "") {
  const On on(device);
  const tw::Memory memory = device == std::string("cpu") ? tw::Memory::host : tw::Memory::device;
  const Doubles given{4, 0, 0, 1, 1, 0, 0, 16, 1, 0, 0, 1};
  tw::Array<double> a({3, 2, 2}, memory);
  tw::copy(tw::View(given).reshaped({3, 2, 2}), a);
  const tw::Array<double> inverse = tw::inv(a);
  CHECK((inverse.shape() == a.shape() && tw::memory_kind(inverse.address()) == memory));
  CHECK(near(tw::matmul(a, inverse).to_vector(), {1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1}));
  CHECK(near(tw::matmul(kX, a).to_vector(), {4, 2, 1, 32, 1, 2}));
  CHECK(near(tw::det(a).to_vector(), {4, 16, 1}));
  CHECK(near(tw::cholesky(a).to_vector(), {2, 0, 0, 1, 1, 0, 0, 4, 1, 0, 0, 1}));
  CHECK(near(tw::eigh(a).eigenvalues.to_vector(), {1, 4, 1, 16, 1, 1}));
  CHECK(near(tw::svd(a).s.to_vector(), {4, 1, 16, 1, 1, 1}));
  const auto fit = tw::lstsq(a, tw::eigvalsh(a));
  CHECK(near(fit.x.to_vector(), {0.25, 4, 1, 1, 1, 1}));
  CHECK(fit.rank.to_vector() == std::vector<int64_t>{2, 2, 2});
}

}  // namespace
}  // namespace wrapped
