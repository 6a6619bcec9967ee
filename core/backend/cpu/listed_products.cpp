// Lists of products, in strips that the threads share. BLAS does each, on converted copies if need
// be.
#include <bit>

#include "core/backend/cpu/queue.hpp"
#include "core/base/scalar.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

// Without a subnormal float, which would take some processors a hundred cycles.
float from_half(uint16_t half) {
  constexpr uint32_t bias = (127 - 15) << 23;
  const uint32_t size = half & 0x7FFFU;
  const float normal = std::bit_cast<float>((size << 13) + bias);
  const float value = size < 0x400 ? static_cast<float>(size) * 0x1p-24F : normal;
  return ((half & 0x8000U) != 0 ? -value : value) * AnyMatrix::half_unit;
}

uint16_t to_half(float value) {
  constexpr uint32_t bias = (127 - 15) << 23;
  const float size = std::fmin(std::abs(value), AnyMatrix::largest_half) / AnyMatrix::half_unit;
  const uint32_t bits = size < 0x1p-14F ? static_cast<uint32_t>(std::lrint(size * 0x1p24F))
                                        : (std::bit_cast<uint32_t>(size) - bias + 0x1000) >> 13;
  return static_cast<uint16_t>(bits | (value < 0 ? 0x8000U : 0));
}

template <class To, class From>
To part_as(From part) {
  if constexpr (std::is_same_v<To, From>) {
    return part;
  } else if constexpr (std::is_same_v<From, uint16_t>) {
    return from_half(part);
  } else if constexpr (std::is_same_v<To, uint16_t>) {
    return to_half(static_cast<float>(part));
  } else {
    return static_cast<To>(part);
  }
}

template <class Body>
void with_part(const AnyMatrix& a, const Body& body) {
  if (a.halved) return body(uint16_t{});
  is_double(a.view.type) ? body(0.0) : body(0.0F);
}

// One of the two is not halved.
void convert(AnyMatrix source, AnyMatrix destination) {
  if (!destination.view.runs_down_columns()) {
    source = source.transposed();
    destination = destination.transposed();
  }
  const int64_t parts = is_complex(source.view.type) ? 2 : 1;
  const bool plain = !source.conjugated && source.view.row_stride == source.element_bytes() &&
                     destination.view.row_stride == destination.element_bytes();
  with_part(source, [&]<class From>(From) {
    with_part(destination, [&]<class To>(To) {
      for (int64_t j = 0; j < source.columns(); ++j) {
        const From* const column = source.view.as<From>(0, j);
        if (plain) {
          std::transform(column, column + source.rows() * parts, destination.view.as<To>(0, j),
                         [](From part) { return part_as<To>(part); });
          continue;
        }
        for (int64_t i = 0; i < source.rows(); ++i) {
          for (int64_t part = 0; part < parts; ++part) {
            const auto value = part_as<double>(source.view.as<From>(i, j)[part]);
            destination.view.as<To>(i, j)[part] =
                part_as<To>(part == 1 && source.conjugated ? -value : value);
          }
        }
      }
    });
  });
}

// Not initialised.
class Copy {
 public:
  Matrix room(Type type, int64_t rows, int64_t columns) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would clear it
    numbers_ = std::make_unique_for_overwrite<double[]>(rows * columns * size_of(type) / 8 + 1);
    return Matrix::column_major(numbers_.get(), type, rows, columns);
  }

 private:
  std::unique_ptr<double[]> numbers_;  // NOLINT(modernize-avoid-c-arrays)
};

bool suits_blas(const AnyMatrix& a, Type type) {
  return !a.halved && a.view.type == type && a.view.is_column_major();
}

std::pair<Stack, Transpose> for_blas(const AnyMatrix& a, Type type, Copy& copy) {
  if (!a.conjugated && suits_blas(a, type)) return {alone(a.view), Transpose::none};
  const AnyMatrix turned = a.transposed();
  if (suits_blas(turned, type)) {
    return {alone(turned.view), a.conjugated ? Transpose::conjugate : Transpose::plain};
  }
  const bool upright = a.view.runs_down_columns();
  const AnyMatrix& source = upright ? a : turned;
  const Matrix converted = copy.room(type, source.rows(), source.columns());
  convert(source, converted);
  return {alone(converted), upright ? Transpose::none : Transpose::plain};
}

void multiply_one(const ListedProduct& product, Type type) {
  const bool adds = !product.addend.view.empty();
  if (product.depth() == 0 && adds) return convert(product.addend, product.c);
  std::array<Copy, 3> copies;
  const bool in_place = suits_blas(product.c, type);
  const Matrix c =
      in_place ? product.c.view : copies[0].room(type, product.c.rows(), product.c.columns());
  if (adds && product.addend.view.data != c.data) convert(product.addend, c);
  if (product.depth() > 0) {
    const auto [a, on_a] = for_blas(product.a, type, copies[1]);
    const auto [b, on_b] = for_blas(product.b, type, copies[2]);
    blas::multiply({a, b, alone(c), on_a, on_b, product.alpha, adds ? 1.0 : 0.0});
  } else {
    for (int64_t j = 0; j < c.columns; ++j) {
      std::fill_n(c.at(0, j), c.rows * size_of(type), std::byte{});
    }
  }
  if (!in_place) convert(c, product.c);
}

}  // namespace

void CpuQueue::multiply_list(std::span<const ListedProduct> products, Type arithmetic) {
  constexpr int64_t height = 256;
  constexpr int64_t worth_threads = 1 << 18;  // multiplications
  std::vector<std::pair<const ListedProduct*, int64_t>> strips;
  int64_t work = 0;
  for (const ListedProduct& product : products) {
    if (product.c.view.empty()) continue;
    for (int64_t top = 0; top < product.c.rows(); top += height) strips.emplace_back(&product, top);
    work += product.c.rows() * (product.c.columns() + 4) * (product.depth() + 4);
  }
  if (share_.heartbeat) share_.heartbeat(0);
  const int threads = work < worth_threads ? 1 : share_.threads;
  platform::parallel_for(threads, std::ssize(strips), [&](int64_t index) {
    const int64_t top = strips[index].second;
    ListedProduct strip = *strips[index].first;
    const int64_t bottom = std::min(top + height, strip.c.rows());
    for (AnyMatrix* const each : {&strip.a, &strip.c, &strip.addend}) {
      if (!each->view.empty()) *each = each->row_range(top, bottom);
    }
    multiply_one(strip, arithmetic);
  });
}

}  // namespace towline::cpu
