// The checks' passes over a matrix and over its factors.
#include "kernels/lines.cuh"

namespace towline::kernels {
namespace {

constexpr int batch = 8;

template <class T>
__device__ double modulus(T value) {
  if constexpr (RealNumber<T>) {
    return fabs(value);
  } else {
    const double re = value.re;
    const double im = value.im;
    const double square = re * re + im * im;
    return square > 1e-300 && square < 1e300 ? sqrt(square) : hypot(re, im);
  }
}

template <class T, class Share>
__global__ __launch_bounds__(Share::threads) void column_sizes(Strided<T> a, ColumnSize* sizes) {
  await_earlier_kernels();
  const int64_t column = Share::line();
  const int64_t rows = column < a.columns ? a.rows : 0;
  ColumnSize size{0, 0, INT64_MAX};
  for (int64_t top = Share::slice(); top < rows; top += batch * Share::slices) {
    T values[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const int64_t row = top + i * Share::slices;
      values[i] = row < rows ? a(row, column) : T{};
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      size.sum += modulus(values[i]);
      size.largest = fmax(size.largest, static_cast<double>(largest_part(values[i])));
      if (!isfinite(real_part(values[i])) || !isfinite(imaginary_part(values[i]))) {
        size.first_not_finite = min(size.first_not_finite, top + i * Share::slices);
      }
    }
  }
  size = Share::reduce(size, [](ColumnSize one, ColumnSize other) {
    return ColumnSize{one.sum + other.sum, fmax(one.largest, other.largest),
                      min(one.first_not_finite, other.first_not_finite)};
  });
  if (size.first_not_finite == INT64_MAX) size.first_not_finite = -1;
  if (Share::slice() == 0 && column < a.columns) sizes[column] = size;
}

template <class T>
__global__ void factor_weights(Columns<T> lu, FactorColumn* columns) {
  await_earlier_kernels();
  const int column = blockIdx.x;
  Real<T> sum = 0;
#pragma unroll batch
  for (int row = column + 1 + threadIdx.x; row < lu.rows; row += BlockForEachLine::threads) {
    sum += magnitude(lu(row, column));
  }
  sum = BlockForEachLine::reduce(sum, [](auto one, auto other) { return one + other; });
  if (threadIdx.x != 0) return;
  const T pivot = lu(column, column);
  columns[column] = {real_part(pivot), imaginary_part(pivot), 1.0 + sum, 0};
}

template <class T>
__global__ void factor_updates(Columns<T> lu, FactorColumn* columns) {
  await_earlier_kernels();
  const int column = blockIdx.x;
  double largest = 0;
#pragma unroll batch
  for (int row = threadIdx.x; row <= column; row += BlockForEachLine::threads) {
    largest = fmax(largest, columns[row].weight * largest_part(lu(row, column)));
  }
  largest =
      BlockForEachLine::reduce(largest, [](auto one, auto other) { return fmax(one, other); });
  if (threadIdx.x == 0) columns[column].update = largest;
}

}  // namespace

void measure_columns(const Stream& stream, Matrix a, ColumnSize* sizes) {
  dispatch<Complex>(a.type, [&]<class T>(T) {
    const auto start = [&]<class Share>(Share) {
      launch(stream, column_sizes<T, Share>, Share::grid(a.columns), Strided<T>(a), sizes);
    };
    a.runs_down_columns() ? start(BlockForEachLine{}) : start(LaneForEachLine{});
  });
}

void measure_factors(const Stream& stream, Matrix lu, FactorColumn* columns) {
  dispatch<Complex>(lu.type, [&]<class T>(T) {
    launch(stream, factor_weights<T>, BlockForEachLine::grid(lu.columns), Columns<T>(lu), columns);
    launch(stream, factor_updates<T>, BlockForEachLine::grid(lu.columns), Columns<T>(lu), columns);
  });
}

}  // namespace towline::kernels
