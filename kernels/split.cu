// Rewrites the operands of a product so that faster hardware, or fewer multiplications, can do it.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/launch.cuh"
#include "kernels/split.hpp"

namespace towline::kernels {
namespace {

constexpr int threads = 128;
constexpr int run = 4;

enum class Side { left, right };

// Term i of the left operand meets term i of the right. The tensor cores truncate as they add, so
// the small terms come first. The right operand's low parts are scaled up to keep them from
// underflowing, and their partners are scaled down to match.
template <Side side>
__device__ void split(float value, __half (&terms)[3]) {
  value *= side == Side::left ? 0x1p14F : 0x1p3F;
  const __half high = __float2half_rn(value);
  const float rest = value - __half2float(high);
  terms[0] = __float2half_rn(side == Side::left ? __half2float(high) * 0x1p-11F : rest * 0x1p11F);
  terms[1] = side == Side::left ? __float2half_rn(rest) : high;
  terms[2] = high;
}

template <Side side>
__device__ void split(float value, __nv_bfloat16 (&terms)[6]) {
  constexpr float step = side == Side::left ? 1 : 0x1p8F;
  const auto leading = [](float part) { return __bfloat162float(__float2bfloat16_rn(part)); };
  const float high = leading(value);
  const float rest = (value - high) * step;
  const float middle = leading(rest);
  const float low = (rest - middle) * step;
  const float left[6]{high * 0x1p-16F, low, middle * 0x1p-8F, high * 0x1p-8F, middle, high};
  const float right[6]{low, high, middle, middle, high, high};
#pragma unroll
  for (int t = 0; t < 6; ++t)
    terms[t] = __float2bfloat16_rn(side == Side::left ? left[t] : right[t]);
}

struct Terms {
  uint16_t* data;
  int64_t leading;
  int64_t stride;  // from one term to the next
};

template <class Short, int Count, Side side>
__device__ void store_terms(const float (&values)[run], uint16_t* first, int64_t stride) {
  struct alignas(8) Run {
    Short values[run];
  } runs[Count];
#pragma unroll
  for (int i = 0; i < run; ++i) {
    Short terms[Count];
    split<side>(values[i], terms);
#pragma unroll
    for (int t = 0; t < Count; ++t) runs[t].values[i] = terms[t];
  }
#pragma unroll
  for (int t = 0; t < Count; ++t) *reinterpret_cast<Run*>(first + t * stride) = runs[t];
}

// With `paired`, the source holds complex numbers, and each column is followed by i times itself.
template <class Short, int Count, Side side>
__global__ void split_columns(Columns<float> source, float scale, bool paired, Terms terms) {
  await_earlier_kernels();
  const int top = (blockIdx.x * blockDim.x + threadIdx.x) * run;
  if (top >= source.rows) return;
  for (int column = blockIdx.y; column < source.columns; column += gridDim.y) {
    float values[run];
#pragma unroll
    for (int i = 0; i < run; ++i)
      values[i] = top + i < source.rows ? source(top + i, column) * scale : 0;
    uint16_t* const first = terms.data + top + (paired ? 2 * column : column) * terms.leading;
    store_terms<Short, Count, side>(values, first, terms.stride);
    if (side == Side::right || !paired) continue;
    const float turned[run]{-values[1], values[0], -values[3], values[2]};
    store_terms<Short, Count, side>(turned, first + terms.leading, terms.stride);
  }
}

template <Side side>
void launch_split(const Stream& stream, Splitting splitting, Matrix source, float scale,
                  Terms terms) {
  const Matrix parts = real_parts_of(source);
  const unsigned width = std::min<unsigned>(threads, 32 * blocks_for(parts.rows, 32 * run));
  launch(stream,
         splitting == Splitting::halves ? split_columns<__half, 3, side>
                                        : split_columns<__nv_bfloat16, 6, side>,
         {{blocks_for(parts.rows, width * run), strided_blocks_for(parts.columns, 2)}, width},
         Columns<float>(parts), scale, side == Side::left && is_complex(source.type), terms);
}

using Z = Complex<double>;

template <bool Subtracting>
__global__ void planes_and_matrix(Columns<Z> matrix, Planes planes) {
  await_earlier_kernels();
  const int row = blockIdx.x * threads + threadIdx.x;
  if (row >= matrix.rows) return;
  for (int column = blockIdx.y; column < matrix.columns; column += gridDim.y) {
    double* const first = planes.data + row + column * planes.leading;
    const Z value = matrix(row, column);
    if constexpr (Subtracting) {
      const double reals = first[0];
      const double imaginaries = first[planes.stride];
      const double sums = first[2 * planes.stride];
      matrix(row, column) = value - Z{reals - imaginaries, sums - reals - imaginaries};
    } else {
      first[0] = value.re;
      first[planes.stride] = value.im;
      first[2 * planes.stride] = value.re + value.im;
    }
  }
}

Grid over_elements(const Matrix& a) {
  return {{blocks_for(a.rows, threads), strided_blocks_for(a.columns, 4)}, threads};
}

}  // namespace

void split_left(const Stream& stream, Splitting splitting, Matrix a, float scale, uint16_t* terms,
                int64_t leading) {
  const int64_t depth = a.columns * size_of(a.type) / 4;
  launch_split<Side::left>(stream, splitting, a, scale, {terms, leading, leading * depth});
}

void split_right(const Stream& stream, Splitting splitting, Matrix b, uint16_t* terms) {
  const int64_t depth = b.rows * size_of(b.type) / 4;
  launch_split<Side::right>(stream, splitting, b, 1, {terms, terms_of(splitting) * depth, depth});
}

void split_planes(const Stream& stream, Matrix a, Planes planes) {
  launch(stream, planes_and_matrix<false>, over_elements(a), Columns<Z>(a), planes);
}

void subtract_planes(const Stream& stream, Planes products, Matrix c) {
  launch(stream, planes_and_matrix<true>, over_elements(c), Columns<Z>(c), products);
}

}  // namespace towline::kernels
