// Mixed precision's passes over the double-precision matrix and the residuals.
#include "kernels/lines.cuh"

namespace towline::kernels {
namespace {

constexpr int batch = 8;

// The e for which value / 2^e lies in [1/2, 1); 0 for zero and for values that are not finite.
__device__ int exponent_of(double value) {
  const int field = __double2hiint(value) >> 20 & 0x7FF;
  if (field != 0) return field == 0x7FF ? 0 : field - 1022;
  return value == 0 ? 0 : (__double2hiint(value * 0x1p54) >> 20 & 0x7FF) - 1022 - 54;
}

__device__ double power_of_two(int exponent) {
  return __hiloint2double((min(max(exponent, -1022), 1023) + 1023) << 20, 0);
}

template <class T>
using SingleOf = std::conditional_t<RealNumber<T>, float, Complex<float>>;

constexpr int narrow_threads = 256;
constexpr int narrow_run = 32;

template <class T, class Single>
__global__ void narrow_rows(Strided<T> a, const ColumnSize* sizes, int32_t* row_exponents,
                            bool scale_rows, Columns<Single> single) {
  __shared__ int column_exponents[narrow_run];
  await_earlier_kernels();
  const int row = blockIdx.x * narrow_threads + threadIdx.x;
  const int left = blockIdx.y * narrow_run;
  const int count = min(narrow_run, single.columns - left);
  if (threadIdx.x < count) {
    column_exponents[threadIdx.x] = exponent_of(sizes[left + threadIdx.x].largest);
  }
  __syncthreads();
  if (row >= single.rows) return;
  const int known = row_exponents[row];
  int largest = no_exponent;
  for (int start = 0; start < count; start += batch) {
    T values[batch];
#pragma unroll
    for (int j = 0; j < batch; ++j) values[j] = start + j < count ? a(row, left + start + j) : T{};
#pragma unroll
    for (int j = 0; j < batch; ++j) {
      if (start + j >= count) break;
      const int exponent = column_exponents[start + j] + (scale_rows ? known : 0);
      single(row, left + start + j) =
          converted<Single>(converted<Wide<T>>(values[j]) * power_of_two(-exponent / 2) *
                            power_of_two(exponent / 2 - exponent));
      const double size = largest_part(values[j]);
      if (size != 0) largest = max(largest, exponent_of(size) - exponent);
    }
  }
  if (!scale_rows && largest > known) atomicMax(&row_exponents[row], largest);
}

template <class T, int Sides>
struct Sums {
  T values[Sides];
  double bounds[Sides];
};

// Short sums are added with Kahan's compensation, so that the error does not grow with the order
// and refinement can reach the last bit.
template <class Entry, class Share, int Sides, class T = Wide<Entry>>
__global__ __launch_bounds__(Share::threads) void product_with_bound(Strided<Entry> a,
                                                                     bool conjugated, Columns<T> x,
                                                                     Columns<T> y,
                                                                     Columns<double> bound) {
  constexpr int run = 16 / words_in<T>;
  await_earlier_kernels();
  const int row = static_cast<int>(Share::line());
  const int depth = row < y.rows ? x.rows : 0;
  Sums<T, Sides> sums{};
  T lost[Sides]{};
  for (int left = Share::slice(); left < depth; left += run * Share::slices) {
    T values[run];
#pragma unroll
    for (int i = 0; i < run; ++i) {
      const int column = left + i * Share::slices;
      values[i] = column < depth ? converted<T>(conjugate_if(conjugated, a(row, column))) : T{};
    }
#pragma unroll
    for (int c = 0; c < Sides; ++c) {
      T part = lost[c];
#pragma unroll
      for (int i = 0; i < run; ++i) {
        const int column = left + i * Share::slices;
        const T factor = column < depth ? x(column, c) : T{};
        part = minus_product(part, values[i], factor);
        sums.bounds[c] = fma(magnitude(values[i]), magnitude(factor), sums.bounds[c]);
      }
      const T total = sums.values[c] + part;
      lost[c] = part - (total - sums.values[c]);
      sums.values[c] = total;
    }
  }
  sums = Share::reduce(sums, [](Sums<T, Sides> one, const Sums<T, Sides>& other) {
    for (int c = 0; c < Sides; ++c) {
      one.values[c] = one.values[c] + other.values[c];
      one.bounds[c] += other.bounds[c];
    }
    return one;
  });
  if (Share::slice() != 0 || row >= y.rows) return;
  for (int c = 0; c < Sides; ++c) {
    y(row, c) = T{} - sums.values[c];
    bound(row, c) = sums.bounds[c];
  }
}

using BlockForEachResidual = Sharing<1, 1024, true>;

template <class T>
__global__ __launch_bounds__(BlockForEachResidual::threads) void residual_sizes(
    Columns<T> b, Columns<T> x, Columns<T> product, Columns<double> bound, const double* scales,
    double largest_unknown_scale, Columns<SingleOf<T>> single, ResidualSize* sizes) {
  using Share = BlockForEachResidual;
  __shared__ double floor;
  __shared__ int exponent;
  await_earlier_kernels();
  const int k = blockIdx.x;
  double2 largest{};
#pragma unroll 4
  for (int i = threadIdx.x; i < b.rows; i += Share::threads) {
    largest.x = fmax(largest.x, largest_part(x(i, k)));
    largest.y = fmax(largest.y, largest_part(b(i, k) - product(i, k)) * scales[i]);
  }
  largest = Share::reduce(largest, [](double2 one, double2 other) {
    return double2{fmax(one.x, other.x), fmax(one.y, other.y)};
  });
  if (threadIdx.x == 0) {
    floor = Residual::floor * largest.x / largest_unknown_scale;
    exponent = min(max(exponent_of(largest.y), -1022), 1022);
  }
  __syncthreads();
  double3 size{};
#pragma unroll 2
  for (int i = threadIdx.x; i < b.rows; i += Share::threads) {
    const T r = b(i, k) - product(i, k);
    const double given = magnitude(b(i, k));
    const double scale = scales[i];
    const double equation = bound(i, k) + given + floor / scale;
    if (magnitude(r) > size.x * equation) size.x = magnitude(r) / equation;
    if (!isfinite(magnitude(r) + equation)) size.x = HUGE_VAL;
    size.y += magnitude(r) * scale;
    size.z = fmax(size.z, given * scale);
    single(i, k) = converted<SingleOf<T>>(r * scale * power_of_two(-exponent));
  }
  size = Share::reduce(size, [](double3 one, double3 other) {
    return double3{fmax(one.x, other.x), one.y + other.y, fmax(one.z, other.z)};
  });
  if (threadIdx.x == 0) sizes[k] = {size.x, size.y, size.z, power_of_two(exponent)};
}

template <class T>
__global__ void correct(Columns<SingleOf<T>> single, const ResidualSize* sizes,
                        const double* scales, Columns<T> x) {
  await_earlier_kernels();
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = blockIdx.y; k < x.columns && i < x.rows; k += gridDim.y) {
    x(i, k) = x(i, k) + converted<T>(single(i, k)) * sizes[k].unit * scales[i];
  }
}

}  // namespace

