// Linear systems. Part of <towline.hpp>.
#ifndef TOWLINE_SOLVE_HPP
#define TOWLINE_SOLVE_HPP

#include <complex>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "call.hpp"
#include "filler.hpp"
#include "memory.hpp"

namespace towline {
inline namespace v0 {

enum class Transpose : tow_transpose {
  none = TOW_NO_TRANSPOSE,
  transpose = TOW_TRANSPOSE,
  adjoint = TOW_CONJUGATE_TRANSPOSE
};

namespace detail {

struct Operators;

// Room for the solution, of the same kind as b and in the same place.
template <class B, std::enable_if_t<is_eigen<B>, int> = 0>
auto like(const B& b) {
  typename B::PlainObject x;
  x.resize(b.rows(), b.cols());
  return x;
}

template <class B, std::enable_if_t<is_range<const B>, int> = 0>
auto like(const B& b) {
  return std::vector<std::remove_const_t<ElementOf<const B>>>(std::size(b));
}

template <class T>
Array<T> beside(const tow_array& other, const Shape& shape) {
  Options options;
  if (other.memory == TOW_MEMORY_DEVICE) options.device = "cuda:" + std::to_string(other.device);
  return Array<T>(shape, static_cast<Memory>(other.memory), Order::row_major, options);
}

template <class T>
Array<T> like(const Array<T>& b) {
  return beside<T>(b.view().get(), b.shape());
}

}  // namespace detail

// Solves a x = b. x is written last, and not after an error, so it may be b.
inline void solve(const View& a, const View& b, const View& x, const Options& options = {}) {
  detail::call(options, [&](const tow_options* raw) {
    return tow_solve(options.context, &a.get(), &b.get(), &x.get(), raw);
  });
}

// Returns x: an Eigen object or an Array if b is one, and otherwise a std::vector.
template <class B>
auto solve(const View& a, const B& b, const Options& options = {}) -> decltype(detail::like(b)) {
  auto x = detail::like(b);
  towline::solve(a, b, x, options);
  return x;
}

// Solves op(a) x = b, where a is the triangle that the options name.
inline void solve_triangular(const View& a, const View& b, const View& x,
                             Transpose transpose = Transpose::none, const Options& options = {}) {
  detail::call(options, [&](const tow_options* raw) {
    return tow_solve_triangular(options.context, static_cast<tow_transpose>(transpose), &a.get(),
                                &b.get(), &x.get(), raw);
  });
}

template <class B>
auto solve_triangular(const View& a, const B& b, Transpose transpose = Transpose::none,
                      const Options& options = {}) -> decltype(detail::like(b)) {
  auto x = detail::like(b);
  towline::solve_triangular(a, b, x, transpose, options);
  return x;
}

// With factors and pivots as lu_factor gives them.
inline void lu_solve(const View& lu, const View& pivots, const View& b, const View& x,
                     Transpose transpose = Transpose::none, const Options& options = {}) {
  detail::call(options, [&](const tow_options* raw) {
    return tow_lu_solve(options.context, static_cast<tow_transpose>(transpose), &lu.get(),
                        &pivots.get(), &b.get(), &x.get(), raw);
  });
}

// With a's factor as cholesky gives it: in the lower triangle, unless the options name the upper.
inline void cholesky_solve(const View& factor, const View& b, const View& x,
                           const Options& options = {}) {
  detail::run(options, &tow_cholesky_solve, factor, b, x);
}

template <class B>
auto cholesky_solve(const View& factor, const B& b, const Options& options = {})
    -> decltype(detail::like(b)) {
  auto x = detail::like(b);
  towline::cholesky_solve(factor, b, x, options);
  return x;
}

// The determinant, as sign * exp(logabsdet).
template <class T, class Real = double>
struct Slogdet {
  T sign;
  Real logabsdet;
};

// LU, Cholesky or compressed factors, kept on the device that made them. Many threads may use one
// at once.
class Factorization {
 public:
  // With overwrite_a the factors may borrow a, which must then be left alone while they live.
  explicit Factorization(const View& a, const Options& options = {})
      : handle_(detail::make<tow_factorization>(
            options, [&](tow_factorization* made, const tow_options* raw) {
              return tow_factor(options.context, &a.get(), made, raw);
            })) {}

  // From a copy of factors in LAPACK's layout. Without pivots they are a Cholesky factor.
  static Factorization import_factors(const View& factors, const std::optional<View>& pivots,
                                      const Options& options = {}) {
    return Factorization(detail::make<tow_factorization>(
        options, [&](tow_factorization* made, const tow_options* raw) {
          return tow_factorization_import(options.context, &factors.get(),
                                          detail::address_of(pivots), made, raw);
        }));
  }

  // Writes getrf's factors and pivots, or for a positive definite matrix potrf's and no pivots.
  void export_factors(const View& factors, const std::optional<View>& pivots,
                      const Options& options = {}) const {
    detail::call(options, [&](const tow_options* raw) {
      return run(&tow_factorization_export, &factors.get(), detail::address_of(pivots), raw);
    });
  }

  // From what save() gave, in any container of bytes.
  template <class Bytes>
  static Factorization load(const Bytes& saved, const Options& options = {}) {
    static_assert(sizeof *std::data(saved) == 1, "saved factors are a container of bytes");
    return Factorization(detail::make<tow_factorization>(
        options, [&](tow_factorization* made, const tow_options* raw) {
          return tow_factorization_load(options.context, std::data(saved),
                                        static_cast<int64_t>(std::size(saved)), made, raw);
        }));
  }

  // Compressed factors, with their operator if that is a formula. Dense ones have export_factors.
  [[nodiscard]] std::vector<char> save(const Options& options = {}) const {
    int64_t bytes = 0;
    detail::check(run(&tow_factorization_save, nullptr, int64_t{0}, &bytes, nullptr));
    std::vector<char> saved(static_cast<std::size_t>(bytes));
    detail::call(options, [&](const tow_options* raw) {
      return run(&tow_factorization_save, saved.data(), bytes, &bytes, raw);
    });
    return saved;
  }

  operator tow_factorization() const { return handle_.get(); }

  Method method() const { return static_cast<Method>(describe().method); }  // dense or compressed
  int64_t order() const { return describe().order; }
  tow_dtype dtype() const { return describe().dtype; }
  int64_t nbytes() const { return describe().bytes; }  // on the host and on GPUs

  void solve(const View& b, const View& x, Transpose transpose = Transpose::none,
             const Options& options = {}) const {
    detail::call(options, [&](const tow_options* raw) {
      return run(&tow_factorization_solve, static_cast<tow_transpose>(transpose), &b.get(),
                 &x.get(), raw);
    });
  }

  template <class B>
  auto solve(const B& b, Transpose transpose = Transpose::none, const Options& options = {}) const
      -> decltype(detail::like(b)) {
    auto x = detail::like(b);
    solve(b, x, transpose, options);
    return x;
  }

  // Estimates the reciprocal of the condition number in the 1-norm.
  double rcond() const {
    double result = 0;
    rcond(View::of_scalar(result));
    return result;
  }

  void rcond(const View& result) const {
    detail::check(run(&tow_factorization_rcond, &result.get(), nullptr));
  }

  // T is the matrix's element type.
  template <class T>
  Slogdet<T> slogdet() const {
    Slogdet<T> result{};
    slogdet(View::of_scalar(result.sign), View::of_scalar(result.logabsdet));
    return result;
  }

  void slogdet(const View& sign, const View& logabsdet) const {
    detail::check(run(&tow_factorization_slogdet, &sign.get(), &logabsdet.get(), nullptr));
  }

  void inv(const View& inverse, const Options& options = {}) const {
    detail::call(options, [&](const tow_options* raw) {
      return run(&tow_factorization_inv, &inverse.get(), raw);
    });
  }

 private:
  friend struct detail::Operators;

  explicit Factorization(detail::Owned<tow_factorization> handle,
                         std::shared_ptr<detail::Filler> filler = nullptr)
      : filler_(std::move(filler)), handle_(std::move(handle)) {}

  tow_factorization_info describe() const {
    tow_factorization_info info = TOW_FACTORIZATION_INFO_INIT;
    detail::check(tow_factorization_describe(handle_.get(), &info));
    return info;
  }

  // The factors of an operator may ask it for entries again.
  template <class Function, class... Arguments>
  tow_status run(Function* function, Arguments... arguments) const {
    return detail::Filler::watch(filler_, function, handle_.get(), arguments...);
  }

  std::shared_ptr<detail::Filler> filler_;
  detail::Owned<tow_factorization> handle_;
};

inline Factorization factor(const View& a, const Options& options = {}) {
  return Factorization(a, options);
}

}  // namespace v0
}  // namespace towline

#endif
