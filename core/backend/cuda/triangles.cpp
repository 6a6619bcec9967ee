#include "core/backend/cuda/triangles.hpp"

#include "core/backend/cuda/emulation.hpp"
#include "kernels/hopper/bands.hpp"
#include "kernels/hopper/split_product.hpp"
#include "kernels/product.hpp"

namespace towline::cuda {
namespace {

static_assert(Queue::widest_triangle <= kernels::widest_unit_lower);

// Measured on an H100.
constexpr int64_t emulated_block = 2048;

constexpr int64_t deepest_block = 1024;

// The order up to which one kernel is faster than products between smaller ones. With many columns,
// that is while all of its blocks run at once.
int64_t widest_for_bands(const Hardware& hardware, Type type, int64_t columns) {
  const int64_t groups = kernels::BandPlan(type, columns).groups;
  if (groups <= 3) return INT64_MAX;
  return 64 * power_of_two_within(hardware.multiprocessors / groups);
}

// With more columns, products are faster. Pairs are summed in double precision.
int64_t most_in_pairs(const Hardware& hardware, const Triangular& t) {
  return hardware.has_slow_doubles() && !is_double(t.matrix.type) && !t.rough ? 4 : 32;
}

// Zero where a triangle is not cut up for the sake of emulated products.
int64_t block_for_emulation(const Hardware& hardware, int64_t order) {
  if (order > emulated_block) return emulated_block;
  const bool halved = hardware.has_slow_doubles() && order > Queue::widest_triangle;
  return halved ? power_of_two_within(order - 1) : 0;
}

Matrix upside_down(Matrix a) {
  return {a.at(a.rows - 1, 0), a.type, a.rows, a.columns, -a.row_stride, a.column_stride};
}

// Whether the first unknowns are found first.
bool goes_forward(Side side, const Triangular& t) {
  return ((t.half == Half::lower) == (t.transpose == Transpose::none)) == (side == Side::left);
}

// The kernels go down a lower triangle, so every other case is a view that turns it into one.
struct Downwards {
  Downwards(Side side, const Triangular& t, Matrix unknowns)
      : lower((t.transpose != Transpose::none) == (side == Side::left) ? t.matrix.transposed()
                                                                       : t.matrix),
        x(side == Side::left ? unknowns : unknowns.transposed()),
        shape{t.unit_diagonal, t.transpose == Transpose::conjugate, t.rough} {
    if (goes_forward(side, t)) return;
    lower = upside_down(upside_down(lower).transposed()).transposed();
    x = upside_down(x);
  }

