// The tensor cores work on the transpose of x, in blocks of 8 rows. Lane 4 g + t has rows 2 t and
// 2 t + 1 of one complex column or two real ones. Those are its sums as a block is found, and with
// the even depths taken before the odd, its share of the left operand afterwards. So each lane
// reads from shared memory only what it wrote there.
#include "kernels/fetch.cuh"
#include "kernels/hopper/double_tensor.cuh"
#include "kernels/hopper/tensor_sides.hpp"
#include "kernels/small_sides.cuh"

namespace towline::kernels {
namespace {

constexpr int block_rows = 8;
constexpr int sharing_lanes = 4;
constexpr int blocks_in_flight = 4;

template <class T>
class TensorSides {
 public:
  static constexpr int width = 16 / sizeof(T);
  static constexpr int blocks_at_once = 2;

  struct alignas(16) Row {
    T of[width];
  };
  using Block = Row[2][32];

  __device__ TensorSides(const SmallTask& task, int /*lanes*/, int left)
      : task_(task), n_(task.rows()), blocks_((n_ + block_rows - 1) / block_rows), left_(left) {
    extern __shared__ __align__(16) std::byte memory[];
    x_ = reinterpret_cast<Block*>(memory) + threadIdx.x / 32 * blocks_;
  }

  __device__ void load(const int* order) {
    each_entry(task_.in[1], order, [](T& own, const T* entry) {
      entry != nullptr ? fetch_cached(own, *entry) : void(own = T{});
    });
    __pipeline_commit();
    __pipeline_wait_prior(0);
  }
  __device__ void store(const int* order) {
    each_entry(task_.out[0], order, [](const T& own, T* entry) {
      if (entry != nullptr) *entry = own;
    });
  }

  __device__ int zero_columns() const {
    double sizes[width]{};
    for (int i = 0; i < 2 * blocks_; ++i) {
      const Row row = own(i / 2, i % 2);
      for (int c = 0; c < width; ++c) sizes[c] += magnitude(row.of[c]);
    }
    int zeros = 0;
    for (int c = 0; c < width; ++c) zeros |= zero_bit(sizes[c], sharing_lanes, c);
    return zeros;
  }

  // Rows beyond the matrix are kept at zero, so it does not matter what multiplies them.
  template <bool Lower>
  __device__ void solve(const Entries<T>& t) {
    if (t.conjugated) conjugate();
#pragma unroll 1
    for (int step = 0; step < blocks_; ++step) {
      const int r = Lower ? step : blocks_ - 1 - step;
      if (step + 1 < blocks_) prefetch<Lower>(t, Lower ? r + 1 : r - 1);
      double sums[4]{};
      const std::byte* const line = row_start(t, operand_row(r));
      const int end = Lower ? r : blocks_;
#pragma unroll 1
      for (int first = Lower ? 0 : r + 1; first < end; first += blocks_in_flight) {
        T factors[2 * blocks_in_flight];
#pragma unroll
        for (int i = 0; i < 2 * blocks_in_flight; ++i)
          factors[i] = read(place(t, line, row_of(min(first + i / 2, end - 1), i % 2)));
        __syncwarp();  // or the compiler puts each load off until it is needed
#pragma unroll
        for (int i = 0; i < 2 * blocks_in_flight; ++i) {
          if (first + i / 2 < end) add(sums, own(first + i / 2, i % 2), factors[i]);
        }
      }
      Row rows[2];
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        const auto given = __builtin_bit_cast(double2, own(r, e));
        rows[e] = __builtin_bit_cast(Row, double2{given.x - sums[e], given.y - sums[2 + e]});
      }
      solve_block<Lower>(t, r, rows);
    }
    if (t.conjugated) conjugate();
  }

 private:
  static __device__ int lane() { return threadIdx.x % 32; }
  static __device__ int row_of(int block, int e) {
    return block_rows * block + 2 * (lane() % sharing_lanes) + e;
  }
  __device__ Row& own(int block, int e) const { return x_[block][e][lane()]; }

  static __device__ int operand_row(int block) {
    return block_rows * block + lane() / sharing_lanes;
  }

  __device__ void conjugate() {
#pragma unroll 1
    for (int i = 0; i < 2 * blocks_; ++i)
      own(i / 2, i % 2).of[0] = conjugate_if(true, own(i / 2, i % 2).of[0]);
  }

  // Loads wait for each other if they have conditions. So one beyond the matrix takes its edge.
  __device__ const std::byte* row_start(const Entries<T>& t, int row) const {
    return t.data + static_cast<uint32_t>(min(row, n_ - 1)) * t.down;
  }
  __device__ const std::byte* place(const Entries<T>& t, const std::byte* line, int column) const {
    return line + static_cast<uint32_t>(min(column, n_ - 1)) * t.across;
  }
  static __device__ T read(const std::byte* entry) {
    using Plain = std::conditional_t<RealNumber<T>, double, double2>;
    return __builtin_bit_cast(T, __ldca(reinterpret_cast<const Plain*>(entry)));
  }

