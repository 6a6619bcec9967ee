#include "core/backend/cpu/blas.hpp"

#include <algorithm>

#include "core/backend/cpu/openblas.hpp"
#include "core/base/scalar.hpp"

namespace towline::blas {
namespace {

const char* letter_of(Transpose transpose) { return &"NTC"[static_cast<int>(transpose)]; }

}  // namespace

void getrf(Matrix a, int32_t* pivots) {
  static constinit Routine routine("getrf");
  int info = 0;
  routine(a.type, rows_of(a), columns_of(a), a.data, leading_of(a), pivots, &info);
  for (int64_t k = 0; k < a.columns; ++k) --pivots[k];
}

void swap_rows(Matrix a, Pivots pivots) {
  dispatch(a.type, [&]<class T>(T) {
    for (int64_t j = 0; j < a.columns; ++j) {
      T* const column = a.as<T>(0, j);
      for (int64_t k = 0; k < pivots.count; ++k) {
        std::swap(column[k], column[pivots.rows[k] - pivots.first]);
      }
    }
  });
}

void multiply(const Product& product) {
  static constinit Routine gemm("gemm");
  static constinit Routine gemv("gemv");
  const Matrix& a = product.a.first;
  const Matrix& c = product.c.first;
  if (c.empty()) return;
  if (multiply_if_tiny(product)) return;
  const char* const on_a = letter_of(product.transpose_a);
  // gemm packs all of a first, which one column does not repay.
  const bool one_column =
      c.columns == 1 && product.transpose_b != Transpose::conjugate && !a.empty();
  const int step = product.transpose_b == Transpose::none ? 1 : leading_of(product.b.first);
  dispatch(c.type, [&]<class T>(T) {
    const T alpha = number_as<T>(product.alpha);
    const T beta = number_as<T>(product.beta);
    const Visit visit;
    for (int64_t i = 0; i < product.c.count; ++i) {
      if (one_column) {
        // Not every gemv ignores a NaN that it scales by zero.
        if (beta == T{}) std::fill_n(product.c[i].as<T>(), c.rows, T{});
        const T kept = beta == T{} ? T{1} : beta;
        gemv(visit, c.type, on_a, rows_of(a), columns_of(a), &alpha, product.a[i].data,
             leading_of(a), product.b[i].data, step, &kept, product.c[i].data, 1);
      } else {
        gemm(visit, c.type, on_a, letter_of(product.transpose_b), rows_of(c), columns_of(c),
             to_int(product.depth()), &alpha, product.a[i].data, leading_of(a), product.b[i].data,
             leading_of(product.b.first), &beta, product.c[i].data, leading_of(c));
      }
    }
  });
}

void solve_triangular(Side side, const Triangular& t, Matrix x) {
  static constinit Routine trsv("trsv");
  static constinit Routine trsm("trsm");
  if (x.empty()) return;
  const char* const half = t.half == Half::upper ? "U" : "L";
  const char* const diagonal = t.unit_diagonal ? "U" : "N";
  const Matrix& a = t.matrix;
  // trsm packs the whole triangle first, which a column or two do not repay.
  if (side == Side::left && x.columns <= 2) {
    for (int64_t j = 0; j < x.columns; ++j) {
      trsv(x.type, half, letter_of(t.transpose), diagonal, rows_of(x), a.data, leading_of(a),
           x.at(0, j), 1);
    }
    return;
  }
  dispatch(x.type, [&]<class T>(T) {
    const T one = 1;
    trsm(x.type, side == Side::left ? "L" : "R", half, letter_of(t.transpose), diagonal, rows_of(x),
         columns_of(x), &one, a.data, leading_of(a), x.data, leading_of(x));
  });
}

void multiply_column(const Triangular& t, Matrix x) {
  static constinit Routine trmv("trmv");
  trmv(x.type, t.half == Half::upper ? "U" : "L", letter_of(t.transpose),
       t.unit_diagonal ? "U" : "N", rows_of(x), t.matrix.data, leading_of(t.matrix), x.data, 1);
}

}  // namespace towline::blas
