#include "core/backend/cuda/products.hpp"

#include <algorithm>
#include <cmath>

#include "core/backend/cuda/emulation.hpp"
#include "core/backend/tuning.hpp"
#include "kernels/hopper/bfloat_product.hpp"
#include "kernels/hopper/complex_product.hpp"
#include "kernels/hopper/split_product.hpp"

namespace towline::cuda {
namespace {

// Where each route starts to pay, measured on an H100. The first two count real multiplications.
constexpr int64_t most_in_thin_product = 1 << 30;
constexpr int64_t least_split_in_halves = 1 << 28;
constexpr int64_t least_side_for_three_products = 512;

constexpr int64_t tile_unit = 128;

// The length of the fewest equal tiles, none above `most`, that cover `length`. Zero if none fits.
int64_t tile_length(int64_t length, int64_t most) {
  most = most / tile_unit * tile_unit;
  return most > 0 ? round_up(divide_up(length, divide_up(length, most)), tile_unit) : 0;
}

Stack stack_of(const kernels::Planes& planes, int64_t rows, int64_t columns) {
  return {Matrix::column_major(planes.data, Type::float64, rows, columns, planes.leading), 3,
          planes.stride * size_of(Type::float64)};
}

double count_products(const Product& product) {
  const Matrix& c = product.c.first;
  return static_cast<double>(c.rows * c.columns * product.c.count) *
         static_cast<double>(product.depth());
}

// Across the longest axis. An aligned product has aligned halves.
std::array<Product, 2> halves_of(const Product& product) {
  std::array halves{product, product};
  const auto divide = [&](Stack Product::* operand, Transpose op, bool across_rows, int64_t at) {
    const bool turned = across_rows != (op == Transpose::none);
    const Matrix& whole = (product.*operand).first;
    (halves[0].*operand).first = turned ? whole.column_range(0, at) : whole.row_range(0, at);
    (halves[1].*operand).first =
        turned ? whole.column_range(at, whole.columns) : whole.row_range(at, whole.rows);
  };
  const auto [type, rows, columns, depth] = product.size();
  const int64_t longest = std::max({rows, columns, depth});
  const int64_t at = round_up(longest / 2, longest > tile_unit ? tile_unit : 1);
  if (const int64_t count = product.c.count; count > 1) {
    for (Stack Product::* operand : {&Product::a, &Product::b, &Product::c}) {
      halves[0].*operand = (product.*operand).range(0, count / 2);
      halves[1].*operand = (product.*operand).range(count / 2, count);
    }
  } else if (columns == longest) {
    divide(&Product::b, product.transpose_b, false, at);
    divide(&Product::c, Transpose::none, false, at);
  } else if (rows == longest) {
    divide(&Product::a, product.transpose_a, true, at);
    divide(&Product::c, Transpose::none, true, at);
  } else {
    divide(&Product::a, product.transpose_a, false, at);
    divide(&Product::b, product.transpose_b, true, at);
    halves[1].beta = 1;
  }
  return halves;
}

}  // namespace

// On capabilities 10 and 11, a tensor product of cuBLAS's can go wrong while another runs (NVIDIA's
// bug 5807900). That is mended in cuBLAS 13.3, of CUDA 13.2.
Blas* Products::tensor_blas() {
  Blas* const library = hardware_.has_tensor_cores ? blas() : nullptr;
  const bool exposed = hardware_.capability >= 100 && hardware_.capability < 120;
  return library != nullptr && exposed && library->version() < 130300 ? nullptr : library;
}

void Products::multiply(const Product& product) {
  if (product.c.first.empty() || product.c.count == 0) return;
  const Type type = product.c.first.type;
  const auto library = [&] { return tensor_blas(); };
  if (Emulator{hardware_, stream_, multiprocessors(), library}.multiply(product)) return;
  // Residues may yet hold a half.
  if (hardware_.is_too_long(type, count_products(product))) {
    for (const Product& half : halves_of(product)) multiply(half);
    return;
  }
  if (product.eliminates &&
      update(product.a.first, product.b.first, product.c.first, product.workspace)) {
    return;
  }
  multiply_plainly(product);
}

bool Products::update(Matrix a, Matrix b, Matrix c, Workspace workspace) {
  const int64_t depth = a.columns;
  if (depth == 0) return true;
  const bool in_three = std::min({depth, c.rows, c.columns}) >= least_side_for_three_products;
  if (hardware_.has_own_products(c.type)) {
    using enum kernels::RealProducts;
    kernels::subtract_complex_product(stream_, in_three ? three : four, a, b, c);
    return true;
  }
  const int64_t products = c.rows * c.columns * depth * (is_complex(c.type) ? 4 : 1);
  if (depth <= kernels::Leaf::widest && products <= most_in_thin_product) {
    kernels::subtract_thin_product(stream_, a, b, c);
    return true;
  }
  if (workspace.refined && !is_double(c.type) &&
      subtract_in_halves(a, workspace.largest, b, c, workspace))
    return true;
  if (!is_double(c.type) && (workspace.refined || hardware_.has_fast_bfloats())) {
    const int64_t least = least_split_in_halves * (workspace.refined ? 1 : 4);
    if (products < least) return false;
    if (depth % 8 == 0 && subtract_split(a, b, c, workspace)) return true;
    // Where cuBLAS's split product can run, it was the faster at every size on an H100.
    if (!workspace.refined || !hardware_.has_tensor_cores) return false;
    kernels::subtract_split_update(stream_, a, workspace.largest, b, c);
    return true;
  }
  return c.type == Type::complex128 && in_three && subtract_in_three(a, b, c, workspace);
}

bool Products::subtract_in_halves(Matrix a, float largest, Matrix b, Matrix c,
                                  Workspace workspace) {
  const auto is_aligned = [](const Matrix& m) {
    return (reinterpret_cast<intptr_t>(m.data) | m.column_stride) % 16 == 0;
  };
  if (!hardware_.is_hopper() || !is_aligned(a) || !is_aligned(c)) return false;
  constexpr int64_t unit = kernels::split_column_unit;
  const int64_t most =
      workspace.bytes / kernels::split_product_bytes(c.type, a.columns, unit) * unit;
  if (most == 0) return false;
  const int64_t width = round_up(divide_up(c.columns, divide_up(c.columns, most)), unit);
  for (int64_t left = 0; left < c.columns; left += width) {
    const int64_t end = std::min(left + width, c.columns);
    kernels::subtract_split_product(stream_, a, largest, b.column_range(left, end),
                                    c.column_range(left, end), workspace.data);
  }
  return true;
}

bool Products::subtract_split(Matrix a, Matrix b, Matrix c, Workspace workspace) {
  using kernels::Splitting;
  const Splitting splitting = workspace.refined ? Splitting::halves : Splitting::bfloats;
  const float scale = 2 / workspace.largest;
  const int64_t parts = is_complex(c.type) ? 2 : 1;
  const int64_t depth = a.columns * parts * kernels::terms_of(splitting);
  const int64_t lines = workspace.bytes / (depth * int64_t{sizeof(uint16_t)});
  // A tile of a is split once, so it gets the larger share unless it needs less.
  const int64_t width =
      tile_length(c.columns, std::max(lines / 3, lines - round_up(c.rows, tile_unit) * parts));
  const int64_t height = tile_length(c.rows, (lines - width) / parts);
  if (width == 0 || height == 0) return false;
  Blas* const library = tensor_blas();
  if (library == nullptr && (workspace.refined || !hardware_.is_hopper())) return false;
  auto* const right = reinterpret_cast<uint16_t*>(workspace.data);
  uint16_t* const left = right + width * depth;
  for (int64_t top = 0; top < c.rows; top += height) {
    const int64_t bottom = std::min(top + height, c.rows);
    kernels::split_left(stream_, splitting, a.row_range(top, bottom), scale, left, height * parts);
    for (int64_t begin = 0; begin < c.columns; begin += width) {
      const int64_t end = std::min(begin + width, c.columns);
      if (top == 0 || width < c.columns) {
        kernels::split_right(stream_, splitting, b.column_range(begin, end), right);
      }
      const Matrix tile = c.row_range(top, bottom).column_range(begin, end);
      if (library != nullptr) {
        library->subtract_split_product(splitting, scale, left, height * parts, right, depth, tile);
      } else {
        kernels::subtract_bfloat_product(stream_, scale, left, height * parts, right, depth,
                                         kernels::real_parts_of(tile));
      }
    }
  }
  return true;
}

bool Products::subtract_in_three(Matrix a, Matrix b, Matrix c, Workspace workspace) {
  const int64_t depth = round_up(a.columns, 16);
  const int64_t room = workspace.bytes / (3 * int64_t{sizeof(double)});
  // The largest square tile whose operands and products fit.
  const auto side = static_cast<int64_t>(std::sqrt(depth * depth + room)) - depth;
  const int64_t width = tile_length(c.columns, side);
  const int64_t height = tile_length(c.rows, (room - width * depth) / (depth + width));
  if (width == 0 || height == 0) return false;
  const kernels::Planes left{reinterpret_cast<double*>(workspace.data), height, height * depth};
  const kernels::Planes right{left.data + 3 * left.stride, depth, depth * width};
  const kernels::Planes products{right.data + 3 * right.stride, height, height * width};
  for (int64_t top = 0; top < c.rows; top += height) {
    const int64_t bottom = std::min(top + height, c.rows);
    kernels::split_planes(stream_, a.row_range(top, bottom), left);
    for (int64_t begin = 0; begin < c.columns; begin += width) {
      const int64_t end = std::min(begin + width, c.columns);
      if (top == 0 || width < c.columns) {
        kernels::split_planes(stream_, b.column_range(begin, end), right);
      }
      multiply_plainly({stack_of(left, bottom - top, a.columns),
                        stack_of(right, a.columns, end - begin),
                        stack_of(products, bottom - top, end - begin)});
      kernels::subtract_planes(stream_, products,
                               c.row_range(top, bottom).column_range(begin, end));
    }
  }
  return true;
}

}  // namespace towline::cuda
