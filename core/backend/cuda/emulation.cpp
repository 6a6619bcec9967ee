#include "core/backend/cuda/emulation.hpp"

#include <cmath>

#include "core/backend/cuda/host.hpp"
#include "kernels/byte_planes.hpp"
#include "kernels/hopper/byte_product.hpp"

namespace towline::cuda {
namespace {

using kernels::BytePlanes;
using kernels::LineScale;

constexpr int64_t longest_tile = 1 << 14;

int64_t padded(int64_t lines) { return round_up(lines, BytePlanes::line_unit); }

// The fewest equal parts, none above `most`.
int64_t part_length(int64_t length, int64_t most, int64_t unit) {
  return round_up(divide_up(length, divide_up(length, most / unit * unit)), unit);
}

// How a product with so many planes is cut to fit. It has no rows if the room is too small.
struct Tiling {
  Tiling(const Hardware& hardware, const ProductSize& size, int64_t planes, int64_t room)
      : depth(part_length(size.depth, kernels::deepest_residue_product, BytePlanes::length_unit)),
        line_bytes(planes * depth),
        // cuBLAS leaves whole sums, a plane at a time.
        entry_bytes(planes + (hardware.is_hopper() ? 0 : int64_t{sizeof(int32_t)})),
        scale_bytes(round_up((size.rows + size.columns + 1) * int64_t{sizeof(LineScale)}, 1024)) {
    room -= scale_bytes;
    const auto longest_beside = [&](int64_t other) {
      return std::min((room - other * line_bytes) / (line_bytes + other * entry_bytes),
                      longest_tile);
    };
    int64_t side = std::min(padded(size.columns), longest_tile);
    while (side > 0 && longest_beside(side) < std::min(side, padded(size.rows)))
      side -= BytePlanes::line_unit;
    if (side == 0) return;
    columns = part_length(size.columns, side, BytePlanes::line_unit);
    rows = part_length(size.rows, longest_beside(columns), BytePlanes::line_unit);
  }

  int64_t bytes() const {
    return scale_bytes + (rows + columns) * line_bytes + rows * columns * entry_bytes;
  }

  int64_t depth;
  int64_t line_bytes;
  int64_t entry_bytes;
  int64_t scale_bytes;  // after one place for the verdict
  int64_t rows = 0;
  int64_t columns = 0;
};

bool pays(const Hardware& hardware, const ProductSize& size, const Tiling& tiling) {
  if (tiling.rows == 0 || tuning.emulation > 0) return tiling.rows > 0;
  const auto rows = static_cast<double>(size.rows);
  const auto columns = static_cast<double>(size.columns);
  const double products = rows * columns * static_cast<double>(size.depth);
  // A product of two doubles then takes the time of 32 or 64 in single precision, and the bytes
  // that stand for it take that of 1 or 2 on tensor cores, and 4 without. Padding uses up some of
  // that.
  if (hardware.has_slow_doubles()) {
    const int64_t least = hardware.has_byte_tensor_cores() ? 64 : 128;
    return std::min({size.rows, size.columns, size.depth}) >= least &&
           products * (is_complex(size.type) ? 4 : 1) >= 0x1p26;
  }
  // For one complex product of two entries on an H100, in units of 1e-14 s.
  constexpr double plain = 11;
  const double bytes =
      4.9 * static_cast<double>(padded(size.rows) * padded(size.columns)) / rows / columns;
  const double results = 3200 / static_cast<double>(tiling.depth);
  const double operands =
      2700 / columns + 1100 / rows + 1600 / std::min(rows, static_cast<double>(tiling.rows));
  return is_complex(size.type) && hardware.is_hopper() &&
         bytes + results + operands + 1e10 / products < 0.9 * plain;
}

// One part of the depth. The rows of a and of b are the lines that meet.
class Part {
 public:
  Part(const Emulator& on, Matrix a, Matrix b, Workspace workspace)
      : on_(on),
        a_(a),
        b_(b),
        workspace_(workspace),
        a_scales_(reinterpret_cast<LineScale*>(workspace.data) + 1),
        b_scales_(a_scales_ + a.rows) {}

  void find_scales() const {
    kernels::scale_lines(on_.stream, a_, a_scales_);
    kernels::scale_lines(on_.stream, b_, b_scales_);
  }

  // Sets the word unless residues keep the accuracy.
  void examine(int32_t* too_small) const {
    in_tiles(
        {.too_small = too_small, .threshold = kernels::magnitude_threshold(a_.columns)}, 1,
        [&](Side, Matrix lines, const LineScale* scales, BytePlanes plane) {
          kernels::write_magnitudes(on_.stream, lines, scales, plane);
        },
        [](BytePlanes, int64_t, int64_t) {});
  }

  void multiply(const Product& product, std::complex<double> beta) const {
    const Matrix& c = product.c.first;
    in_tiles(
        {.planes_for_modulus = is_complex(c.type) ? 2 : 1}, kernels::count_planes(c.type),
        [&](Side side, Matrix lines, const LineScale* scales, BytePlanes planes) {
          const Transpose op = side == Side::left ? product.transpose_a : product.transpose_b;
          kernels::write_residues(on_.stream, lines, op == Transpose::conjugate, scales, planes);
        },
        [&](BytePlanes residues, int64_t top, int64_t left) {
          kernels::reconstruct(on_.stream, residues, a_scales_ + top, b_scales_ + left,
                               product.alpha, beta,
                               c.block(top, left, std::min(residues.length, c.rows - top),
                                       std::min(residues.lines, c.columns - left)),
                               on_.hardware.has_slow_doubles() || tuning.portable_products);
        });
  }

