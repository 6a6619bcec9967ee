// Refinement's product, for a block of columns in one pass over the matrix.
#include "kernels/hopper/band.cuh"

namespace towline::kernels {
namespace {

// A group of the given columns.
template <class T, int Eights>
class Sides {
 public:
  using Ours = Band<T, Eights>;

  __device__ Sides(const Columns<Wide<T>>& x, int left, int columns)
      : x_(x), left_(left), columns_(columns) {}

  __device__ void request(int tile) {
    constexpr int length = band_rows * Ours::parts;
    const int64_t real = int64_t{tile} * length + threadIdx.x % length;
#pragma unroll
    for (int i = 0; i < Ours::share; ++i) {
      const int column = (i * band_threads + threadIdx.x) / length;
      const bool present = column < columns_ && real < int64_t{x_.rows} * Ours::parts;
      values_[i] = present ? reinterpret_cast<const double*>(&x_(0, left_ + column))[real] : 0;
    }
  }
  __device__ void store(int /*tile*/, typename Ours::Sheet& sheet) const {
#pragma unroll
    for (int i = 0; i < Ours::share; ++i)
      sheet.in_order(i * band_threads + threadIdx.x) = values_[i];
  }

 private:
  const Columns<Wide<T>>& x_;
  int left_;
  int columns_;
  double values_[Ours::share];
};

// Short sums are added with Kahan's compensation, so that the error does not grow with the order
// and refinement can reach the last bit.
template <class T, int Eights>
__global__ __launch_bounds__(band_threads,
                             1) void block_with_bound(const __grid_constant__ Strided<T> a,
                                                      bool conjugated,
                                                      const __grid_constant__ Columns<Wide<T>> x,
                                                      int groups, int group_columns,
                                                      Columns<Wide<T>> y, Columns<double> bound) {
  using Ours = Band<T, Eights>;
  extern __shared__ __align__(16) std::byte memory[];
  await_earlier_kernels();
  const int top = blockIdx.x / groups * band_rows;
  const int left = blockIdx.x % groups * group_columns;
  const int columns = min(group_columns, x.columns - left);
  const Ours band(*reinterpret_cast<typename Ours::Shared*>(memory), a, top);
  Sides<T, Eights> sides(x, left, columns);
  typename Ours::Sums sums{};
  typename Ours::Sums lost{};
  typename Ours::Sums bounds{};
  band.pass(divide_up(x.rows, band_rows), sides, [&](const auto& entries, const auto& known) {
    Ours::multiply(entries, conjugated, known, lost, bounds);
#pragma unroll
    for (int i = 0; i < 4 * Eights; ++i) {
      double& sum = sums[i / 4][i % 4];
      const double total = sum + lost[i / 4][i % 4];
      lost[i / 4][i % 4] -= total - sum;
      sum = total;
    }
  });
  band.lay_out(sums);
  Ours::for_each_entry(columns, [&](int row, int column) {
    if (top + row < y.rows) y(top + row, left + column) = band.total(row, column);
  });
  band.lay_out(bounds);
  Ours::for_each_entry(columns, [&](int row, int column) {
    if (top + row < y.rows) bound(top + row, left + column) = magnitude(band.total(row, column));
  });
}

}  // namespace

void multiply_block_with_bound(const Stream& stream, Matrix a, bool conjugated, Matrix x, Matrix y,
                               Matrix bound) {
  const BandPlan plan(a.type, x.columns);
  const int groups = to_int(divide_up(x.columns, plan.columns));
  dispatch_band(a.type, plan, [&]<class T, class Eights>(T, Eights) {
    launch(stream, block_with_bound<T, Eights::value>,
           {.blocks = blocks_for(a.rows, band_rows) * groups,
            .threads = band_threads,
            .shared_bytes = sizeof(typename Band<T, Eights::value>::Shared)},
           Strided<T>(a), conjugated, Columns<Wide<T>>(x), groups, to_int(plan.columns),
           Columns<Wide<T>>(y), Columns<double>(bound));
  });
}

}  // namespace towline::kernels
