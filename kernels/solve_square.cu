// The solve with one square on a triangle's diagonal, and many columns.
#include "kernels/product.hpp"
#include "kernels/square.cuh"

namespace towline::kernels {
namespace {

static_assert(widest_square == band_rows);

constexpr int in_warp = 4;
constexpr int in_block = band_threads / 32 * in_warp;

template <class T>
__global__ __launch_bounds__(band_threads) void square_solve(Strided<T> t, TriangleShape shape,
                                                             Strided<T> x) {
  __shared__ Square<T> square;
  await_earlier_kernels();
  square.load(t, 0, shape);
  const int64_t left = int64_t{blockIdx.x} * in_block + threadIdx.x / 32 * in_warp;
  T values[in_warp][2]{};
  const auto visit = [&](const auto& body) {
#pragma unroll
    for (int e = 0; e < 2 * in_warp; ++e) {
      const int row = e / in_warp * 32 + threadIdx.x % 32;
      const int64_t column = left + e % in_warp;
      if (row < x.rows && column < x.columns)
        body(x(row, column), values[e % in_warp][e / in_warp]);
    }
  };
  visit([](const T& entry, T& value) { value = entry; });
  __syncthreads();
  if (left >= x.columns) return;
  square.solve(shape.unit, values);
  visit([](T& entry, const T& value) { entry = value; });
}

}  // namespace

void solve_square(const Stream& stream, Matrix t, TriangleShape shape, Matrix x) {
  dispatch<Complex>(t.type, [&]<class T>(T) {
    launch(stream, square_solve<T>, {blocks_for(x.columns, in_block), band_threads}, Strided<T>(t),
           shape, Strided<T>(x));
  });
}

}  // namespace towline::kernels
