// Products with so few columns that reading the matrix is all the work.
#include "kernels/lines.cuh"
#include "kernels/product_terms.cuh"

namespace towline::kernels {
namespace {

// A grid's second dimension counts the members, and its third the columns.
template <class T, class Share>
__global__ __launch_bounds__(Share::threads) void row_products(StackedLines<T> a, StackedLines<T> b,
                                                               StackedLines<T> c,
                                                               ProductTerms<T> terms,
                                                               Entries entries) {
  await_earlier_kernels();
  const auto entry = [](const StackedLines<T>& of, int64_t row, int64_t column) {
    return of.applied(*reinterpret_cast<const T*>(of.at(blockIdx.y, row, column)));
  };
  const int64_t row = Share::line();
  const bool present = row < a.first.rows;
  const bool unit = entries == Entries::unit_lower || entries == Entries::unit_upper;
  const bool lower = entries == Entries::lower || entries == Entries::unit_lower;
  const int64_t begin = entries == Entries::all || lower ? 0 : row + unit;
  const int64_t end = !present ? 0 : lower ? row + !unit : a.first.columns;
  T sum = unit && present && Share::slice() == 0 ? entry(b, row, blockIdx.z) : T{};
  // Rows that share a warp keep to one column, wherever each begins.
  int64_t k = begin / Share::slices * Share::slices + Share::slice();
  if (k < begin) k += Share::slices;
#pragma unroll 4
  for (; k < end; k += Share::slices) {
    sum = plus_product(sum, entry(a, row, k), entry(b, k, blockIdx.z));
  }
  sum = Share::reduce(sum, [](T one, T other) { return one + other; });
  if (!present || Share::slice() != 0) return;
  T& result = *reinterpret_cast<T*>(c.at(blockIdx.y, row, blockIdx.z));
  result = terms.combined(sum, terms.reads ? result : T{});
}

}  // namespace

void multiply_by_rows(const Stream& stream, const StridedProduct& product, Entries entries) {
  constexpr int64_t most = 65535;
  const Matrix& c = product.c.first;
  dispatch<Complex>(c.type, [&]<class T>(T) {
    const auto start = [&]<class Share>(Share) {
      for (int64_t begin = 0; begin < product.c.count; begin += most) {
        const int64_t end = std::min(begin + most, product.c.count);
        Grid grid = Share::grid(c.rows);
        grid.blocks.y = to_int(end - begin);
        grid.blocks.z = to_int(c.columns);
        launch(stream, row_products<T, Share>, grid,
               StackedLines<T>(product.a.range(begin, end), product.conjugate_a),
               StackedLines<T>(product.b.range(begin, end), product.conjugate_b),
               StackedLines<T>(product.c.range(begin, end)),
               ProductTerms<T>(product.alpha, product.beta), entries);
      }
    };
    product.a.first.runs_down_columns() ? start(LaneForEachLine{}) : start(WarpForEachLine{});
  });
}

}  // namespace towline::kernels
