#include "core/backend/cpu/algebra.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

#include "core/backend/cpu/blas.hpp"
#include "core/base/scalar.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

// Written out, since std::complex's product checks for infinities and is not vectorized.
template <class T>
T times_conjugate(T a, T b) {
  if constexpr (is_complex_v<T>) {
    return {a.real() * b.real() + a.imag() * b.imag(), a.imag() * b.real() - a.real() * b.imag()};
  } else {
    return a * b;
  }
}

template <class T>
void cholesky_square(Matrix a) {
  const int64_t n = a.columns;
  for (int64_t k = 0; k < n; ++k) {
    T* const column = a.as<T>(0, k);
    const Real<T> pivot = std::real(column[k]);
    const Real<T> root = std::sqrt(pivot);
    column[k] = pivot > 0 ? root : pivot;
    for (int64_t i = k + 1; i < n; ++i) column[i] *= 1 / root;
    for (int64_t j = k + 1; j < n; ++j) {
      T* const later = a.as<T>(0, j);
      const T factor = column[j];
#pragma omp simd
      for (int64_t i = j; i < n; ++i) later[i] -= times_conjugate(column[i], factor);
    }
  }
}

template <class T>
bool has_sound_pivots(Matrix l) {
  for (int64_t k = 0; k < l.columns; ++k) {
    const Real<T> pivot = std::real(*l.as<T>(k, k));
    if (!std::isfinite(pivot) || pivot <= 0) return false;
  }
  return true;
}

// x = x L^-H. Unlike OpenBLAS's strsm for AVX2, it never carries a NaN back to earlier columns.
template <class T>
void divide_in_order(Matrix l, Matrix x) {
  for (int64_t k = 0; k < x.columns; ++k) {
    T* const column = x.as<T>(0, k);
    const Real<T> pivot = std::real(*l.as<T>(k, k));
    for (int64_t i = 0; i < x.rows; ++i) column[i] /= pivot;
    for (int64_t j = k + 1; j < x.columns; ++j) {
      T* const later = x.as<T>(0, j);
      const T factor = *l.as<T>(j, k);
#pragma omp simd
      for (int64_t i = 0; i < x.rows; ++i) later[i] -= times_conjugate(column[i], factor);
    }
  }
}

// OpenBLAS takes a lock for each call, which costs far more than so small a matrix.
constexpr int64_t most_in_own_lu = 32;

template <class T>
void lu_square(Matrix a, int32_t* pivots) {
  const int64_t n = a.columns;
  for (int64_t k = 0; k < n; ++k) {
    T* const column = a.as<T>(0, k);
    const int64_t row = std::ranges::max_element(column + k, column + n, {}, magnitude<T>) - column;
    pivots[k] = static_cast<int32_t>(row);
    const T pivot = column[row];
    if (pivot == T{}) continue;
    for (int64_t j = 0; j < n; ++j) std::swap(*a.as<T>(k, j), *a.as<T>(row, j));
    for (int64_t i = k + 1; i < n; ++i) column[i] /= pivot;
    for (int64_t j = k + 1; j < n; ++j) {
      T* const later = a.as<T>(0, j);
      const T factor = conjugate(later[k]);
#pragma omp simd
      for (int64_t i = k + 1; i < n; ++i) later[i] -= times_conjugate(column[i], factor);
    }
  }
}

// Columns [begin, end), in tiles, since the source may lie across them.
template <class T>
void copy_lower_columns(Matrix source, Matrix destination, Above above, int64_t begin,
                        int64_t end) {
  constexpr int64_t tile = 32;
  const int64_t n = source.rows;
  for (int64_t left = begin; left < end; left += tile) {
    for (int64_t top = 0; top < n; top += tile) {
      const int64_t bottom = std::min(top + tile, n);
      for (int64_t j = left; j < std::min(left + tile, end); ++j) {
        const int64_t border = above == Above::copied ? top : std::clamp(j, top, bottom);
        for (int64_t i = border; i < bottom; ++i) *destination.as<T>(i, j) = *source.as<T>(i, j);
        for (int64_t i = top; above != Above::kept && i < border; ++i) {
          const T image = above == Above::zero ? T{} : *source.as<T>(j, i);
          *destination.as<T>(i, j) = above == Above::adjoint ? conjugate(image) : image;
        }
      }
    }
  }
  for (int64_t j = begin; above == Above::adjoint && j < end; ++j) {
    *destination.as<T>(j, j) = std::real(*source.as<T>(j, j));
  }
}

}  // namespace

template <class Body>
void CpuAlgebra::in_ranges(int64_t count, int64_t work_each, const Body& body) const {
  constexpr int64_t worth_threads = 1 << 20;
  constexpr int64_t widest = 512;  // so that a cancellation is noticed
  if (count == 0) return;
  if (work_each <= worth_threads / count) return body(0, count);
  const int64_t width = divide_up(count, round_up(divide_up(count, widest), share_.threads));
  const auto caller = std::this_thread::get_id();
  platform::parallel_for(share_.threads, divide_up(count, width), [&](int64_t range) {
    if (share_.heartbeat && std::this_thread::get_id() == caller) share_.heartbeat(0);
    body(range * width, std::min((range + 1) * width, count));
  });
}

