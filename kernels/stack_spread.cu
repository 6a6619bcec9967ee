// Whole systems that are too large for a warp, each in the registers of one block.
//
// The warps take the columns in turn and a lane holds two rows, so one warp finds a pivot alone and
// a column costs one barrier. Rows never move: each goes to shared memory when it becomes U's.
#include "kernels/stack.cuh"
#include "kernels/stack_spread.hpp"

namespace towline::kernels {
namespace {

constexpr int N = widest_spread;
constexpr int warps = most_spread_sides;  // each has one right-hand side
constexpr int threads = 32 * warps;
constexpr int rows_each = N / 32;
constexpr int columns_each = N / warps;

// A smaller matrix fills the last rows and columns, so that the steps it skips are the dear ones.
template <class T>
class Share {
 public:
  // Enough to hold the share with room to work, and no more, so that more systems run at once.
  static constexpr int registers = rows_each * (columns_each + 1) * words_in<T> + 32;

  struct Common {
    union {
      T band[32][N + 1];
      T upper[N * (N + 1) / 2];
    };
    T sides[warps][N];
    T multipliers[2][N];
    int winners[2];
    ExtremeBits bits;

    __device__ T* upper_row(int row) { return upper + row * (2 * N - 1 - row) / 2; }
  };

  __device__ Share(const StackTask<T>& task, Common& common)
      : task_(task), common_(common), first_(N - task.order) {
    if (threadIdx.x == 0) common.bits = {};
    __syncthreads();
    if (llabs(task.a.column_stride) < llabs(task.a.row_stride)) {
      load_by_rows();
    } else {
      load_by_columns();
    }
    uint32_t in_a = 0;
    uint32_t in_b = 0;
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      waiting_[r] = row(r) >= first_;
      side_[r] = waiting_[r] && has_side() ? task.b(blockIdx.x, row(r) - first_, warp()) : T{};
      in_b = max(in_b, leading_bits(side_[r]));
#pragma unroll
      for (int c = 0; c < columns_each; ++c) in_a = max(in_a, leading_bits(entries_[r][c]));
    }
    lift(common.bits.a, in_a);
    lift(common.bits.b, in_b);
  }

  __device__ void eliminate() {
#pragma unroll
    for (int c = 0; c < columns_each; ++c) {
#pragma unroll 1
      for (int k = max(c * warps, first_); k < (c + 1) * warps; ++k) {
        if (k == column(c)) choose_pivot(k, c);
        __syncthreads();
        subtract_pivot_row(k, c);
      }
    }
    __syncthreads();
    uint32_t in_u = 0;
    const T* const end = common_.upper_row(N - 1) + N;
    for (const T* u = common_.upper_row(first_) + first_ + threadIdx.x; u < end; u += threads) {
      in_u = max(in_u, leading_bits(*u));
    }
    lift(common_.bits.u, in_u);
  }

  // From here on the rows are in U's order. The first warp also measures the pivots.
  __device__ void substitute() {
    if (!has_side() && warp() > 0) return;
    Divisor<T> divisors[rows_each];
    uint32_t inverted_pivot = 0;
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      const bool present = row(r) >= first_;
      const T pivot = present ? common_.upper_row(row(r))[row(r)] : T{};
      divisors[r] = Divisor<T>::of(pivot, size_key(pivot));
      inverted_pivot = max(inverted_pivot, present ? ~pivot_bits(pivot) : 0);
      side_[r] = present && has_side() ? common_.sides[warp()][row(r)] : T{};
    }
    lift(common_.bits.inverted_pivot, inverted_pivot);
    if (!has_side()) return;
    uint32_t in_x = 0;
#pragma unroll
    for (int last = rows_each - 1; last >= 0; --last) {
#pragma unroll 4
      for (int k = 32 * last + 31; k >= max(32 * last, first_); --k) {
        const T unknown = from_lane(divisors[last].divide(side_[last]), k % 32);
#pragma unroll
        for (int r = 0; r <= last; ++r) {
          if (row(r) < first_ || row(r) >= k) continue;
          side_[r] = minus_product(side_[r], common_.upper_row(row(r))[k], unknown);
        }
      }
      side_[last] = divisors[last].divide(side_[last]);
      in_x = max(in_x, row(last) >= first_ ? leading_bits(side_[last]) : 0);
    }
    lift(common_.bits.x, in_x);
  }

