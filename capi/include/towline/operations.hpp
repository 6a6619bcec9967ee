// Products, inverses and decompositions, into the caller's arrays. Part of <towline.hpp>.
//
// towline.h gives each array's shape and type. Where it allows null, pass std::nullopt.
#ifndef TOWLINE_OPERATIONS_HPP
#define TOWLINE_OPERATIONS_HPP

#include <complex>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "call.hpp"
#include "solve.hpp"

namespace towline {
inline namespace v0 {

// c = alpha op(a) op(b) + beta c. Fields are only ever added at the end.
struct Product {
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  Transpose transpose_a = Transpose::none;
  Transpose transpose_b = Transpose::none;
};

// The negative ones take the smallest sum or singular value for the largest.
enum class Norm : tow_norm {
  one = TOW_NORM_1,
  two = TOW_NORM_2,
  infinity = TOW_NORM_INFINITY,
  frobenius = TOW_NORM_FROBENIUS,
  nuclear = TOW_NORM_NUCLEAR,
  minus_one = TOW_NORM_MINUS_1,
  minus_two = TOW_NORM_MINUS_2,
  minus_infinity = TOW_NORM_MINUS_INFINITY
};

// Of the eigenvalues above low and up to high, those from number `first` on. Fields are only ever
// added at the end.
struct Subset {
  std::optional<int64_t> first{};  // counted from Options::index_base; the lowest by default
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  int type = 1;  // with b: 1 for a v = w b v, 2 for a b v = w v, and 3 for b a v = w v
};

// A singular value counts if it is above each limit that is given.
struct RankLimits {
  std::optional<double> absolute{};
  std::optional<double> relative{};  // to the largest
};

namespace detail {

// As a real number if it is one, so that it suits real arrays.
inline tow_array number(const std::complex<double>& value) {
  return tow_scalar(&value, value.imag() == 0 ? TOW_FLOAT64 : TOW_COMPLEX128);
}

inline std::optional<View> number(const std::optional<double>& value) {
  return value ? std::optional(View::of_scalar(*value)) : std::nullopt;
}

}  // namespace detail

inline void matmul(const View& a, const View& b, const View& c, const Product& product = {},
                   const Options& options = {}) {
  const tow_array alpha = detail::number(product.alpha);
  const tow_array beta = detail::number(product.beta);
  detail::call(options, [&](const tow_options* raw) {
    return tow_matmul(options.context, static_cast<tow_transpose>(product.transpose_a),
                      static_cast<tow_transpose>(product.transpose_b), &alpha, &a.get(), &b.get(),
                      &beta, &c.get(), raw);
  });
}

inline void inv(const View& a, const View& inverse, const Options& options = {}) {
  detail::run(options, &tow_inv, a, inverse);
}

// In the order that takes the fewest multiplications.
inline void multi_dot(const std::vector<View>& arrays, const View& product,
                      const Options& options = {}) {
  std::vector<tow_array> chain;
  chain.reserve(arrays.size());
  for (const View& each : arrays) chain.push_back(each.get());
  detail::call(options, [&](const tow_options* raw) {
    return tow_multi_dot(options.context, static_cast<int32_t>(chain.size()), chain.data(),
                         &product.get(), raw);
  });
}

inline void matrix_power(const View& a, int64_t exponent, const View& power,
                         const Options& options = {}) {
  detail::call(options, [&](const tow_options* raw) {
    return tow_matrix_power(options.context, &a.get(), exponent, &power.get(), raw);
  });
}

inline void det(const View& a, const View& determinant, const Options& options = {}) {
  detail::run(options, &tow_det, a, determinant);
}

inline void slogdet(const View& a, const View& sign, const View& logabsdet,
                    const Options& options = {}) {
  detail::run(options, &tow_slogdet, a, sign, logabsdet);
}

inline void lu_factor(const View& a, const View& lu, const View& pivots,
                      const Options& options = {}) {
  detail::run(options, &tow_lu_factor, a, lu, pivots);
}

inline void cholesky(const View& a, const View& factor, const Options& options = {}) {
  detail::run(options, &tow_cholesky, a, factor);
}

inline void qr(const View& a, const std::optional<View>& q, const View& r,
               const Options& options = {}) {
  detail::run(options, &tow_qr, a, q, r);
}

inline void qr_reflectors(const View& a, const View& reflectors, const View& tau,
                          const Options& options = {}) {
  detail::run(options, &tow_qr_reflectors, a, reflectors, tau);
}

inline void lstsq(const View& a, const View& b, std::optional<double> cutoff, const View& x,
                  const std::optional<View>& residuals = std::nullopt,
                  const std::optional<View>& rank = std::nullopt,
                  const std::optional<View>& s = std::nullopt, const Options& options = {}) {
  detail::run(options, &tow_lstsq, a, b, detail::number(cutoff), x, residuals, rank, s);
}

inline void eigh(const View& a, const std::optional<View>& b, const View& eigenvalues,
                 const View& eigenvectors, const Options& options = {}) {
  detail::run(options, &tow_eigh, a, b, eigenvalues, eigenvectors);
}

inline void eigvalsh(const View& a, const std::optional<View>& b, const View& eigenvalues,
                     const Options& options = {}) {
  detail::run(options, &tow_eigvalsh, a, b, eigenvalues);
}

// It fills as many places as eigenvalues has, or as `count` says if that is fewer.
inline void eigh_subset(const View& a, const std::optional<View>& b, const Subset& subset,
                        const View& eigenvalues,
                        const std::optional<View>& eigenvectors = std::nullopt,
                        const std::optional<View>& count = std::nullopt,
                        const Options& options = {}) {
  detail::call(options, [&](const tow_options* raw) {
    return tow_eigh_subset(options.context, &a.get(), detail::address_of(b), subset.type,
                           subset.low, subset.high, subset.first.value_or(options.index_base),
                           &eigenvalues.get(), detail::address_of(eigenvectors),
                           detail::address_of(count), raw);
  });
}

inline void eig(const View& a, const View& eigenvalues, const View& eigenvectors,
                const Options& options = {}) {
  detail::run(options, &tow_eig, a, eigenvalues, eigenvectors);
}

inline void eigvals(const View& a, const View& eigenvalues, const Options& options = {}) {
  detail::run(options, &tow_eigvals, a, eigenvalues);
}

inline void svd(const View& a, const std::optional<View>& u, const View& s,
                const std::optional<View>& vh, const Options& options = {}) {
  detail::run(options, &tow_svd, a, u, s, vh);
}

inline void pinv(const View& a, std::optional<double> cutoff, const View& inverse,
                 const Options& options = {}) {
  detail::run(options, &tow_pinv, a, detail::number(cutoff), inverse);
}

inline void cond(const View& a, Norm norm, const View& condition, const Options& options = {}) {
  detail::call(options, [&](const tow_options* raw) {
    return tow_cond(options.context, &a.get(), static_cast<tow_norm>(norm), &condition.get(), raw);
  });
}

inline void matrix_rank(const View& a, const RankLimits& limits, const View& rank,
                        const Options& options = {}) {
  detail::run(options, &tow_matrix_rank, a, detail::number(limits.absolute),
              detail::number(limits.relative), rank);
}

inline void matrix_norm(const View& a, Norm norm, const View& result, const Options& options = {}) {
  detail::call(options, [&](const tow_options* raw) {
    return tow_matrix_norm(options.context, &a.get(), static_cast<tow_norm>(norm), &result.get(),
                           raw);
  });
}

// Over the axes of x that follow those of the result.
inline void vector_norm(const View& x, double p, const View& result, const Options& options = {}) {
  detail::call(options, [&](const tow_options* raw) {
    return tow_vector_norm(options.context, &x.get(), p, &result.get(), raw);
  });
}

}  // namespace v0
}  // namespace towline

#endif
