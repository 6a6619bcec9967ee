// The general product. A block sums one tile of c in registers. While it works on one slice of a
// and b in shared memory, the next is on its way from global memory.
#include "kernels/hopper/tiles.cuh"
#include "kernels/product_sums.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = product_threads;

// A thread's share of each slice of one operand. Neighbouring lanes read neighbouring elements,
// whichever way the operand lies.
template <class T, int Lines, int Depth>
class Feed {
 public:
  __device__ Feed(const StackedLines<T>& from, int64_t member, int first, int depth) : from_(from) {
    const int lines = static_cast<int>(from.first.rows) - first;
    const int tail = depth % Depth;
    const bool across = from.first.runs_down_columns();
    const int line = across ? threadIdx.x % Lines : threadIdx.x / Depth;
    const int k = across ? threadIdx.x / Lines : threadIdx.x % Depth;
    if (across) {
      constexpr int step = threads / Lines;
      whole_ = line < lines ? count : 0;
      last_ = min(whole_, (tail - k + step - 1) / step);
      step_ = step * from.first.column_stride;
      place_step_ = step * Slice<T, Lines, Depth>::pitch;
    } else {
      constexpr int step = threads / Depth;
      whole_ = (min(lines, Lines) - line + step - 1) / step;
      last_ = k < tail ? whole_ : 0;
      step_ = step * from.first.row_stride;
      place_step_ = step;
    }
    next_ = from.at(member, int64_t{first} + line, k);
    place_ = k * Slice<T, Lines, Depth>::pitch + line;
  }

  // `left` is the depth that has not been fetched.
  __device__ void fetch(int left) {
    const int present = left >= Depth ? whole_ : last_;
    const std::byte* address = next_;
#pragma unroll
    for (int i = 0; i < count; ++i, address += step_) {
      values_[i] = i < present ? *reinterpret_cast<const T*>(address) : T{};
    }
    next_ += Depth * from_.first.column_stride;
  }

  __device__ void deliver(Slice<T, Lines, Depth>& slice) const {
#pragma unroll
    for (int i = 0; i < count; ++i) slice.all[place_ + i * place_step_] = from_.applied(values_[i]);
  }

 private:
  static constexpr int count = Lines * Depth / threads;

  const StackedLines<T>& from_;
  const std::byte* next_;
  int64_t step_;
  int place_;
  int place_step_;
  int whole_;  // how many of its elements a whole slice has
  int last_;   // and a last one that is thinner
  T values_[count];
};

template <class T>
struct TileTask {
  StackedLines<T> a;
  StackedLines<T> b;  // its columns
  StackedLines<T> c;
  ProductTerms<T> terms;
  Tiles tiles;
  int depth;
  int part;  // if it is not zero, each member takes so much of the depth
};

template <class T, class Sums>
__device__ void store(const TileTask<T>& task, int64_t member, Corner corner, const Sums& sums) {
  constexpr int at_once = Sums::down * words_in<T> <= 16 ? 2 : 1;
  const int rows = static_cast<int>(task.c.first.rows) - corner.top - sums.top();
  const int columns = static_cast<int>(task.c.first.columns) - corner.left - sums.left();
  std::byte* const first =
      task.c.at(member, int64_t{corner.top} + sums.top(), int64_t{corner.left} + sums.left());
#pragma unroll
  for (int start = 0; start < Sums::across; start += at_once) {
    T old[at_once][Sums::down]{};
    const auto visit = [&](const auto& body) {
#pragma unroll
      for (int j = 0; j < at_once; ++j) {
        const int column = Sums::column(start + j);
        T* const entries = reinterpret_cast<T*>(first + column * task.c.first.column_stride);
#pragma unroll
        for (int i = 0; i < Sums::down; ++i) {
          if (column < columns && Sums::row(i) < rows)
            body(entries[Sums::row(i)], old[j][i], sums(i, start + j));
        }
      }
    };
    if (task.terms.reads) visit([](const T& entry, T& kept, T) { kept = entry; });
    visit([&](T& entry, T kept, T sum) { entry = task.terms.combined(sum, kept); });
  }
}