  __device__ void deliver(ExtremeBits* wholes) const {
    __syncthreads();
    if (!has_side() && warp() > 0) return;
    const tow_status code = wholes != nullptr ? TOW_OK : common_.bits.verdict(task_);
    if (threadIdx.x == 0 && wholes != nullptr) {
      wholes[blockIdx.x].u = common_.bits.u;
      wholes[blockIdx.x].inverted_pivot = common_.bits.inverted_pivot;
    } else if (threadIdx.x == 0) {
      task_.codes[blockIdx.x] = code;
      if (code != TOW_OK) *task_.trouble = 1;
    }
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      if (row(r) < first_ || !has_side()) continue;
      task_.x(blockIdx.x, row(r) - first_, warp()) = code < 0 ? not_a_number<T>() : side_[r];
    }
  }

 private:
  static __device__ int warp() { return threadIdx.x / 32; }
  static __device__ int row(int r) { return 32 * r + threadIdx.x % 32; }
  static __device__ int column(int c) { return warps * c + warp(); }
  __device__ bool has_side() const { return warp() < task_.sides; }

  __device__ T entry(int row, int column) const {
    return min(row, column) >= first_ ? task_.a(blockIdx.x, row - first_, column - first_) : T{};
  }

  __device__ void load_by_columns() {
#pragma unroll
    for (int c = 0; c < columns_each; ++c) {
#pragma unroll
      for (int r = 0; r < rows_each; ++r) entries_[r][c] = entry(row(r), column(c));
    }
  }

  // Neighbouring lanes read neighbouring elements, and shared memory turns 32 rows at a time round.
  __device__ void load_by_rows() {
    constexpr int lines = 32 / warps;
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      T turned[lines][rows_each];
#pragma unroll
      for (int i = 0; i < lines; ++i) {
#pragma unroll
        for (int j = 0; j < rows_each; ++j) turned[i][j] = entry(32 * r + column(i), row(j));
      }
      if (r > 0) __syncthreads();
#pragma unroll
      for (int i = 0; i < lines; ++i) {
#pragma unroll
        for (int j = 0; j < rows_each; ++j) common_.band[column(i)][row(j)] = turned[i][j];
      }
      __syncthreads();
#pragma unroll
      for (int c = 0; c < columns_each; ++c) entries_[r][c] = common_.band[row(0)][column(c)];
    }
  }

  __device__ void choose_pivot(int k, int c) const {
    uint32_t best = 0;
    T candidate{};
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      // The row replaces the key's last bits, after rounding up so that only zero is zero.
      const uint32_t rounded = (size_key(entries_[r][c]) + 2 * N - 1) / N * N;
      const uint32_t vote = waiting_[r] ? rounded + N - 1 - row(r) : 0;
      if (vote > best) candidate = entries_[r][c];
      best = max(best, vote);
    }
    best = largest_among<32>(best);
    const int winner = N - 1 - best % N;
    const T pivot = from_lane(candidate, winner % 32);
    const auto divisor = Divisor<T>::of(pivot, size_key(pivot));
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      common_.multipliers[k % 2][row(r)] = best >= 2 * N ? divisor.divide(entries_[r][c]) : T{};
    }
    if (row(0) == 0) common_.winners[k % 2] = winner;
  }

  // Rows that U already has are updated too, and never read again.
  __device__ void subtract_pivot_row(int k, int first_live) {
    const int winner = common_.winners[k % 2];
    T* const u = common_.upper_row(k) + warp();
    T& side = common_.sides[warp()][k];
    const auto is_live = [&](int c) { return c > first_live || column(c) >= k; };
    T multipliers[rows_each];
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      multipliers[r] = common_.multipliers[k % 2][row(r)];
      if (row(r) != winner) continue;
      waiting_[r] = false;
      side = side_[r];
#pragma unroll
      for (int c = first_live; c < columns_each; ++c) {
        if (is_live(c)) u[warps * c] = entries_[r][c];
      }
    }
    __syncwarp();
#pragma unroll
    for (int c = first_live; c < columns_each; ++c) {
      if (!is_live(c)) continue;
      const T above = u[warps * c];
#pragma unroll
      for (int r = 0; r < rows_each; ++r) {
        entries_[r][c] = minus_product(entries_[r][c], multipliers[r], above);
      }
    }
    if (!has_side()) return;
#pragma unroll
    for (int r = 0; r < rows_each; ++r) side_[r] = minus_product(side_[r], multipliers[r], side);
  }

  const StackTask<T>& task_;
  Common& common_;
  int first_;
  T entries_[rows_each][columns_each];
  T side_[rows_each];
  bool waiting_[rows_each];
};

template <class T>
constexpr int blocks_at_once = 65536 / threads / Share<T>::registers;

template <class T>
__global__ __launch_bounds__(threads, blocks_at_once<T>) void spread(
    const __grid_constant__ StackTask<T> task, ExtremeBits* wholes) {
  __shared__ typename Share<T>::Common common;
  await_earlier_kernels();
  Share<T> share(task, common);
  share.eliminate();
  share.substitute();
  share.deliver(wholes);
}

}  // namespace

void solve_spread(const Stream& stream, const Systems& systems, uint32_t* wholes) {
  dispatch<Complex>(systems.a.first.type, [&]<class T>(T) {
    launch(stream, spread<T>, {blocks_for(systems.x.count, 1), threads}, StackTask<T>(systems),
           reinterpret_cast<ExtremeBits*>(wholes));
  });
}

}  // namespace towline::kernels
