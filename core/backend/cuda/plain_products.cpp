#include "core/backend/cuda/plain_products.hpp"

#include <algorithm>

#include "kernels/product.hpp"
#include "kernels/small.hpp"

namespace towline::cuda {
namespace {

// Where each route starts to pay, measured on an H100.
constexpr double least_for_blas = 0x1p27;  // real multiplications
// In a stack. A short one is over before cuBLAS has chosen its kernel.
constexpr int64_t longest_small(const Stack& c) {
  return !is_complex(c.first.type) ? 20 : c.count <= 4096 ? 16 : 12;
}

kernels::StridedProduct as_views(const Product& product) {
  const auto applied = [](const Stack& a, Transpose op) {
    return op == Transpose::none ? a : a.transposed();
  };
  return {applied(product.a, product.transpose_a),
          applied(product.b, product.transpose_b),
          product.c,
          product.transpose_a == Transpose::conjugate,
          product.transpose_b == Transpose::conjugate,
          product.alpha,
          product.beta};
}

kernels::StridedProduct transposed(const kernels::StridedProduct& product) {
  return {product.b.transposed(),
          product.a.transposed(),
          product.c.transposed(),
          product.conjugate_b,
          product.conjugate_a,
          product.alpha,
          product.beta};
}

// Whether a tile would be nearly empty, and there are rows enough to fill the GPU.
bool is_narrow(const Hardware& hardware, const Stack& c) {
  const int64_t most = hardware.has_slow_doubles() && is_double(c.first.type) ? 12 : 2;
  return c.first.columns <= most && c.first.rows >= 16 && c.first.rows * c.count >= 2048;
}

// So many that the tiles of all the parts fill the GPU. That also bounds their memory.
int64_t parts_of_depth(const Product& product, int64_t multiprocessors) {
  constexpr int64_t side = kernels::smallest_product_tile;
  constexpr int64_t thinnest = 128;
  const Matrix& c = product.c.first;
  const int64_t tiles = divide_up(c.rows, side) * divide_up(c.columns, side);
  if (product.c.count > 1 || product.depth() < 4 * thinnest) return 1;
  return std::max<int64_t>(std::min(3 * multiprocessors / tiles, product.depth() / thinnest), 1);
}

}  // namespace

Blas* PlainProducts::blas() {
  if (tuning.blas < 0 || lacks_blas_) return nullptr;
  try {
    if (!blas_) blas_.emplace(stream_.handle, multiprocessors_);
    return &*blas_;
  } catch (const Error& error) {
    if (error.status() != TOW_ERROR_DEVICE && error.status() != TOW_ERROR_OUT_OF_MEMORY) throw;
    lacks_blas_ = true;
    return nullptr;
  }
}

bool PlainProducts::is_large(Type type, double products) {
  return tuning.blas > 0 || products * (is_complex(type) ? 4 : 1) >= least_for_blas;
}

Blas* PlainProducts::blas_for(const Product& product) {
  // A thin product takes as long as one that fills half of a tile.
  constexpr int64_t least = kernels::smallest_product_tile / 2;
  const Matrix& c = product.c.first;
  const int64_t entries = std::max(c.rows, least) * std::max(c.columns, least) * product.c.count;
  const double products = static_cast<double>(entries) * static_cast<double>(product.depth());
  Blas* const library = is_large(c.type, products) ? blas() : nullptr;
  // On capability 12, cuBLAS from 13.1 can read beyond an operand that matrices share, or parts of
  // one. That is NVIDIA's bug 6040940, which no release note up to CUDA 13.4 update 1 lists as
  // mended.
  const auto is_shared = [](const Stack& a) {
    return std::abs(a.stride) < a.first.extent().bytes();
  };
  const bool may_overrun = library != nullptr && hardware_.capability / 10 == 12 &&
                           library->version() >= 130100 && product.c.count > 1 &&
                           (is_shared(product.a) || is_shared(product.b));
  return may_overrun ? nullptr : library;
}

void PlainProducts::multiply_plainly(const Product& product) {
  const Matrix& c = product.c.first;
  const kernels::StridedProduct views = as_views(product);
  if (product.c.count > 1 &&
      std::max({c.rows, c.columns, product.depth()}) <= longest_small(product.c)) {
    return kernels::multiply_small(stream_, {views.a, views.b, views.c, views.conjugate_a,
                                             views.conjugate_b, views.alpha, views.beta});
  }
  if (Blas* const library = blas_for(product)) return library->multiply(product);
  if (is_narrow(hardware_, views.c)) return kernels::multiply_by_rows(stream_, views);
  if (is_narrow(hardware_, views.c.transposed()))
    return kernels::multiply_by_rows(stream_, transposed(views));
  kernels::ProductPlan plan{multiprocessors(), hardware_.has_double_tensor_cores(),
                            parts_of_depth(product, hardware_.multiprocessors)};
  if (plan.parts > 1)
    plan.partial_sums =
        scratch_.reserve<std::byte>(power_of_two_within(2 * plan.parts * c.bytes()));
  kernels::multiply_in_tiles(stream_, views, plan);
}

void PlainProducts::multiply_column(const Triangular& t, Matrix x) {
  using enum kernels::Entries;
  const Matrix before =
      Matrix::column_major(scratch_.reserve<std::byte>(x.bytes()), x.type, x.rows, 1);
  kernels::copy(stream_, x, before);
  const bool below = (t.half == Half::lower) == (t.transpose == Transpose::none);
  const auto entries = t.unit_diagonal ? (below ? unit_lower : unit_upper) : below ? lower : upper;
  kernels::multiply_by_rows(
      stream_, as_views({alone(t.matrix), alone(before), alone(x), t.transpose}), entries);
}

}  // namespace towline::cuda
