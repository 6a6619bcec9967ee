// Products, shared among a call's threads.
#include <algorithm>

#include "core/backend/cpu/queue.hpp"

namespace towline::cpu {

void CpuQueue::multiply(const Product& product) {
  const Matrix& c = product.c.first;
  if (c.empty()) return;
  const bool many = product.c.count != 1;
  const bool by_rows = c.rows > c.columns;
  const auto multiply_range = [&](int64_t begin, int64_t end) {
    Product part = product;
    const auto cut = [&](Stack& stack, bool rows) {
      stack.first = rows ? stack.first.row_range(begin, end) : stack.first.column_range(begin, end);
    };
    if (many) {
      for (Stack* const stack : {&part.a, &part.b, &part.c}) *stack = stack->range(begin, end);
    } else {
      cut(part.c, by_rows);
      by_rows ? cut(part.a, product.transpose_a == Transpose::none)
              : cut(part.b, product.transpose_b != Transpose::none);
    }
    blas::multiply(part);
  };
  const int64_t lines = many ? product.c.count : std::max(c.rows, c.columns);
  const int64_t entries_each = many ? c.rows * c.columns : std::min(c.rows, c.columns);
  in_ranges(lines, entries_each * product.depth(), multiply_range, true);
}

}  // namespace towline::cpu