 private:
  void in_tiles(kernels::Reduction reduction, int64_t planes,
                FunctionRef<void(Side, Matrix, const LineScale*, BytePlanes)> convert,
                FunctionRef<void(BytePlanes, int64_t, int64_t)> finish) const {
    const Tiling tiling(on_.hardware, {a_.type, a_.rows, b_.rows, a_.columns}, planes,
                        workspace_.bytes);
    auto* const of_a = reinterpret_cast<int8_t*>(workspace_.data + tiling.scale_bytes);
    int8_t* const of_b = of_a + tiling.rows * tiling.line_bytes;
    int8_t* const of_c = of_b + tiling.columns * tiling.line_bytes;
    for (int64_t top = 0; top < a_.rows; top += tiling.rows) {
      const Matrix rows = a_.row_range(top, std::min(top + tiling.rows, a_.rows));
      const BytePlanes a{of_a, tiling.depth, padded(rows.rows), planes};
      convert(Side::left, rows, a_scales_ + top, a);
      for (int64_t left = 0; left < b_.rows; left += tiling.columns) {
        const Matrix columns = b_.row_range(left, std::min(left + tiling.columns, b_.rows));
        const BytePlanes b{of_b, tiling.depth, padded(columns.rows), planes};
        if (top == 0 || columns.rows < b_.rows) convert(Side::right, columns, b_scales_ + left, b);
        reduction.residues = {of_c, a.lines, b.lines, planes};
        multiply_planes(a, b, reduction);
        finish(reduction.residues, top, left);
      }
    }
  }

  void multiply_planes(BytePlanes a, BytePlanes b, const kernels::Reduction& reduction) const {
    if (on_.hardware.is_hopper())
      return kernels::multiply_planes(on_.stream, on_.multiprocessors, a, b, reduction);
    const bool on_tensor_cores = on_.hardware.has_byte_tensor_cores();
    Blas* const blas = on_tensor_cores ? on_.blas() : nullptr;
    if (blas == nullptr)
      return kernels::multiply_byte_planes(on_.stream, on_tensor_cores, a, b, reduction);
    auto* const sums = reinterpret_cast<int32_t*>(reduction.residues.plane(a.count).data);
    for (int plane = 0; plane < a.count; ++plane) {
      blas->multiply_bytes(a.plane(plane), b.plane(plane), sums);
      kernels::reduce_sums(on_.stream, sums, plane, reduction);
    }
  }

  const Emulator& on_;
  Matrix a_;
  Matrix b_;
  Workspace workspace_;
  LineScale* a_scales_;
  LineScale* b_scales_;
};

// Empty unless the product gains with this much room.
std::optional<Tiling> tiling_for(const Hardware& hardware, const ProductSize& size, int64_t room) {
  if (!is_double(size.type) || tuning.emulation < 0 || room == 0 ||
      std::min({size.rows, size.columns, size.depth}) == 0) {
    return std::nullopt;
  }
  const Tiling tiling(hardware, size, kernels::count_planes(size.type), room);
  return pays(hardware, size, tiling) ? std::optional(tiling) : std::nullopt;
}

}  // namespace

int64_t emulation_workspace(const Hardware& hardware, const ProductSize& size) {
  const std::optional<Tiling> tiling = tiling_for(hardware, size, most_emulation_workspace);
  return tiling ? tiling->bytes() : 0;
}

bool Emulator::multiply(const Product& product) const {
  const std::optional<Tiling> tiling =
      tiling_for(hardware, product.size(), product.workspace.bytes);
  if (!tiling || product.c.count != 1) return false;
  const Matrix a =
      product.transpose_a == Transpose::none ? product.a.first : product.a.first.transposed();
  const Matrix b =
      product.transpose_b == Transpose::none ? product.b.first.transposed() : product.b.first;
  const int64_t parts = divide_up(a.columns, tiling->depth);
  const auto part = [&](int64_t index) {
    const int64_t end = std::min((index + 1) * tiling->depth, a.columns);
    return Part(*this, a.column_range(index * tiling->depth, end),
                b.column_range(index * tiling->depth, end), product.workspace);
  };

  const Matrix verdict = Matrix::column_major(product.workspace.data, Type::int32, 1, 1);
  call("cuMemsetD8Async", api().cuMemsetD8Async, address_of(verdict.data), uint8_t{0},
       sizeof(int32_t), stream.handle);
  for (int64_t index = parts - 1; index >= 0; --index) {
    part(index).find_scales();
    part(index).examine(verdict.as<int32_t>());
  }
  int32_t too_small = 0;
  transfer_columns(stream.handle, verdict, Matrix::column_major(&too_small, Type::int32, 1, 1));
  check_after(api().cuStreamSynchronize(stream.handle), "the GPU's work");
  if (too_small != 0) return false;

  for (int64_t index = 0; index < parts; ++index) {
    if (index > 0) part(index).find_scales();
    part(index).multiply(product, index == 0 ? product.beta : 1.0);
  }
  return true;
}

}  // namespace towline::cuda
