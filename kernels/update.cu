// The product between two leaves. It is too thin for cuBLAS's kernels, and too short to repay a
// call.
#include "kernels/launch.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 128;

template <class T, int Depth>
struct Tile {
  static constexpr int rows_each = Depth * words_in<T> <= 16 ? 2 : 1;
  static constexpr int columns = words_in<T> == 1 ? 16 : 8;
};

template <class T, int Depth>
__global__ __launch_bounds__(threads) void thin_product(Columns<T> a, Columns<T> b, Columns<T> c) {
  constexpr int rows_each = Tile<T, Depth>::rows_each;
  constexpr int width = Tile<T, Depth>::columns;
  __shared__ __align__(16) T right[width][Depth];
  await_earlier_kernels();
  const int top = blockIdx.x * threads * rows_each + threadIdx.x;
  const int left = blockIdx.y * width;
  T sums[rows_each][width];
  T factors[rows_each][Depth];
#pragma unroll
  for (int r = 0; r < rows_each; ++r) {
    const int row = top + r * threads;
#pragma unroll
    for (int k = 0; k < Depth; ++k) factors[r][k] = row < c.rows && k < b.rows ? a(row, k) : T{};
#pragma unroll
    for (int j = 0; j < width; ++j) {
      sums[r][j] = row < c.rows && left + j < c.columns ? c(row, left + j) : T{};
    }
  }
#pragma unroll
  for (int start = 0; start < width * Depth; start += threads) {
    const int j = (start + threadIdx.x) / Depth;
    const int k = threadIdx.x % Depth;
    if (j < width) right[j][k] = k < b.rows && left + j < c.columns ? b(k, left + j) : T{};
  }
  __syncthreads();
#pragma unroll
  for (int j = 0; j < width; ++j) {
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
#pragma unroll
      for (int r = 0; r < rows_each; ++r) {
        sums[r][j] = minus_product(sums[r][j], factors[r][k], right[j][k]);
      }
    }
  }
#pragma unroll
  for (int r = 0; r < rows_each; ++r) {
#pragma unroll
    for (int j = 0; j < width; ++j) {
      const int row = top + r * threads;
      if (row < c.rows && left + j < c.columns) c(row, left + j) = sums[r][j];
    }
  }
}

template <class T, int Depth>
void launch_thin_product(const Stream& stream, Matrix a, Matrix b, Matrix c) {
  using Shape = Tile<T, Depth>;
  const dim3 blocks(blocks_for(c.rows, threads * Shape::rows_each),
                    blocks_for(c.columns, Shape::columns));
  launch(stream, thin_product<T, Depth>, {blocks, threads}, Columns<T>(a), Columns<T>(b),
         Columns<T>(c));
}

}  // namespace

void subtract_thin_product(const Stream& stream, Matrix a, Matrix b, Matrix c) {
  dispatch<Complex>(a.type, [&]<class T>(T) {
    if (a.columns <= 8) return launch_thin_product<T, 8>(stream, a, b, c);
    if (a.columns <= 16) return launch_thin_product<T, 16>(stream, a, b, c);
    launch_thin_product<T, Leaf::widest>(stream, a, b, c);
  });
}

}  // namespace towline::kernels