  // The warps share out the blocks.
  template <bool Lower>
  __device__ void prefetch(const Entries<T>& t, int r) const {
#pragma unroll 1
    for (int j = (Lower ? 0 : r) + threadIdx.x / 32; j < (Lower ? r + 1 : blocks_);
         j += blockDim.x / 32) {
#pragma unroll
      for (int e = 0; e < 2; ++e)
        asm volatile(
            "prefetch.global.L2 [%0];" ::"l"(place(t, row_start(t, operand_row(r)), row_of(j, e))));
    }
  }

  template <class Body>
  __device__ void each_entry(const Stack& operand, const int* order, const Body& body) {
#pragma unroll 4
    for (int i = 0; i < 2 * blocks_; ++i) {
      const int row = row_of(i / 2, i % 2);
      const int from = row < n_ && order != nullptr ? order[row] : row;
#pragma unroll
      for (int c = 0; c < width; ++c)
        body(own(i / 2, i % 2).of[c], entry_of<T>(operand, from, left_ + c));
    }
  }

  static __device__ void add(double (&sums)[4], Row known, T factor) {
    const auto [first, second] = __builtin_bit_cast(double2, known);
    add_product(sums, {first, second}, real_part(factor));
    if constexpr (!RealNumber<T>) add_product(sums, {negated(second), first}, factor.im);
  }

  // A row keeps what it had when its turn came, and is divided at the end.
  template <bool Lower>
  __device__ void solve_block(const Entries<T>& t, int r, Row (&rows)[2]) {
    T inverses[2]{};
#pragma unroll
    for (int e = 0; e < 2; ++e) {
      if (t.inverses != nullptr && row_of(r, e) < n_) inverses[e] = t.inverses[row_of(r, e)];
    }
    const auto divided = [&](int e, int c) {
      return t.inverses != nullptr ? rows[e].of[c] * inverses[e] : rows[e].of[c];
    };
    T factors[block_rows - 1][2];
#pragma unroll
    for (int i = 0; i < 2 * (block_rows - 1); ++i) {
      const int k = Lower ? i / 2 : block_rows - 1 - i / 2;
      factors[i / 2][i % 2] = read(place(t, row_start(t, row_of(r, i % 2)), block_rows * r + k));
    }
#pragma unroll
    for (int step = 0; step + 1 < block_rows; ++step) {
      const int k = Lower ? step : block_rows - 1 - step;
      const int column = block_rows * r + k;
      T unknowns[width];
#pragma unroll
      for (int c = 0; c < width; ++c)
        unknowns[c] = from_lane(divided(k % 2, c), lane() / sharing_lanes * sharing_lanes + k / 2);
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        const int row = row_of(r, e);
        if (Lower ? row <= column : row >= column || column >= n_) continue;
#pragma unroll
        for (int c = 0; c < width; ++c)
          rows[e].of[c] = minus_product(rows[e].of[c], factors[step][e], unknowns[c]);
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * width; ++i)
      own(r, i % 2).of[i / 2] = row_of(r, i % 2) < n_ ? divided(i % 2, i / 2) : T{};
  }

  const SmallTask& task_;
  int n_;
  int blocks_;
  int left_;
  Block* x_;  // the warp's
};

template <class T>
void launch_sides(const Stream& stream, const SmallTask& task, int most_bytes) {
  using Sides = TensorSides<T>;
  constexpr int64_t for_the_factors = 8 << 10;
  const int64_t room = most_bytes - for_the_factors;
  const int64_t each = divide_up(task.rows(), block_rows) * sizeof(typename Sides::Block);
  const int64_t wanted = divide_up(task.in[1].first.columns, 32 / sharing_lanes * Sides::width);
  const int64_t rounds = divide_up(wanted, std::min<int64_t>(most_for_sides / 32, room / each));
  const unsigned warps = blocks_for(wanted, rounds);
  launch(stream, many_sides<T, Sides>,
         {blocks_for(task.in[0].count, 1), 32 * warps, Grid::independent,
          static_cast<unsigned>(warps * each), static_cast<unsigned>(room)},
         task, sharing_lanes);
}

}  // namespace

void substitute_on_tensor_cores(const Stream& stream, const SmallTask& task, int most_bytes) {
  is_complex(task.in[0].first.type) ? launch_sides<Complex<double>>(stream, task, most_bytes)
                                    : launch_sides<double>(stream, task, most_bytes);
}

}  // namespace towline::kernels
