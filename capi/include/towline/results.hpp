// The operations again, for Eigen objects and Arrays, returning their results. Part of
// <towline.hpp>.
//
// An Eigen object gives Eigen objects and numbers. An Array, which may be a stack, gives Arrays in
// the same memory.
#ifndef TOWLINE_RESULTS_HPP
#define TOWLINE_RESULTS_HPP

#include <algorithm>
#include <complex>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "operations.hpp"

namespace towline {
inline namespace v0 {

template <class Matrix, class Pivots>
struct Lu {
  Matrix lu;
  Pivots pivots;
};

template <class Matrix>
struct Qr {
  Matrix q;
  Matrix r;
};

template <class Matrix, class Vector>
struct Reflectors {
  Matrix reflectors;
  Vector tau;
};

template <class Vector, class Matrix>
struct Eig {
  Vector eigenvalues;
  Matrix eigenvectors;
};

template <class Matrix, class Vector>
struct Svd {
  Matrix u;
  Vector s;
  Matrix vh;
};

template <class Solution, class Residuals, class Rank, class Vector>
struct Lstsq {
  Solution x;
  Residuals residuals;
  Rank rank;
  Vector s;
};

namespace detail {

// Eigen's class for T with `Core` axes, each of a length that is given at run time.
template <class Plain, class T, int Core>
struct Retyped;
template <template <class, int, int, int, int, int> class Eigen, class Old, int Rows, int Columns,
          int Storage, int MostRows, int MostColumns, class T, int Core>
struct Retyped<Eigen<Old, Rows, Columns, Storage, MostRows, MostColumns>, T, Core> {
  static constexpr int columns = Core == 2 ? -1 : 1;
  using Type = std::conditional_t<Core == 0, T, Eigen<T, -1, columns, 0, -1, columns>>;
};

// How results are held for an argument of this kind. `sides` is the number of axes that one matrix
// has, as far as the compiler can know.
template <class A, class = void>
struct Kind {};

template <class A>
struct Kind<A, std::enable_if_t<is_eigen<A>>> {
  using Element = typename A::Scalar;
  static constexpr int sides = A::ColsAtCompileTime == 1 && A::RowsAtCompileTime != 1 ? 1 : 2;

  template <class T, int Core>
  static auto make(const View& /*given*/, Shape shape) {
    typename Retyped<typename A::PlainObject, T, Core>::Type result{};
    shape.resize(2, 1);
    if constexpr (Core > 0) result.resize(shape[0], Core == 2 ? shape[1] : 1);
    return result;
  }
};

template <class Held>
struct Kind<Array<Held>> {
  using Element = Held;
  static constexpr int sides = 2;

  template <class T, int Core>
  static Array<T> make(const View& given, const Shape& shape) {
    return beside<T>(given.get(), shape);
  }
};

template <class A>
using Element = typename Kind<A>::Element;
template <class A>
using Real = decltype(std::real(std::declval<Element<A>>()));

// The axes before the last `core`.
inline Shape stack_of(const View& view, int core) {
  const tow_array& array = view.get();
  return {array.shape, array.shape + std::max(array.rank - core, 0)};
}

// Lengths that do not broadcast are left for the library to refuse.
inline Shape broadcast(Shape first, Shape second) {
  if (first.size() < second.size()) std::swap(first, second);
  std::transform(second.rbegin(), second.rend(), first.rbegin(), first.rbegin(),
                 [](int64_t theirs, int64_t ours) { return ours == 1 ? theirs : ours; });
  return first;
}

// Counted from the last axis, which is 1.
inline int64_t length_of(const View& view, int from_end) {
  const tow_array& array = view.get();
  return array.rank < from_end ? 1 : array.shape[array.rank - from_end];
}

// An m x n matrix or a stack of them, which makes room for its results.
template <class A>
struct Given {
  explicit Given(const A& a) : view(a) {}

  template <class T = Element<A>, class... Lengths>
  auto room(Lengths... lengths) const {
    Shape shape = stack;
    (shape.push_back(lengths), ...);
    return Kind<A>::template make<T, sizeof...(Lengths)>(view, shape);
  }

  View view;
  Shape stack = stack_of(view, 2);
  int64_t m = length_of(view, 2);
  int64_t n = length_of(view, 1);
  int64_t k = std::min(m, n);
};

template <class Result>
View into(Result& result) {
  if constexpr (dtype_of<Result> != 0) {
    return View::of_scalar(result);
  } else {
    return result;
  }
}

// Moves each part into the struct.
template <template <class...> class Struct, class... Parts>
Struct<Parts...> gathered(Parts&... parts) {
  return {std::move(parts)...};
}

}  // namespace detail

// The product is of b's kind.
template <class B, class T = detail::Element<B>>
[[nodiscard]] auto matmul(const View& a, const B& b, const Options& options = {}) {
  const detail::Given right(b);
  Shape shape = detail::broadcast(detail::stack_of(a, 2), right.stack);
  if (a.get().rank > 1) shape.push_back(detail::length_of(a, 2));
  if (right.view.get().rank > 1) shape.push_back(right.n);
  auto c = detail::Kind<B>::template make<T, detail::Kind<B>::sides>(right.view, shape);
  towline::matmul(a, right.view, c, {}, options);
  return c;
}

template <class A, class = detail::Element<A>>
[[nodiscard]] auto inv(const A& a, const Options& options = {}) {
  const detail::Given given(a);
  auto inverse = given.room(given.m, given.n);
  towline::inv(given.view, inverse, options);
  return inverse;
}

template <class A, class = detail::Element<A>>
[[nodiscard]] auto matrix_power(const A& a, int64_t exponent, const Options& options = {}) {
  const detail::Given given(a);
  auto power = given.room(given.m, given.n);
  towline::matrix_power(given.view, exponent, power, options);
  return power;
}

template <class A, class = detail::Element<A>>
[[nodiscard]] auto det(const A& a, const Options& options = {}) {
  const detail::Given given(a);
  auto determinant = given.room();
  towline::det(given.view, detail::into(determinant), options);
  return determinant;
}

template <class A, class Real = detail::Real<A>>
[[nodiscard]] auto slogdet(const A& a, const Options& options = {}) {
  const detail::Given given(a);
  auto sign = given.room();
  auto logabsdet = given.template room<Real>();
  towline::slogdet(given.view, detail::into(sign), detail::into(logabsdet), options);
  return Slogdet<decltype(sign), decltype(logabsdet)>{std::move(sign), std::move(logabsdet)};
}

template <class A, class = detail::Element<A>>
[[nodiscard]] auto lu_factor(const A& a, const Options& options = {}) {
  const detail::Given given(a);
  auto lu = given.room(given.m, given.n);
  auto pivots = given.template room<int32_t>(given.k);
  towline::lu_factor(given.view, lu, pivots, options);
  return detail::gathered<Lu>(lu, pivots);
}

// The result is new, so it always gets its zeros.
template <class A, class = detail::Element<A>>
[[nodiscard]] auto cholesky(const A& a, Options options = {}) {
  const detail::Given given(a);
  auto factor = given.room(given.m, given.n);
  options.keep_other_triangle = false;
  towline::cholesky(given.view, factor, options);
  return factor;
}

// q is m x k, where k is the smaller of m and n.
template <class A, class = detail::Element<A>>
[[nodiscard]] auto qr(const A& a, const Options& options = {}) {
  const detail::Given given(a);
  auto q = given.room(given.m, given.k);
  auto r = given.room(given.k, given.n);
  towline::qr(given.view, View(q), r, options);
  return Qr<decltype(q)>{std::move(q), std::move(r)};
}

template <class A, class = detail::Element<A>>
[[nodiscard]] auto qr_reflectors(const A& a, const Options& options = {}) {
  const detail::Given given(a);
  auto reflectors = given.room(given.m, given.n);
  auto tau = given.room(given.k);
  towline::qr_reflectors(given.view, reflectors, tau, options);
  return detail::gathered<Reflectors>(reflectors, tau);
}

// The results are of b's kind.
template <class B, class Real = detail::Real<B>>
[[nodiscard]] auto lstsq(const View& a, const B& b, std::optional<double> cutoff = std::nullopt,
                         const Options& options = {}) {
  using Kind = detail::Kind<B>;
  detail::Given given(b);
  const bool vectors = given.view.get().rank == 1 || given.view.get().rank == a.get().rank - 1;
  given.stack =
      detail::broadcast(detail::stack_of(a, 2), detail::stack_of(given.view, vectors ? 1 : 2));
  const int64_t n = detail::length_of(a, 1);
  Shape solution = given.stack;
  Shape sides = given.stack;
  solution.push_back(n);
  if (!vectors) solution.push_back(given.n);
  if (!vectors) sides.push_back(given.n);
  auto x = Kind::template make<detail::Element<B>, Kind::sides>(given.view, solution);
  auto residuals = Kind::template make<Real, Kind::sides - 1>(given.view, sides);
  auto rank = given.template room<int64_t>();
  auto s = given.template room<Real>(std::min(detail::length_of(a, 2), n));
  towline::lstsq(a, given.view, cutoff, x, detail::into(residuals), detail::into(rank), View(s),
                 options);
  return detail::gathered<Lstsq>(x, residuals, rank, s);
}

template <class A, class Real = detail::Real<A>>
[[nodiscard]] auto eigh(const A& a, const std::optional<View>& b = std::nullopt,
                        const Options& options = {}) {
  detail::Given given(a);
  if (b) given.stack = detail::broadcast(given.stack, detail::stack_of(*b, 2));
  auto eigenvalues = given.template room<Real>(given.n);
  auto eigenvectors = given.room(given.m, given.n);
  towline::eigh(given.view, b, eigenvalues, eigenvectors, options);
  return detail::gathered<Eig>(eigenvalues, eigenvectors);
}

template <class A, class Real = detail::Real<A>>
[[nodiscard]] auto eigvalsh(const A& a, const std::optional<View>& b = std::nullopt,
                            const Options& options = {}) {
  detail::Given given(a);
  if (b) given.stack = detail::broadcast(given.stack, detail::stack_of(*b, 2));
  auto eigenvalues = given.template room<Real>(given.n);
  towline::eigvalsh(given.view, b, eigenvalues, options);
  return eigenvalues;
}

template <class A, class Complex = std::complex<detail::Real<A>>>
[[nodiscard]] auto eig(const A& a, const Options& options = {}) {
  const detail::Given given(a);
  auto eigenvalues = given.template room<Complex>(given.n);
  auto eigenvectors = given.template room<Complex>(given.m, given.n);
  towline::eig(given.view, eigenvalues, eigenvectors, options);
  return detail::gathered<Eig>(eigenvalues, eigenvectors);
}

template <class A, class Complex = std::complex<detail::Real<A>>>
[[nodiscard]] auto eigvals(const A& a, const Options& options = {}) {
  const detail::Given given(a);
  auto eigenvalues = given.template room<Complex>(given.n);
  towline::eigvals(given.view, eigenvalues, options);
  return eigenvalues;
}

// u is m x k and vh is k x n, where k is the smaller of m and n.
template <class A, class Real = detail::Real<A>>
[[nodiscard]] auto svd(const A& a, const Options& options = {}) {
  const detail::Given given(a);
  auto u = given.room(given.m, given.k);
  auto s = given.template room<Real>(given.k);
  auto vh = given.room(given.k, given.n);
  towline::svd(given.view, View(u), s, View(vh), options);
  return Svd<decltype(u), decltype(s)>{std::move(u), std::move(s), std::move(vh)};
}

template <class A, class = detail::Element<A>>
[[nodiscard]] auto pinv(const A& a, std::optional<double> cutoff = std::nullopt,
                        const Options& options = {}) {
  const detail::Given given(a);
  auto inverse = given.room(given.n, given.m);
  towline::pinv(given.view, cutoff, inverse, options);
  return inverse;
}

template <class A, class Real = detail::Real<A>>
[[nodiscard]] auto cond(const A& a, Norm norm = Norm::two, const Options& options = {}) {
  const detail::Given given(a);
  auto condition = given.template room<Real>();
  towline::cond(given.view, norm, detail::into(condition), options);
  return condition;
}

template <class A, class = detail::Element<A>>
[[nodiscard]] auto matrix_rank(const A& a, const RankLimits& limits = {},
                               const Options& options = {}) {
  const detail::Given given(a);
  auto rank = given.template room<int64_t>();
  towline::matrix_rank(given.view, limits, detail::into(rank), options);
  return rank;
}

template <class A, class Real = detail::Real<A>>
[[nodiscard]] auto matrix_norm(const A& a, Norm norm = Norm::frobenius,
                               const Options& options = {}) {
  const detail::Given given(a);
  auto result = given.template room<Real>();
  towline::matrix_norm(given.view, norm, detail::into(result), options);
  return result;
}

// Of all the entries, and so always a number.
template <class A, class Real = detail::Real<A>>
[[nodiscard]] Real vector_norm(const A& x, double p = 2, const Options& options = {}) {
  Real result = 0;
  towline::vector_norm(View(x), p, View::of_scalar(result), options);
  return result;
}

}  // namespace v0
}  // namespace towline

#endif