  Matrix lower;
  Matrix x;
  kernels::TriangleShape shape;
};

}  // namespace

int64_t triangle_workspace(const Hardware& hardware, Type type, int64_t order, int64_t columns,
                           bool rough) {
  if (!rough) {
    const int64_t block = block_for_emulation(hardware, order);
    const int64_t least = hardware.has_slow_doubles() ? block / 2 : 0;
    return emulation_workspace(hardware, {type, std::max(order - block, least), columns, block});
  }
  const bool in_blocks = hardware.is_hopper() && order > widest_for_bands(hardware, type, columns);
  return in_blocks ? kernels::split_product_bytes(type, deepest_block, columns) : 0;
}

void Triangles::solve(Side side, const Triangular& t, Matrix x) {
  if (x.empty()) return;
  const int64_t order = t.matrix.rows;
  const int64_t columns = side == Side::left ? x.columns : x.rows;
  if (side == Side::left && t.transpose == Transpose::none && t.half == Half::lower &&
      t.unit_diagonal && order <= Queue::widest_triangle) {
    return kernels::solve_unit_lower(stream_, t.matrix, x);
  }
  const int64_t block = block_for_emulation(hardware_, order);
  if (is_double(x.type) && t.workspace.bytes > 0 && block > 0)
    return solve_in_blocks(side, t, x, block);
  if (hardware_.is_hopper()) {
    if (order <= widest_for_bands(hardware_, x.type, columns)) return substitute(side, t, x);
  } else if (side == Side::left && columns <= most_in_pairs(hardware_, t)) {
    return substitute(side, t, x);
  } else if (Blas* const blas = blas_for(x.type, order, columns)) {
    return blas->solve_triangular(side, t, x);
  } else if (order <= kernels::widest_square) {
    const Downwards turned(side, t, x);
    return kernels::solve_square(stream_, turned.lower, turned.shape, turned.x);
  }
  solve_in_blocks(side, t, x, std::min(power_of_two_within(order - 1), deepest_block));
}

Blas* Triangles::blas_for(Type type, int64_t order, int64_t columns) {
  const double products = static_cast<double>(order * order) * static_cast<double>(columns) / 2;
  const bool suits = Products::is_large(type, products) && !hardware_.is_too_long(type, products);
  return suits ? products_.blas() : nullptr;
}

void Triangles::solve_in_blocks(Side side, const Triangular& t, Matrix x, int64_t width) {
  const int64_t order = t.matrix.rows;
  const int64_t count = divide_up(order, width);
  const bool forward = goes_forward(side, t);
  const auto unknowns = [&](int64_t begin, int64_t end) {
    return side == Side::left ? x.row_range(begin, end) : x.column_range(begin, end);
  };
  for (int64_t step = 0; step < count; ++step) {
    const int64_t begin = (forward ? step : count - 1 - step) * width;
    const int64_t end = std::min(begin + width, order);
    Triangular square = t;
    square.matrix = t.matrix.block(begin, begin, end - begin, end - begin);
    solve(side, square, unknowns(begin, end));
    const auto [first, last] = forward ? std::pair(end, order) : std::pair(int64_t{0}, begin);
    const bool below = (side == Side::left) == (t.transpose == Transpose::none);
    subtract(side, t,
             below ? t.matrix.block(first, begin, last - first, end - begin)
                   : t.matrix.block(begin, first, end - begin, last - first),
             unknowns(begin, end), unknowns(first, last));
  }
}

void Triangles::subtract(Side side, const Triangular& t, Matrix block, Matrix known, Matrix rest) {
  Product product = side == Side::left ? Product::update(block, known, rest, t.workspace)
                                       : Product::update(known, block, rest, t.workspace);
  (side == Side::left ? product.transpose_a : product.transpose_b) = t.transpose;
  product.eliminates = t.transpose == Transpose::none;
  // The entries of U are as large as those that an elimination's b may have.
  if (t.rough && product.eliminates && side == Side::left && !rest.empty() &&
      products_.subtract_in_halves(block, 0x1p14F, known, rest, t.workspace)) {
    return;
  }
  // The other split products count on entries near 1.
  if (!is_double(rest.type)) product.workspace = {};
  products_.multiply(product);
}

void Triangles::substitute(Side side, const Triangular& t, Matrix unknowns) {
  const auto [lower, x, shape] = Downwards(side, t, unknowns);
  auto* const ticket = ticket_.reserve<uint32_t>(1);
  const bool in_blocks = hardware_.is_hopper();
  // This bounds the memory that the queue keeps.
  constexpr int64_t most_bytes = 15 << 20;
  const int64_t fitting = most_bytes / (2 * round_up(x.rows, 64) * size_of(x.type));
  const int64_t most = in_blocks ? std::max<int64_t>(fitting, 60) : kernels::substitution_columns;
  const int64_t width = divide_up(x.columns, divide_up(x.columns, most));
  for (int64_t left = 0; left < x.columns; left += width) {
    const Matrix part = x.column_range(left, std::min(left + width, x.columns));
    if (in_blocks) {
      kernels::substitute_block(
          stream_, lower, shape, part,
          mail_.box(kernels::band_mail_words(x.type, x.rows, part.columns), 1), ticket);
    } else {
      kernels::substitute(stream_, lower, shape, part,
                          mail_.box(kernels::substitution_words(x.type, x.rows), 1), ticket);
    }
  }
}

}  // namespace towline::cuda