void CpuAlgebra::multiply(const Product& product) {
  const Matrix& c = product.c.first;
  if (c.empty()) return;
  const int64_t depth = product.depth();
  if (product.c.count != 1) {
    return in_ranges(product.c.count, c.rows * c.columns * depth, [&](int64_t begin, int64_t end) {
      Product part = product;
      part.a = product.a.range(begin, end);
      part.b = product.b.range(begin, end);
      part.c = product.c.range(begin, end);
      blas::multiply(part);
    });
  }
  const bool by_rows = c.rows > c.columns;
  in_ranges(by_rows ? c.rows : c.columns, std::min(c.rows, c.columns) * depth,
            [&](int64_t begin, int64_t end) {
              const auto cut = [&](Matrix& matrix, bool rows) {
                matrix = rows ? matrix.row_range(begin, end) : matrix.column_range(begin, end);
              };
              Product part = product;
              cut(part.c.first, by_rows);
              if (by_rows) {
                cut(part.a.first, product.transpose_a == Transpose::none);
              } else {
                cut(part.b.first, product.transpose_b != Transpose::none);
              }
              blas::multiply(part);
            });
}

void CpuAlgebra::divide(Side side, const Triangular& t, Matrix x) {
  if (x.empty()) return;
  const bool left = side == Side::left;
  in_ranges(left ? x.columns : x.rows, t.matrix.rows * t.matrix.rows,
            [&](int64_t begin, int64_t end) {
              blas::divide(side, t, left ? x.column_range(begin, end) : x.row_range(begin, end));
            });
}

void CpuAlgebra::complete(Matrix a, Half given, Symmetry symmetry) {
  constexpr int64_t tile = 32;  // a mirror reads across the columns
  dispatch(a.type, [&]<class T>(T) {
    const auto implied = [&](int64_t i, int64_t j) {
      if (symmetry == Symmetry::triangular) return T{};
      return symmetry == Symmetry::hermitian ? towline::conjugate(*a.as<T>(j, i)) : *a.as<T>(j, i);
    };
    in_ranges(a.columns, 4 * a.rows, [&](int64_t begin, int64_t end) {
      for (int64_t top = 0; top < a.rows; top += tile) {
        for (int64_t j = begin; j < end; ++j) {
          const int64_t first = given == Half::lower ? top : std::max(top, j + 1);
          const int64_t last = std::min({top + tile, a.rows, given == Half::lower ? j : a.rows});
          for (int64_t i = first; i < last; ++i) *a.as<T>(i, j) = implied(i, j);
        }
      }
    });
    if (symmetry != Symmetry::hermitian) return;
    for (int64_t j = 0; j < a.columns; ++j) *a.as<T>(j, j) = std::real(*a.as<T>(j, j));
  });
}

void CpuAlgebra::set_identity(Matrix a) {
  dispatch(a.type, [&]<class T>(T) {
    in_ranges(a.columns, a.rows, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        std::fill_n(a.as<T>(0, j), a.rows, T{});
        if (j < a.rows) *a.as<T>(j, j) = 1;
      }
    });
  });
}

void CpuAlgebra::conjugate(Matrix a) {
  if (!is_complex(a.type)) return;
  dispatch(a.type, [&]<class T>(T) {
    in_ranges(a.columns, a.rows, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        T* const column = a.as<T>(0, j);
        std::transform(column, column + a.rows, column, towline::conjugate<T>);
      }
    });
  });
}

void CpuAlgebra::scale_rows(Matrix a, const double* scales) {
  dispatch(a.type, [&]<class T>(T) {
    using Wide = std::conditional_t<is_complex_v<T>, std::complex<double>, double>;
    in_ranges(a.columns, a.rows, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        for (int64_t i = 0; i < a.rows; ++i) {
          *a.as<T>(i, j) = static_cast<T>(static_cast<Wide>(*a.as<T>(i, j)) * scales[i]);
        }
      }
    });
  });
}

void CpuAlgebra::multiply_column(const Triangular& t, Matrix x) { blas::multiply_column(t, x); }

void CpuAlgebra::copy_lower(Stack source, Stack destination, Above above) {
  const int64_t n = source.first.rows;
  dispatch(source.first.type, [&]<class T>(T) {
    for (int64_t i = 0; i < destination.count; ++i) {
      in_ranges(n, 4 * n, [&](int64_t begin, int64_t end) {
        copy_lower_columns<T>(source[i], destination[i], above, begin, end);
      });
    }
  });
}

void CpuAlgebra::cholesky_leaves(Stack a) {
  const int64_t width = a.first.columns;
  for (int64_t i = 0; i < a.count; ++i) {
    const Matrix top = a[i].row_range(0, width);
    const Matrix below = a[i].row_range(width, a.first.rows);
    dispatch(top.type, [&]<class T>(T) {
      cholesky_square<T>(top);
      if (!has_sound_pivots<T>(top)) return divide_in_order<T>(top, below);
      divide(Side::right, {top, Half::lower, Transpose::conjugate}, below);
    });
  }
}

void CpuAlgebra::factor_each(Stack a, int32_t* pivots) {
  const int64_t n = a.first.rows;
  dispatch(a.first.type, [&]<class T>(T) {
    const auto factor = n <= most_in_own_lu ? lu_square<T> : blas::getrf;
    for (int64_t i = 0; i < a.count; ++i) factor(a[i], pivots + i * n);
  });
  for (int64_t k = 0; k < a.count * n; ++k) ++pivots[k];
}

}  // namespace towline::cpu