template <class T, int Rows, int Columns, int Depth, bool OnTensorCores>
__global__ __launch_bounds__(threads,
                             2) void tile_product(const __grid_constant__ TileTask<T> task) {
  __shared__ Slice<T, Rows, Depth> of_a[2];
  __shared__ Slice<T, Columns, Depth> of_b[2];
  const int member = blockIdx.x / task.tiles.count();
  const Corner corner = task.tiles.corner(blockIdx.x % task.tiles.count());
  int left = task.part == 0 ? task.depth : min(task.part, task.depth - member * task.part);
  Feed<T, Rows, Depth> a(task.a, member, corner.top, left);
  Feed<T, Columns, Depth> b(task.b, member, corner.left, left);
  TileSums<T, Rows, Columns, OnTensorCores> sums;
  await_earlier_kernels();
  a.fetch(left);
  b.fetch(left);
#pragma unroll 1
  for (int turn = 0; left > 0; turn ^= 1) {
    a.deliver(of_a[turn]);
    b.deliver(of_b[turn]);
    __syncthreads();
    left -= Depth;
    if (left > 0) {
      a.fetch(left);
      b.fetch(left);
    }
    sums.add(of_a[turn], of_b[turn]);
  }
  store(task, member, corner, sums);
}

template <class T>
__global__ void add_parts(const T* parts, int count, ProductTerms<T> terms, Columns<T> c) {
  await_earlier_kernels();
  const int size = c.rows * c.columns;
  const int index = blockIdx.x * threads + threadIdx.x;
  if (index >= size) return;
  T sum{};
#pragma unroll 8
  for (int part = 0; part < count; ++part) sum = sum + parts[part * size + index];
  T& entry = c(index % c.rows, index / c.rows);
  entry = terms.combined(sum, terms.reads ? entry : T{});
}

template <class T, bool OnTensorCores>
void launch_tiles(const Stream& stream, const StridedProduct& product, int multiprocessors,
                  int part) {
  const Matrix& c = product.c.first;
  const auto start = [&]<int Rows, int Columns, int Depth>() {
    const Tiles tiles(c, Rows, Columns, 1024 / Rows);
    launch(stream, tile_product<T, Rows, Columns, Depth, OnTensorCores>,
           {blocks_for(tiles.count() * product.c.count, 1), threads},
           {StackedLines<T>(product.a, product.conjugate_a),
            StackedLines<T>(product.b.transposed(), product.conjugate_b),
            StackedLines<T>(product.c), ProductTerms<T>(product.alpha, product.beta), tiles,
            to_int(product.a.first.columns), part});
  };
  // Larger tiles must still fill the GPU, and not lie too far over c's edges.
  const auto suits = [&](int64_t rows, int64_t columns, int64_t least_each) {
    constexpr int64_t least = smallest_product_tile;
    const int64_t covered = round_up(c.rows, rows) * round_up(c.columns, columns);
    return covered / (rows * columns) * product.c.count >= least_each * multiprocessors &&
           3 * covered <= 4 * round_up(c.rows, least) * round_up(c.columns, least);
  };
  constexpr int words = words_in<T>;
  constexpr int rows = words == 4 ? 64 : 128;
  constexpr int columns = words == 1 ? 128 : 64;
  if (suits(rows, columns, 4) && product.a.first.columns > 64)
    return start.template operator()<rows, columns, 8>();
  if constexpr (words < 4 && (OnTensorCores || sizeof(Real<T>) == 4)) {
    if (suits(64, 64, 2)) return start.template operator()<64, 64, 16>();
  }
  start.template operator()<smallest_product_tile, smallest_product_tile, 16>();
}

}  // namespace

void multiply_in_tiles(const Stream& stream, const StridedProduct& product, ProductPlan plan) {
  const Matrix& c = product.c.first;
  const int64_t depth = product.a.first.columns;
  const int64_t part = plan.parts > 1 ? round_up(divide_up(depth, plan.parts), 16) : 0;
  StridedProduct tiled = product;
  if (part > 0) {
    tiled.a.stride = part * product.a.first.column_stride;
    tiled.b.stride = part * product.b.first.row_stride;
    tiled.c = {Matrix::column_major(plan.partial_sums, c.type, c.rows, c.columns),
               divide_up(depth, part), c.bytes()};
    tiled.alpha = 1;
    tiled.beta = 0;
  }
  dispatch<Complex>(c.type, [&]<class T>(T) {
    constexpr bool is_double = sizeof(Real<T>) == 8;
    const auto start = plan.on_tensor_cores ? launch_tiles<T, is_double> : launch_tiles<T, false>;
    start(stream, tiled, plan.multiprocessors, to_int(part));
    if (part == 0) return;
    launch(stream, add_parts<T>, {blocks_for(c.rows * c.columns, threads), threads},
           tiled.c.first.as<T>(), to_int(tiled.c.count),
           ProductTerms<T>(product.alpha, product.beta), Columns<T>(c));
  });
}

}  // namespace towline::kernels
