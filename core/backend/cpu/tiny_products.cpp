// Products so small that their time would go in taking OpenBLAS's lock, or in queueing for it.
#include <algorithm>
#include <array>

#include "core/backend/cpu/blas.hpp"
#include "core/backend/cpu/wide.hpp"
#include "core/base/scalar.hpp"

namespace towline::blas {
namespace {

// Beyond it, OpenBLAS on one thread is as fast as these loops on many.
template <class T>
constexpr int longest = is_complex_v<T> ? 8 : 12;
constexpr int longest_alone = 4;

// c = alpha a b + beta c for one column, whose height the compiler knows.
template <class T, int Height>
struct Column {
  using R = Real<T>;
  static constexpr int parts = is_complex_v<T> ? 2 : 1;

  // The first term takes the place of clearing the sums, which the compiler does slowly.
  template <bool First>
  void add(const T* column, T factor) {
    const auto* const from = reinterpret_cast<const R*>(column);
#pragma omp simd
    for (int i = 0; i < parts * Height; ++i) {
      by_real[i] = from[i] * std::real(factor) + (First ? 0 : by_real[i]);
      if constexpr (is_complex_v<T>)
        by_imaginary[i] = from[i] * factor.imag() + (First ? 0 : by_imaginary[i]);
    }
  }
  T operator[](size_t i) const {
    if constexpr (is_complex_v<T>) {
      return {by_real[2 * i] - by_imaginary[2 * i + 1], by_real[2 * i + 1] + by_imaginary[2 * i]};
    } else {
      return by_real[i];
    }
  }

  std::array<R, size_t{parts} * Height> by_real;
  std::array<R, size_t{parts} * Height> by_imaginary;
};

// op(m) without gaps in `room`, or m itself.
template <class T>
Matrix applied(Matrix m, Transpose op, void* room) {
  if (op == Transpose::none) return m;
  const Matrix result = Matrix::column_major(room, m.type, m.columns, m.rows);
  for (int64_t j = 0; j < m.columns; ++j) {
    for (int64_t i = 0; i < m.rows; ++i) {
      *result.as<T>(j, i) = op == Transpose::plain ? *m.as<T>(i, j) : conjugate(*m.as<T>(i, j));
    }
  }
  return result;
}

template <class T, int Height = 1>
void multiply_each(const Product& product) {
  if constexpr (Height < longest<T>) {
    if (product.c.first.rows > Height) return multiply_each<T, Height + 1>(product);
  }
  const T alpha = number_as<T>(product.alpha);
  const T beta = number_as<T>(product.beta);
  const bool plain = alpha == T{1} && beta == T{};
  const auto write = [&](const Column<T, Height>& sum, T* column) {
    for (int i = 0; plain && i < Height; ++i) column[i] = sum[i];
    for (int i = 0; !plain && i < Height; ++i) {
      const T scaled = alpha == T{1} ? sum[i] : times(alpha, sum[i]);
      column[i] = beta == T{} ? scaled : scaled + times(beta, column[i]);
    }
  };
  // A long column's sums would wait for each other.
  constexpr int together = is_complex_v<T> || Height < 6 ? 1 : Height > 8 ? 3 : 2;
  // Of reals, since complex numbers would be cleared first.
  std::array<std::array<Real<T>, size_t{longest<T>} * longest<T> * Column<T, 1>::parts>, 2> room;
  for (int64_t index = 0; index < product.c.count; ++index) {
    const Matrix a = applied<T>(product.a[index], product.transpose_a, room[0].data());
    const Matrix b = applied<T>(product.b[index], product.transpose_b, room[1].data());
    const Matrix c = product.c[index];
    for (int64_t left = 0; left < c.columns; left += together) {
      std::array<Column<T, Height>, together> sums;
      const auto add = [&]<bool First>(int64_t l, std::bool_constant<First>) {
#pragma GCC unroll 3
        for (int j = 0; j < together; ++j) {
          sums[j].template add<First>(a.as<T>(0, l),
                                      b.as<T>(0, std::min(left + j, c.columns - 1))[l]);
        }
      };
      add(0, std::true_type{});
      for (int64_t l = 1; l < a.columns; ++l) add(l, std::false_type{});
#pragma GCC unroll 3
      for (int j = 0; j < together; ++j) {
        if (left + j < c.columns) write(sums[j], c.as<T>(0, left + j));
      }
    }
  }
}

}  // namespace

bool multiply_if_tiny(const Product& product) {
  const Matrix& c = product.c.first;
  return dispatch(c.type, [&]<class T>(T) {
    const int64_t most = product.c.count > 1 ? longest<T> : longest_alone;
    if (product.depth() == 0 || std::max({c.rows, c.columns, product.depth()}) > most) return false;
    cpu::with_widest_vectors([&] { multiply_each<T>(product); });
    return true;
  });
}

}  // namespace towline::blas
