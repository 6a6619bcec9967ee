// The leaves of a symmetric or Hermitian factorization.
#include <array>
#include <numeric>

#include "core/backend/cpu/queue.hpp"
#include "core/base/scalar.hpp"

namespace towline::cpu {
namespace {

constexpr int64_t leaf = Queue::widest_leaf;

// Of the panel's columns i and j, and the same rows of its top square.
template <class T>
void exchange(Matrix panel, int64_t i, int64_t j) {
  if (i == j) return;
  std::swap_ranges(panel.as<T>(0, i), panel.as<T>(0, i) + panel.rows, panel.as<T>(0, j));
  for (int64_t k = 0; k < panel.columns; ++k) std::swap(*panel.as<T>(i, k), *panel.as<T>(j, k));
}

template <class T>
void factor_leaf(Matrix a, bool hermitian, int32_t* order) {
  const int64_t width = std::min(leaf, a.columns);
  std::iota(order, order + width, 0);
  for (int64_t k = 0; k < width; ++k) {
    int64_t best = k;
    for (int64_t i = k; i < width; ++i) {
      if (hermitian) *a.as<T>(i, i) = std::real(*a.as<T>(i, i));
      if (magnitude(*a.as<T>(i, i)) > magnitude(*a.as<T>(best, best))) best = i;
    }
    std::swap(order[k], order[best]);
    exchange<T>(a.column_range(0, width), k, best);
    T* const column = a.as<T>(0, k);
    if (k + 1 == width) {
      Real<T> least = 0;
      for (int64_t i = width; i < std::min(width + leaf, a.rows); ++i) {
        least = std::max<Real<T>>(least, magnitude(column[i]) * Queue::least_pivot);
      }
      const Real<T> lack = least - magnitude(column[k]);
      if (lack > 0) column[k] += std::copysign(lack, std::real(column[k]));
    }
    const T inverse = T{1} / column[k];
    for (int64_t i = k + 1; i < a.rows; ++i) {
      *a.as<T>(k, i) = hermitian ? conjugate(column[i]) : column[i];
      column[i] = times(column[i], inverse);
    }
    for (int64_t j = k + 1; j < width; ++j) {
      T* const later = a.as<T>(0, j);
      const T factor = later[k];
#pragma omp simd
      for (int64_t i = k + 1; i < a.rows; ++i) later[i] -= times(column[i], factor);
    }
  }
}

}  // namespace

void CpuQueue::symmetric_leaf(Matrix a, Symmetry symmetry, int32_t* order) {
  const int64_t width = std::min(leaf, a.columns);
  complete(a.block(0, 0, width, width), Half::lower, symmetry);
  dispatch(a.type, [&]<class T>(T) { factor_leaf<T>(a, symmetry == Symmetry::hermitian, order); });
}

void CpuQueue::order_by_leaves(Matrix a, const int32_t* in_leaves, int32_t* orders) {
  const int64_t n = a.rows;
  for (int32_t i = 0; i < n; ++i) {
    orders[i] = to_int(i / leaf * leaf + in_leaves[i]);
    orders[n + orders[i]] = i;
  }
  dispatch(a.type, [&]<class T>(T) {
    std::array<T, leaf> line{};
    for (const Matrix& half : {a, a.transposed()}) {
      for (int64_t top = leaf; top < n; top += leaf) {
        const int64_t height = std::min(leaf, n - top);
        for (int64_t j = 0; j < top; ++j) {
          for (int64_t i = 0; i < height; ++i) line[i] = *half.as<T>(orders[top + i], j);
          for (int64_t i = 0; i < height; ++i) *half.as<T>(top + i, j) = line[i];
        }
      }
    }
  });
}

}  // namespace towline::cpu
