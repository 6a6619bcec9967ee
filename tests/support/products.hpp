// A random product, and the plain arithmetic that judges it.
#pragma once

#include "tests/support/arrays.hpp"

namespace test {

struct ProductShape {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  tow_transpose on_a = TOW_NO_TRANSPOSE;
  tow_transpose on_b = TOW_NO_TRANSPOSE;
  std::array<Layout, 3> layouts{Layout::columns, Layout::columns, Layout::columns};
};

// c = alpha op(a) op(b) + beta c. With a beta of zero, c starts as NaN.
struct Multiplication {
  Multiplication(tow_dtype dtype, const ProductShape& wanted, Number scale = 1, Number keep = 0);

  // Puts c back as it started.
  void restart() const { assign(c, before); }
  tow_status run(const tow_options* options = nullptr, tow_context context = nullptr) const {
    return run_with(a, b, c, options, context);
  }
  // With copies of the arrays.
  tow_status run_with(const tow_array& left, const tow_array& right, const tow_array& sum,
                      const tow_options* options, tow_context context = nullptr) const;
  // netlib's ratio: the largest error, over epsilon times the sum of the terms' sizes.
  double error() const;
  bool is_right() const { return error() < 16 && c.gaps_are_untouched(); }

  ProductShape shape;
  Number alpha;
  Number beta;
  Array a, b, c, before;
};

}  // namespace test
