#pragma once

#include <optional>

#include "core/runtime/call.hpp"

namespace towline::ops {

// op(array), as one side of a product.
struct Multiplicand {
  Array array;
  Transpose transpose;
};

// c = alpha op(a) op(b) + beta c, by NumPy's rules for vectors and stacks.
void matmul(Call& call, const std::optional<Array>& alpha, const Multiplicand& a,
            const Multiplicand& b, const std::optional<Array>& beta, const Array& c);

}  // namespace towline::ops