void narrow(const Stream& stream, Matrix a, const ColumnSize* sizes, int32_t* row_exponents,
            bool scale_rows, Matrix single) {
  constexpr int64_t most = int64_t{65535} * narrow_run;  // for one grid
  if (a.columns > most) {
    narrow(stream, a.column_range(most, a.columns), sizes + most, row_exponents, scale_rows,
           single.column_range(most, a.columns));
    a.columns = single.columns = most;
  }
  dispatch<Complex>(a.type, [&]<class T>(T) {
    using Single = SingleOf<T>;
    launch(
        stream, narrow_rows<T, Single>,
        {{blocks_for(a.rows, narrow_threads), blocks_for(a.columns, narrow_run)}, narrow_threads},
        Strided<T>(a), sizes, row_exponents, scale_rows, Columns<Single>(single));
  });
}

void multiply_with_bound(const Stream& stream, Matrix a, bool conjugated, Matrix x, Matrix y,
                         Matrix bound) {
  dispatch<Complex>(a.type, [&]<class T>(T) {
    const auto start = [&]<class Share>(Share) {
      for (int64_t left = 0; left < x.columns; left += 2) {
        const int64_t end = std::min(left + 2, x.columns);
        launch(stream,
               end - left == 2 ? product_with_bound<T, Share, 2> : product_with_bound<T, Share, 1>,
               Share::grid(a.rows), Strided<T>(a), conjugated,
               Columns<Wide<T>>(x.column_range(left, end)),
               Columns<Wide<T>>(y.column_range(left, end)),
               Columns<double>(bound.column_range(left, end)));
      }
    };
    a.runs_down_columns() ? start(LaneForEachLine{}) : start(WarpForEachLine{});
  });
}

void measure_residual(const Stream& stream, const Residual& residual, Matrix single,
                      ResidualSize* sizes) {
  dispatch_double<Complex>(residual.b.type, [&]<class T>(T) {
    launch(stream, residual_sizes<T>, BlockForEachResidual::grid(single.columns),
           Columns<T>(residual.b), Columns<T>(residual.x), Columns<T>(residual.product),
           Columns<double>(residual.bound), residual.scales, residual.largest_unknown_scale,
           Columns<SingleOf<T>>(single), sizes);
  });
}

void add_correction(const Stream& stream, Matrix single, const ResidualSize* sizes,
                    const double* scales, Matrix x) {
  constexpr int threads = 256;
  dispatch_double<Complex>(x.type, [&]<class T>(T) {
    launch(stream, correct<T>,
           {{blocks_for(x.rows, threads), strided_blocks_for(x.columns, 1)}, threads},
           Columns<SingleOf<T>>(single), sizes, scales, Columns<T>(x));
  });
}

}  // namespace towline::kernels
