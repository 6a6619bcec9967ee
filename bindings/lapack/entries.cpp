// The exported routines: their arguments, in LAPACK's order of checking, and their thresholds.
//
// The lengths that Fortran passes after the arguments are not read, because C callers leave them
// out. They are supplied afresh to the program's own routine.
#include <algorithm>
#include <cmath>

#include "drivers.hpp"
#include "routing.hpp"

namespace towline::lapack {
namespace {

// From tests/bench/lapack_times.py on an H100, against OpenBLAS on 16 cores; see docs/lapack.md.
constexpr Family gesv_family{"?gesv", 2.0 / 3, {"n", "nrhs"}, {512, 1536}, {256, 768}};
constexpr Family getrf_family{"?getrf", 2.0 / 3, {"m", "n"}, {512, 1536}, {256, 768}};
constexpr Family getrs_family{"?getrs", 2, {"n", "nrhs"}, {512, 1536}, {256, 1024}};
constexpr Family getri_family{"?getri", 4.0 / 3, {"n"}, {1024, 1024}, {768, 768}};
constexpr Family posv_family{"?posv", 1.0 / 3, {"n", "nrhs"}, {512, 2048}, {512, 1024}};
constexpr Family potrf_family{"?potrf", 1.0 / 3, {"n"}, {2048, 2048}, {1024, 1024}};
constexpr Family potrs_family{"?potrs", 2, {"n", "nrhs"}, getrs_family.real, getrs_family.complex};
constexpr Family gemm_family{"?gemm", 2, {"m", "n", "k"}, {512, 2048}, {256, 768}};
constexpr Family cblas_gemm_family{"cblas_?gemm", 2, gemm_family.dimensions, gemm_family.real,
                                   gemm_family.complex};
constexpr Family cblas_syrk_family{"cblas_?syrk", 1, {"n", "k"}, {512, 3072}, {256, 1536}};
constexpr Family trsm_family{"?trsm", 1, {"m", "n"}, {512, 2048}, {256, 1024}};

constexpr Names usual{"", ""};
constexpr Names wide{"", "64_"};
constexpr Names in_scipy{"scipy_", ""};
constexpr Names in_numpy{"scipy_", "64_"};
constexpr Names in_towline{in_scipy.prefix, in_scipy.suffix, true};

template <const Family& family, tow_dtype type, const Names& names>
constinit Routine one_routine{family, type, names};

template <const Family& family, tow_dtype type, const Names& names>
Routine& routine_for([[maybe_unused]] const void* caller) {
  if constexpr (&names == &in_scipy) {
    if (is_towlines_code(caller)) return one_routine<family, type, in_towline>;
  }
  return one_routine<family, type, names>;
}

using Flag = const char*;
using In = const void*;
using Out = void*;
constexpr size_t one_letter = 1;
constexpr int unknown = -1;

// The place of a flag's letter, in either case, among the capitals given.
int choice(Flag flag, std::string_view letters) {
  const size_t place = letters.find(static_cast<char>(*flag & ~('a' - 'A')));
  return place == std::string_view::npos ? unknown : static_cast<int>(place);
}

tow_transpose transpose_of(Flag flag) { return choice(flag, "NTC"); }

tow_triangle triangle_of(Flag flag) {
  const int place = choice(flag, "LU");
  return place == unknown ? unknown : TOW_TRIANGLE_LOWER + place;
}

bool is_short(int64_t leading, int64_t rows) { return leading < std::max<int64_t>(rows, 1); }

int first_bad(std::initializer_list<std::pair<int, bool>> arguments) {
  for (const auto& [position, is_bad] : arguments) {
    if (is_bad) return position;
  }
  return 0;
}

double product(int64_t a, int64_t b, int64_t c) {
  return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c);
}

template <class I>
[[gnu::always_inline]] inline void enter_gesv(Routine& routine, const I* n, const I* nrhs, Out a,
                                              const I* lda, I* pivots, Out b, const I* ldb,
                                              I* info) {
  const auto describe = [=](tow_dtype type) -> Request {
    return {
        {*n, *nrhs},
        product(*n, *n, *n + int64_t{3} * *nrhs),
        first_bad({{1, *n < 0}, {2, *nrhs < 0}, {4, is_short(*lda, *n)}, {7, is_short(*ldb, *n)}}),
        info,
        [=](Attempt& attempt) {
          return solve(attempt, {type, a, *n, *n, *lda}, pivots, {type, b, *n, *nrhs, *ldb});
        }};
  };
  routine.call(*n, describe, n, nrhs, a, lda, pivots, b, ldb, info);
}

template <class I>
[[gnu::always_inline]] inline void enter_getrf(Routine& routine, const I* m, const I* n, Out a,
                                               const I* lda, I* pivots, I* info) {
  const I side = std::min(*m, *n);
  const auto describe = [=](tow_dtype type) -> Request {
    return {{*m, *n},
            product(*m, *n, side),
            first_bad({{1, *m < 0}, {2, *n < 0}, {4, is_short(*lda, *m)}}),
            info,
            [=](Attempt& attempt) { return getrf(attempt, {type, a, *m, *n, *lda}, pivots); }};
  };
  routine.call(side, describe, m, n, a, lda, pivots, info);
}

template <class I>
[[gnu::always_inline]] inline void enter_getrs(Routine& routine, Flag trans, const I* n,
                                               const I* nrhs, In a, const I* lda, const I* pivots,
                                               Out b, const I* ldb, I* info) {
  const auto describe = [=](tow_dtype type) -> Request {
    return {{*n, *nrhs},
            product(*n, *n, *nrhs),
            first_bad({{1, transpose_of(trans) == unknown},
                       {2, *n < 0},
                       {3, *nrhs < 0},
                       {5, is_short(*lda, *n)},
                       {8, is_short(*ldb, *n)}}),
            info,
            [=](Attempt& attempt) {
              return solve_factored(attempt, transpose_of(trans), {type, a, *n, *n, *lda}, pivots,
                                    {type, b, *n, *nrhs, *ldb});
            }};
  };
  routine.call(std::min(*n, *nrhs), describe, trans, n, nrhs, a, lda, pivots, b, ldb, info,
               one_letter);
}

template <class I>
[[gnu::always_inline]] inline void enter_getri(Routine& routine, const I* n, Out a, const I* lda,
                                               const I* pivots, Out work, const I* lwork, I* info) {
  const auto describe = [=](tow_dtype type) -> Request {
    const bool is_query = *lwork == -1;
    return {
        {*n},
        product(*n, *n, *n),
        first_bad({{1, *n < 0}, {3, is_short(*lda, *n)}, {6, !is_query && is_short(*lwork, *n)}}),
        info,
        [=](Attempt& attempt) {
          dispatch(type, [&]<class T>(T) { *static_cast<T*>(work) = T(std::max<I>(*n, 1)); });
          return is_query ? 0 : getri(attempt, {type, a, *n, *n, *lda}, pivots);
        },
        is_query};
  };
  routine.call(*n, describe, n, a, lda, pivots, work, lwork, info);
}

// posv and potrs have the same arguments.
int first_bad_of_cholesky_solve(Flag uplo, int64_t n, int64_t nrhs, int64_t lda, int64_t ldb) {
  return first_bad({{1, triangle_of(uplo) == unknown},
                    {2, n < 0},
                    {3, nrhs < 0},
                    {5, is_short(lda, n)},
                    {7, is_short(ldb, n)}});
}

template <class I>
[[gnu::always_inline]] inline void enter_posv(Routine& routine, Flag uplo, const I* n,
                                              const I* nrhs, Out a, const I* lda, Out b,
                                              const I* ldb, I* info) {
  const auto describe = [=](tow_dtype type) -> Request {
    return {{*n, *nrhs},
            product(*n, *n, *n + int64_t{6} * *nrhs),
            first_bad_of_cholesky_solve(uplo, *n, *nrhs, *lda, *ldb),
            info,
            [=](Attempt& attempt) {
              return solve(attempt, {type, a, *n, *n, *lda, triangle_of(uplo)}, {},
                           {type, b, *n, *nrhs, *ldb});
            }};
  };
  routine.call(*n, describe, uplo, n, nrhs, a, lda, b, ldb, info, one_letter);
}

template <class I>
[[gnu::always_inline]] inline void enter_potrf(Routine& routine, Flag uplo, const I* n, Out a,
                                               const I* lda, I* info) {
  const auto describe = [=](tow_dtype type) -> Request {
    return {{*n},
            product(*n, *n, *n),
            first_bad({{1, triangle_of(uplo) == unknown}, {2, *n < 0}, {4, is_short(*lda, *n)}}),
            info,
            [=](Attempt& attempt) {
              return potrf(attempt, {type, a, *n, *n, *lda, triangle_of(uplo)});
            }};
  };
  routine.call(*n, describe, uplo, n, a, lda, info, one_letter);
}

template <class I>
[[gnu::always_inline]] inline void enter_potrs(Routine& routine, Flag uplo, const I* n,
                                               const I* nrhs, In a, const I* lda, Out b,
                                               const I* ldb, I* info) {
  const auto describe = [=](tow_dtype type) -> Request {
    return {{*n, *nrhs},
            product(*n, *n, *nrhs),
            first_bad_of_cholesky_solve(uplo, *n, *nrhs, *lda, *ldb),
            info,
            [=](Attempt& attempt) {
              return solve_factored(attempt, TOW_NO_TRANSPOSE,
                                    {type, a, *n, *n, *lda, triangle_of(uplo)}, {},
                                    {type, b, *n, *nrhs, *ldb});
            }};
  };
  routine.call(std::min(*n, *nrhs), describe, uplo, n, nrhs, a, lda, b, ldb, info, one_letter);
}

// `rows` and `columns` are those after transposing.
Operand operand(tow_dtype type, tow_transpose transpose, In data, int64_t rows, int64_t columns,
                int64_t leading) {
  if (transpose != TOW_NO_TRANSPOSE) std::swap(rows, columns);
  return {{type, data, rows, columns, leading}, transpose};
}

bool is_short(const Matrix& matrix) { return is_short(matrix.leading, matrix.rows); }

Request product_request(int64_t m, int64_t n, int64_t k, int bad_argument, In alpha,
                        const Operand& a, const Operand& b, In beta, const Matrix& c) {
  return {{m, n, k}, product(m, n, k), bad_argument, {}, [=](Attempt& attempt) {
            gemm(attempt, alpha, a, b, beta, c);
            return 0;
          }};
}

template <class I>
[[gnu::always_inline]] inline void enter_gemm(Routine& routine, Flag transa, Flag transb,
                                              const I* m, const I* n, const I* k, In alpha, In a,
                                              const I* lda, In b, const I* ldb, In beta, Out c,
                                              const I* ldc) {
  const auto describe = [=](tow_dtype type) {
    const Operand left = operand(type, transpose_of(transa), a, *m, *k, *lda);
    const Operand right = operand(type, transpose_of(transb), b, *k, *n, *ldb);
    const Matrix out{type, c, *m, *n, *ldc};
    const int bad = first_bad({{1, left.transpose == unknown},
                               {2, right.transpose == unknown},
                               {3, *m < 0},
                               {4, *n < 0},
                               {5, *k < 0},
                               {8, is_short(left.matrix)},
                               {10, is_short(right.matrix)},
                               {13, is_short(out)}});
    return product_request(*m, *n, *k, bad, alpha, left, right, beta, out);
  };
  routine.call(std::min({*m, *n, *k}), describe, transa, transb, m, n, k, alpha, a, lda, b, ldb,
               beta, c, ldc, one_letter, one_letter);
}

// CBLAS passes sizes by value. A whole register is passed on, whatever the library's integers are.
using Word = int64_t;
constexpr int cblas_row_major = 101;
constexpr int cblas_column_major = 102;
constexpr int cblas_no_transpose = 111;
constexpr int cblas_upper = 121;
constexpr int cblas_lower = 122;

tow_transpose transpose_of(int cblas) {
  const bool known = cblas >= cblas_no_transpose && cblas <= cblas_no_transpose + 2;
  return known ? cblas - cblas_no_transpose : unknown;
}

// A real alpha or beta is passed by value, and a complex one by its address.
template <class Number>
In address_of(const Number& number) {
  if constexpr (std::is_pointer_v<Number>) {
    return number;
  } else {
    return &number;
  }
}

template <class I, class Number>
[[gnu::always_inline]] inline void enter_cblas_gemm(Routine& routine, int layout, int transa,
                                                    int transb, Word m_word, Word n_word,
                                                    Word k_word, Number alpha, In a, Word lda, In b,
                                                    Word ldb, Number beta, Out c, Word ldc) {
  const auto m = static_cast<I>(m_word);
  const auto n = static_cast<I>(n_word);
  const auto k = static_cast<I>(k_word);
  const auto describe = [=](tow_dtype type) {
    // A row-major matrix is its own transpose in column-major order, and c' = b' a'.
    const bool by_rows = layout == cblas_row_major;
    const auto matrix = [&](tow_transpose transpose, In data, I rows, I columns, Word leading) {
      if (by_rows) std::swap(rows, columns);
      return operand(type, transpose, data, rows, columns, static_cast<I>(leading));
    };
    const Operand first = matrix(transpose_of(transa), a, m, k, lda);
    const Operand second = matrix(transpose_of(transb), b, k, n, ldb);
    const Matrix out = matrix(TOW_NO_TRANSPOSE, c, m, n, ldc).matrix;
    const int bad = first_bad({{1, !by_rows && layout != cblas_column_major},
                               {2, first.transpose == unknown},
                               {3, second.transpose == unknown},
                               {4, m < 0},
                               {5, n < 0},
                               {6, k < 0},
                               {9, is_short(first.matrix)},
                               {11, is_short(second.matrix)},
                               {14, is_short(out)}});
    return product_request(m, n, k, bad, address_of(alpha), by_rows ? second : first,
                           by_rows ? first : second, address_of(beta), out);
  };
  routine.call(std::min({m, n, k}), describe, layout, transa, transb, m_word, n_word, k_word, alpha,
               a, lda, b, ldb, beta, c, ldc);
}

template <class I, class Number>
[[gnu::always_inline]] inline void enter_cblas_syrk(Routine& routine, int layout, int uplo,
                                                    int trans, Word n_word, Word k_word,
                                                    Number alpha, In a, Word lda, Number beta,
                                                    Out c, Word ldc) {
  const auto n = static_cast<I>(n_word);
  const auto k = static_cast<I>(k_word);
  const auto describe = [=](tow_dtype type) -> Request {
    // By rows, a is transposed once more, and c has the other triangle.
    const bool by_rows = layout == cblas_row_major;
    const tow_transpose asked = transpose_of(trans);
    const bool transposed = (asked != TOW_NO_TRANSPOSE) != by_rows;
    const Operand factor =
        operand(type, transposed ? TOW_TRANSPOSE : TOW_NO_TRANSPOSE, a, n, k, static_cast<I>(lda));
    const Matrix out{type,
                     c,
                     n,
                     n,
                     static_cast<I>(ldc),
                     (uplo == cblas_upper) != by_rows ? TOW_TRIANGLE_UPPER : TOW_TRIANGLE_LOWER};
    return {
        {n, k},
        product(n, n, k),
        first_bad({{1, !by_rows && layout != cblas_column_major},
                   {2, uplo != cblas_upper && uplo != cblas_lower},
                   {3, asked == unknown || (asked == TOW_CONJUGATE_TRANSPOSE && is_complex(type))},
                   {4, n < 0},
                   {5, k < 0},
                   {8, is_short(factor.matrix)},
                   {11, is_short(out)}}),
        {},
        [=](Attempt& attempt) {
          syrk(attempt, address_of(alpha), factor, address_of(beta), out);
          return 0;
        }};
  };
  routine.call(std::min(n, k), describe, layout, uplo, trans, n_word, k_word, alpha, a, lda, beta,
               c, ldc);
}

template <class I>
[[gnu::always_inline]] inline void enter_trsm(Routine& routine, Flag side, Flag uplo, Flag trans,
                                              Flag diag, const I* m, const I* n, In alpha, In a,
                                              const I* lda, Out b, const I* ldb) {
  const auto describe = [=](tow_dtype type) -> Request {
    const bool on_the_left = choice(side, "L") != unknown;
    const I order = on_the_left ? *m : *n;
    return {{*m, *n},
            product(*m, *n, order),
            first_bad({{1, choice(side, "LR") == unknown},
                       {2, triangle_of(uplo) == unknown},
                       {3, transpose_of(trans) == unknown},
                       {4, choice(diag, "UN") == unknown},
                       {5, *m < 0},
                       {6, *n < 0},
                       {9, is_short(*lda, order)},
                       {11, is_short(*ldb, *m)}}),
            {},
            [=](Attempt& attempt) {
              trsm(attempt, on_the_left, choice(diag, "U") != unknown, alpha,
                   {{type, a, order, order, *lda, triangle_of(uplo)}, transpose_of(trans)},
                   {type, b, *m, *n, *ldb});
              return 0;
            }};
  };
  routine.call(std::min(*m, *n), describe, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb,
               one_letter, one_letter, one_letter, one_letter);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): I is a type
#define TOWLINE_ROUTINE(family, type, names) \
  routine_for<family##_family, type, names>(__builtin_return_address(0))

#define TOWLINE_ENTRIES(p, x, s, names, I, type, Number)                                           \
  void p##x##gesv_##s(const I* n, const I* nrhs, Out a, const I* lda, I* pivots, Out b,            \
                      const I* ldb, I* info) {                                                     \
    enter_gesv(TOWLINE_ROUTINE(gesv, type, names), n, nrhs, a, lda, pivots, b, ldb, info);         \
  }                                                                                                \
  void p##x##getrf_##s(const I* m, const I* n, Out a, const I* lda, I* pivots, I* info) {          \
    enter_getrf(TOWLINE_ROUTINE(getrf, type, names), m, n, a, lda, pivots, info);                  \
  }                                                                                                \
  void p##x##getrs_##s(Flag trans, const I* n, const I* nrhs, In a, const I* lda, const I* pivots, \
                       Out b, const I* ldb, I* info) {                                             \
    enter_getrs(TOWLINE_ROUTINE(getrs, type, names), trans, n, nrhs, a, lda, pivots, b, ldb,       \
                info);                                                                             \
  }                                                                                                \
  void p##x##getri_##s(const I* n, Out a, const I* lda, const I* pivots, Out work, const I* lwork, \
                       I* info) {                                                                  \
    enter_getri(TOWLINE_ROUTINE(getri, type, names), n, a, lda, pivots, work, lwork, info);        \
  }                                                                                                \
  void p##x##posv_##s(Flag uplo, const I* n, const I* nrhs, Out a, const I* lda, Out b,            \
                      const I* ldb, I* info) {                                                     \
    enter_posv(TOWLINE_ROUTINE(posv, type, names), uplo, n, nrhs, a, lda, b, ldb, info);           \
  }                                                                                                \
  void p##x##potrf_##s(Flag uplo, const I* n, Out a, const I* lda, I* info) {                      \
    enter_potrf(TOWLINE_ROUTINE(potrf, type, names), uplo, n, a, lda, info);                       \
  }                                                                                                \
  void p##x##potrs_##s(Flag uplo, const I* n, const I* nrhs, In a, const I* lda, Out b,            \
                       const I* ldb, I* info) {                                                    \
    enter_potrs(TOWLINE_ROUTINE(potrs, type, names), uplo, n, nrhs, a, lda, b, ldb, info);         \
  }                                                                                                \
  void p##x##gemm_##s(Flag transa, Flag transb, const I* m, const I* n, const I* k, In alpha,      \
                      In a, const I* lda, In b, const I* ldb, In beta, Out c, const I* ldc) {      \
    enter_gemm(TOWLINE_ROUTINE(gemm, type, names), transa, transb, m, n, k, alpha, a, lda, b, ldb, \
               beta, c, ldc);                                                                      \
  }                                                                                                \
  void p##cblas_##x##gemm##s(int layout, int transa, int transb, Word m, Word n, Word k,           \
                             Number alpha, In a, Word lda, In b, Word ldb, Number beta, Out c,     \
                             Word ldc) {                                                           \
    enter_cblas_gemm<I>(TOWLINE_ROUTINE(cblas_gemm, type, names), layout, transa, transb, m, n, k, \
                        alpha, a, lda, b, ldb, beta, c, ldc);                                      \
  }                                                                                                \
  void p##cblas_##x##syrk##s(int layout, int uplo, int trans, Word n, Word k, Number alpha, In a,  \
                             Word lda, Number beta, Out c, Word ldc) {                             \
    enter_cblas_syrk<I>(TOWLINE_ROUTINE(cblas_syrk, type, names), layout, uplo, trans, n, k,       \
                        alpha, a, lda, beta, c, ldc);                                              \
  }                                                                                                \
  void p##x##trsm_##s(Flag side, Flag uplo, Flag trans, Flag diag, const I* m, const I* n,         \
                      In alpha, In a, const I* lda, Out b, const I* ldb) {                         \
    enter_trsm(TOWLINE_ROUTINE(trsm, type, names), side, uplo, trans, diag, m, n, alpha, a, lda,   \
               b, ldb);                                                                            \
  }

#define TOWLINE_TYPES(prefix, suffix, names, I)                     \
  TOWLINE_ENTRIES(prefix, s, suffix, names, I, TOW_FLOAT32, float)  \
  TOWLINE_ENTRIES(prefix, d, suffix, names, I, TOW_FLOAT64, double) \
  TOWLINE_ENTRIES(prefix, c, suffix, names, I, TOW_COMPLEX64, In)   \
  TOWLINE_ENTRIES(prefix, z, suffix, names, I, TOW_COMPLEX128, In)
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
TOWLINE_TYPES(, , usual, int32_t)
TOWLINE_TYPES(, 64_, wide, int64_t)
TOWLINE_TYPES(scipy_, , in_scipy, int32_t)
TOWLINE_TYPES(scipy_, 64_, in_numpy, int64_t)
}

}  // namespace towline::lapack
