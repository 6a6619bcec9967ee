// Products so small that their operands are best left to the first cache.
#include "kernels/small.hpp"
#include "kernels/stack.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 128;

template <class T>
struct Terms {
  Stacked<T> a;
  Stacked<T> b;
  Stacked<T> c;
  bool conjugate_a;
  bool conjugate_b;
  T alpha;
  T beta;
  int rows;
  int columns;
  int depth;
};

// A thread has `Side` by `Side` of the results, which lie `down` rows and `across` columns apart.
template <class T, int Side>
__global__ __launch_bounds__(threads) void small_product(const __grid_constant__ Terms<T> terms,
                                                         unsigned down, unsigned across,
                                                         unsigned count) {
  await_earlier_kernels();
  const unsigned thread = blockIdx.x * threads + threadIdx.x;
  const unsigned member = thread / down / across;
  if (member >= count) return;
  const int top = thread % down;
  const int left = thread / down % across;
  T sums[Side][Side]{};
#pragma unroll 4
  for (int k = 0; k < terms.depth; ++k) {
    T a[Side];
    T b[Side];
#pragma unroll
    for (int i = 0; i < Side; ++i) {
      a[i] = conjugate_if(terms.conjugate_a,
                          terms.a(member, min(top + i * int(down), terms.rows - 1), k));
      b[i] = conjugate_if(terms.conjugate_b,
                          terms.b(member, k, min(left + i * int(across), terms.columns - 1)));
    }
#pragma unroll
    for (int e = 0; e < Side * Side; ++e) {
      T& sum = sums[e % Side][e / Side];
      sum = minus_product(sum, a[e % Side] * Real<T>{-1}, b[e / Side]);
    }
  }
#pragma unroll
  for (int e = 0; e < Side * Side; ++e) {
    const int row = top + e % Side * down;
    const int column = left + e / Side * across;
    if (row >= terms.rows || column >= terms.columns) continue;
    T& entry = terms.c(member, row, column);
    T result = sums[e % Side][e / Side];
    // As in BLAS, these leave an infinity as it is, and a NaN in c unread.
    if (real_part(terms.alpha) != 1 || imaginary_part(terms.alpha) != 0)
      result = terms.alpha * result;
    if (magnitude(terms.beta) != 0) result = result + terms.beta * entry;
    entry = result;
  }
}

template <class T>
T number(std::complex<double> value) {
  if constexpr (RealNumber<T>) {
    return static_cast<T>(value.real());
  } else {
    return {static_cast<Real<T>>(value.real()), static_cast<Real<T>>(value.imag())};
  }
}

}  // namespace

void multiply_small(const Stream& stream, const SmallProduct& product) {
  const Matrix& c = product.c.first;
  const int64_t least = std::min(c.rows, c.columns);
  const int side = least < 4 ? 1 : least < 12 ? 2 : 4;
  const unsigned down = blocks_for(c.rows, side);
  const unsigned across = blocks_for(c.columns, side);
  const int64_t most = INT32_MAX / (down * across);
  for (int64_t begin = 0; begin < product.c.count; begin += most) {
    const int64_t end = std::min(begin + most, product.c.count);
    dispatch<Complex>(c.type, [&]<class T>(T) {
      launch(stream,
             side == 1   ? small_product<T, 1>
             : side == 2 ? small_product<T, 2>
                         : small_product<T, 4>,
             {blocks_for((end - begin) * down * across, threads), threads},
             {Stacked<T>(product.a.range(begin, end)), Stacked<T>(product.b.range(begin, end)),
              Stacked<T>(product.c.range(begin, end)), product.conjugate_a, product.conjugate_b,
              number<T>(product.alpha), number<T>(product.beta), rows_of(c), columns_of(c),
              columns_of(product.a.first)},
             down, across, to_int(end - begin));
    });
  }
}

}  // namespace towline::kernels
