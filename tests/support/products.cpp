#include "tests/support/products.hpp"

#include <cmath>

namespace test {
namespace {

Array operand(tow_dtype dtype, int64_t rows, int64_t columns, tow_transpose op, Layout layout) {
  return op == TOW_NO_TRANSPOSE ? Array(dtype, rows, columns, layout)
                                : Array(dtype, columns, rows, layout);
}

Number entry(const tow_array& array, tow_transpose op, int64_t i, int64_t j) {
  if (op == TOW_NO_TRANSPOSE) return get(array, i, j);
  return op == TOW_TRANSPOSE ? get(array, j, i) : std::conj(get(array, j, i));
}

double size(Number value) { return std::abs(value.real()) + std::abs(value.imag()); }

}  // namespace

Multiplication::Multiplication(tow_dtype dtype, const ProductShape& wanted, Number scale,
                               Number keep)
    : shape(wanted),
      alpha(is_complex(dtype) ? scale : scale.real()),
      beta(is_complex(dtype) ? keep : keep.real()),
      a(operand(dtype, shape.rows, shape.depth, shape.on_a, shape.layouts[0])),
      b(operand(dtype, shape.depth, shape.columns, shape.on_b, shape.layouts[1])),
      c(dtype, shape.rows, shape.columns, shape.layouts[2]),
      before(dtype, shape.rows, shape.columns) {
  fill_random(a, 1);
  fill_random(b, 2);
  if (beta != 0.0) fill_random(before, 3);
  restart();
}

tow_status Multiplication::run_with(const tow_array& left, const tow_array& right,
                                    const tow_array& sum, const tow_options* options,
                                    tow_context context) const {
  const tow_array scale = tow_scalar(&alpha, TOW_COMPLEX128);
  const tow_array keep = tow_scalar(&beta, TOW_COMPLEX128);
  return tow_matmul(context, shape.on_a, shape.on_b, &scale, &left, &right, &keep, &sum, options);
}

double Multiplication::error() const {
  std::vector<Number> row(shape.depth);
  std::vector<Number> columns(shape.depth * shape.columns);
  for (int64_t j = 0; j < shape.columns; ++j) {
    for (int64_t l = 0; l < shape.depth; ++l)
      columns[j * shape.depth + l] = entry(b, shape.on_b, l, j);
  }
  double worst = 0;
  for (int64_t i = 0; i < shape.rows; ++i) {
    for (int64_t l = 0; l < shape.depth; ++l) row[l] = alpha * entry(a, shape.on_a, i, l);
    for (int64_t j = 0; j < shape.columns; ++j) {
      Number sum = beta == 0.0 ? 0.0 : beta * get(before, i, j);
      double bound = size(sum);
      for (int64_t l = 0; l < shape.depth; ++l) {
        sum += row[l] * columns[j * shape.depth + l];
        bound += size(row[l]) * size(columns[j * shape.depth + l]);
      }
      const double miss = size(get(c, i, j) - sum);
      if (std::isnan(miss)) return miss;
      if (miss > 0) worst = std::max(worst, miss / bound / epsilon(c.dtype));
    }
  }
  return worst;
}

}  // namespace test
