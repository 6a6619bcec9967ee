#include <cuda_fp16.h>

#include <vector>

#include "kernels/launch.cuh"
#include "kernels/listed_products.hpp"

namespace towline::kernels {
namespace {

enum Format : uint8_t { halves, singles, doubles, conjugated = 4 };

// Strides are in elements. The right factor is given transposed, so both have the depth across.
struct Operand {
  std::byte* data;
  int down;
  int across;
};

struct Item {
  Operand a;
  Operand b;
  Operand addend;
  Operand c;
  int rows;
  int columns;
  int depth;
  int first_block;
  float alpha;
  uint8_t formats[4];
};

struct List {
  static constexpr int most_near = 44;  // a kernel's parameters take 4 KiB at most

  const Item* far;
  int count;
  Item near[most_near];
};

// A block makes Rows x Columns of the result, and a thread Each x 4 of that. Threads beyond those
// that cover it share the depth.
template <int Rows, int Columns, int Each, int Depth, int Threads>
struct Shape {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int each = Each;
  static constexpr int depth = Depth;
  static constexpr int threads = Threads;
  static constexpr int down = Rows / Each;
  static constexpr int across = Columns / 4;
  static constexpr int groups = Threads / (down * across);
};
template <class T>
using Tall =
    std::conditional_t<sizeof(T) == 16, Shape<64, 32, 4, 16, 128>, Shape<128, 32, 8, 16, 128>>;
template <class T>
using Deep = Shape<16, 16, 4, sizeof(T) == 16 ? 32 : 128, 256>;

template <class T, class Part>
using Stored = std::conditional_t<RealNumber<T>, Part, Complex<Part>>;

template <class To, class From>
__device__ To part_as(From part) {
  if constexpr (std::is_same_v<From, __half>) {
    return __half2float(part) * AnyMatrix::half_unit;
  } else if constexpr (std::is_same_v<To, __half>) {
    const float size = fminf(fabsf(part), AnyMatrix::largest_half);
    return __float2half_rn(copysignf(size, part) * (1 / AnyMatrix::half_unit));
  } else {
    return static_cast<To>(part);
  }
}

template <class To, class From>
__device__ To number_as(From value) {
  return part_as<To>(value);
}
template <class To, class Part>
__device__ To number_as(Complex<Part> value) {
  return {part_as<decltype(To::re)>(value.re), part_as<decltype(To::re)>(value.im)};
}

// Calls `body` with the operand's elements, which are no wider than T.
template <class T, class Body>
__device__ void with_elements(std::byte* data, int format, const Body& body) {
  format &= ~conjugated;
  if (format == halves) return body(reinterpret_cast<Stored<T, __half>*>(data));
  if (sizeof(Real<T>) == 4 || format == singles)
    return body(reinterpret_cast<Stored<T, float>*>(data));
  body(reinterpret_cast<T*>(data));
}

// Keeps the compiler from working out what follows from a value ahead of a loop, and holding it all
// in registers.
__device__ int afresh(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Takes Lines x S::depth of an operand to shared memory, with neighbouring threads along memory.
template <class T, class S, int Lines>
class Loader {
 public:
  __device__ Loader(const Operand& operand, int format, int first, int lines)
      : operand_(operand), format_(format), first_(first), lines_(lines - first) {}

  __device__ void read(int done, int depth) {
    const Place at = place();
    const int valid =
        at.by_lines ? (at.line < lines_ ? (depth - done - at.k + k_step - 1) / k_step : 0)
                    : (done + at.k < depth ? (lines_ - at.line + line_step - 1) / line_step : 0);
    const int64_t step = at.by_lines ? int64_t{k_step} * at.across : int64_t{line_step} * at.down;
    with_elements<T>(operand_.data, format_, [&]<class E>(E* elements) {
      E raw[count];
      const E* next =
          elements + int64_t{first_ + at.line} * at.down + int64_t{done + at.k} * at.across;
#pragma unroll
      for (int i = 0; i < count; ++i, next += step) raw[i] = i < valid ? *next : E{};
#pragma unroll
      for (int i = 0; i < count; ++i) values_[i] = number_as<T>(raw[i]);
    });
  }

  __device__ void write(T* tile) const {
    const Place at = place();
    T* const first = tile + at.k * (Lines + 1) + at.line;
    const int step = at.by_lines ? k_step * (Lines + 1) : line_step;
#pragma unroll
    for (int i = 0; i < count; ++i)
      first[i * step] = conjugate_if(format_ & conjugated, values_[i]);
  }

 private:
  static constexpr int count = Lines * S::depth / S::threads;
  // Between a thread's elements, in one direction or the other.
  static constexpr int k_step = S::threads / Lines;
  static constexpr int line_step = S::threads / S::depth;

  // Of a thread's first.
  struct Place {
    int down, across;
    bool by_lines;
    int line, k;
  };
  __device__ Place place() const {
    const int down = afresh(operand_.down);
    const int across = afresh(operand_.across);
    const bool by_lines = abs(down) <= abs(across);
    const int thread = afresh(threadIdx.x) & (S::threads - 1);
    return {down, across, by_lines, by_lines ? thread % Lines : thread / S::depth,
            by_lines ? thread / Lines : thread % S::depth};
  }

  Operand operand_;
  int format_;
  int first_;
  int lines_;
  T values_[count];
};

// The last item that starts at or before this block. Each turn narrows the search 32 times.
__device__ const Item& item_of_block(const List& list) {
  const Item* const items = list.far != nullptr ? list.far : list.near;
  int first = 0;
  for (int stride = list.count > 32 ? 32 : 1; stride > 0; stride /= 32) {
    const int place = first + threadIdx.x % 32 * stride;
    const bool begun =
        place < list.count && items[place].first_block <= static_cast<int>(blockIdx.x);
    first += (__popc(__ballot_sync(all_lanes, begun)) - 1) * stride;
  }
  return items[first];
}

// Thread-private sums, for rows `down` apart and columns `across` apart, to the result.
template <int Down, int Across, class T, int Height, int Width>
__device__ void deliver(const Item& item, int row, int column, T (&sums)[Height][Width]) {
  const int rows = item.rows;
  const int columns = item.columns;
  const auto each_sum = [&](const Operand operand, int format, const auto& body) {
    with_elements<T>(operand.data, format, [&](auto* elements) {
#pragma unroll
      for (int j = 0; j < Width; ++j) {
#pragma unroll
        for (int i = 0; i < Height; ++i) {
          if (row + i * Down >= rows || column + j * Across >= columns) continue;
          body(sums[i][j], elements[int64_t{row + i * Down} * operand.down +
                                    int64_t{column + j * Across} * operand.across]);
        }
      }
    });
  };
  // They were subtracted.
  const Real<T> factor = -item.alpha;
  for (auto& line : sums) {
    for (T& sum : line) sum = sum * factor;
  }
  if (item.addend.data != nullptr) {
    const bool turned = item.formats[2] & conjugated;
    each_sum(item.addend, item.formats[2],
             [&](T& sum, auto given) { sum = sum + conjugate_if(turned, number_as<T>(given)); });
  }
  each_sum(item.c, item.formats[3], []<class E>(T& sum, E& place) { place = number_as<E>(sum); });
}

template <class T, class S>
__global__ void __launch_bounds__(S::threads, S::groups > 1 ? 2 : 3)
    multiply_items(const __grid_constant__ List list) {
  // Groups also add up their sums here.
  __shared__ T tiles[std::max(S::depth * (S::rows + S::columns + 2), S::groups / 2 * S::threads)];
  T* const left_tile = tiles;
  T* const right_tile = tiles + S::depth * (S::rows + 1);
  await_earlier_kernels();
  const Item& item = item_of_block(list);
  const int blocks_across = (item.columns + S::columns - 1) / S::columns;
  const int top = (blockIdx.x - item.first_block) / blocks_across * S::rows;
  const int left = (blockIdx.x - item.first_block) % blocks_across * S::columns;
  const int row = threadIdx.x % S::down;
  const int column = threadIdx.x / S::down % S::across;
  const int group = threadIdx.x / (S::down * S::across);
  const bool narrow = item.columns - left <= S::columns / 2;

  Loader<T, S, S::rows> a(item.a, item.formats[0], top, item.rows);
  Loader<T, S, S::columns> b(item.b, item.formats[1], left, item.columns);
  T sums[S::each][4] = {};
  const auto accumulate = [&]<int Width>(std::integral_constant<int, Width>) {
#pragma unroll 4
    for (int turn = 0; turn < S::depth / S::groups; ++turn) {
      const int k = turn * S::groups + group;
      T right[Width];
#pragma unroll
      for (int j = 0; j < Width; ++j)
        right[j] = right_tile[k * (S::columns + 1) + column + j * S::across];
#pragma unroll
      for (int i = 0; i < S::each; ++i) {
        const T value = left_tile[k * (S::rows + 1) + row + i * S::down];
#pragma unroll
        for (int j = 0; j < Width; ++j) sums[i][j] = minus_product(sums[i][j], value, right[j]);
      }
    }
  };
  // Each step's loads are under way during the products of the one before.
  const int depth = item.depth;
  const auto read = [&](int done) {
    if (done >= depth) return;
    a.read(done, depth);
    b.read(done, depth);
  };
  read(0);
  for (int done = 0; done < depth; done += S::depth) {
    a.write(left_tile);
    b.write(right_tile);
    __syncthreads();
    read(done + S::depth);
    narrow ? accumulate(std::integral_constant<int, 2>{})
           : accumulate(std::integral_constant<int, 4>{});
    __syncthreads();
  }

  if constexpr (S::groups == 1) {
    deliver<S::down, S::across>(item, top + row, left + column, sums);
  } else {
    // A warp holds two groups, and each thread ends with one element.
    static_assert(S::down * S::across == 16 && S::rows * S::columns == S::threads);
#pragma unroll
    for (int j = 0; j < 4; ++j) {
#pragma unroll
      for (int i = 0; i < S::each; ++i) {
        const T both = sums[i][j] + from_lane(sums[i][j], threadIdx.x % 32 ^ 16);
        const int place = (column + j * S::across) * S::rows + row + i * S::down;
        if (group % 2 == 0) tiles[group / 2 * S::threads + place] = both;
      }
    }
    __syncthreads();
    T total[1][1] = {};
    for (int warp = 0; warp < S::threads / 32; ++warp) {
      total[0][0] = total[0][0] + tiles[warp * S::threads + threadIdx.x];
    }
    deliver<1, 1>(item, top + threadIdx.x % S::rows, left + threadIdx.x / S::rows, total);
  }
}

Operand operand_of(const AnyMatrix& a) {
  if (a.view.empty()) return {};
  const int shift = std::countr_zero(static_cast<uint64_t>(a.element_bytes()));
  return {a.view.data, to_int(a.view.row_stride >> shift), to_int(a.view.column_stride >> shift)};
}

uint8_t format_of(const AnyMatrix& a) {
  const int format = a.halved ? halves : is_double(a.view.type) ? doubles : singles;
  return format | (a.conjugated ? conjugated : 0);
}

template <class S>
int64_t blocks_of(const Item& item) {
  return divide_up(item.rows, S::rows) * divide_up(item.columns, S::columns);
}

// In multiplications of one multiprocessor. Starting and ending a block count as two steps.
template <class S>
int64_t duration(std::span<const Item> items) {
  constexpr int64_t multiprocessors = 128;
  int64_t total = 0;
  int64_t longest = 0;
  for (const Item& item : items) {
    const int64_t steps = divide_up(item.depth, S::depth) + 2;
    total += blocks_of<S>(item) * steps;
    longest = std::max(longest, steps);
  }
  const int64_t step = S::rows * S::columns * S::depth * (S::groups > 1 ? 2 : 1);
  return std::max(total / multiprocessors, 3 * longest / 2) * step;
}

template <class T, class S>
void launch_items(const Stream& stream, std::span<Item> items,
                  FunctionRef<const void*(const void*, int64_t)> send) {
  int64_t blocks = 0;
  for (Item& item : items) {
    item.first_block = to_int(blocks);
    blocks += blocks_of<S>(item);
  }
  List list{nullptr, to_int(std::ssize(items)), {}};
  if (list.count <= List::most_near) {
    std::ranges::copy(items, list.near);
  } else {
    list.far =
        static_cast<const Item*>(send(items.data(), static_cast<int64_t>(items.size_bytes())));
  }
  launch(stream, multiply_items<T, S>, {blocks_for(blocks, 1), S::threads}, list);
}

}  // namespace

void multiply_list(const Stream& stream, std::span<const ListedProduct> products, Type arithmetic,
                   FunctionRef<const void*(const void*, int64_t)> send) {
  constexpr int64_t most = most_list_bytes / sizeof(Item);
  static_assert(most <= 32 * 32);
  std::vector<Item> items;
  items.reserve(products.size());
  for (const ListedProduct& each : products) {
    if (each.c.view.empty()) continue;
    items.push_back(
        {operand_of(each.a),
         operand_of(each.b.transposed()),
         operand_of(each.addend),
         operand_of(each.c),
         rows_of(each.c.view),
         columns_of(each.c.view),
         to_int(each.depth()),
         0,
         each.alpha,
         {format_of(each.a), format_of(each.b), format_of(each.addend), format_of(each.c)}});
  }
  const int64_t count = std::ssize(items);
  if (count == 0) return;
  const int64_t length = divide_up(count, divide_up(count, most));
  dispatch<Complex>(arithmetic, [&]<class T>(T) {
    for (int64_t first = 0; first < count; first += length) {
      const std::span part = std::span(items).subspan(first, std::min(length, count - first));
      if (duration<Tall<T>>(part) <= duration<Deep<T>>(part)) {
        launch_items<T, Tall<T>>(stream, part, send);
      } else {
        launch_items<T, Deep<T>>(stream, part, send);
      }
    }
  });
}

}  // namespace towline::kernels
