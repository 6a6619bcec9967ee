// Whole small systems in one kernel. A lane holds a row in its registers, and rows never move.
#include <bit>

#include "kernels/stack.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 64;

// For orders up to N.
template <class T, int N>
class Row {
 public:
  static constexpr int lanes = std::bit_ceil(unsigned{N});
  // Enough to hold a row with room to work, and no more, so that more systems run at once.
  static constexpr int registers = std::min(N * words_in<T> + (words_in<T> == 4 ? 56 : 32), 168);

  struct alignas(16) Pivot {
    T row[N];
    T side;
    Divisor<T> divisor;
  };
  // What the lanes tell each other. The padding keeps the groups of a warp in different banks.
  union alignas(16) Messages {
    T matrix[N][N + 1];
    Pivot pivots[2];
    T unknowns[2][N];
    char padded[round_up(sizeof matrix, 32) + 16];
  };

  __device__ Row(const StackTask<T>& task, int64_t system, Messages& messages)
      : task_(task),
        messages_(messages),
        system_(system),
        row_(threadIdx.x % lanes),
        present_(system < task.count && row_ < task.order) {
    first_side_ = side(0);
    load();
    bits_.b = leading_bits(first_side_);
  }

  // The first right-hand side is eliminated along with the matrix.
  __device__ void factor() {
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (k >= task_.order) break;
      // The lane replaces the key's last bits, after rounding up so that only zero is zero.
      const bool waiting = present_ && step_ == N;
      const uint32_t key = size_key(entries_[k]);
      const uint32_t vote = waiting ? (key + 63) / 32 * 32 + 31 - row_ : 0;
      const uint32_t winner = largest_among<lanes>(vote);
      // Every candidate works this out while the votes are counted.
      const auto divisor = Divisor<T>::of(entries_[k], key);
      Pivot& pivot = messages_.pivots[k % 2];
      if (waiting && vote == winner) {
        step_ = k;
        bits_.inverted_pivot = ~pivot_bits(entries_[k]);
        pivot.divisor = divisor_ = divisor;
        pivot.side = first_side_;
#pragma unroll
        for (int j = k + 1; j < N; ++j) pivot.row[j] = entries_[j];
      }
      __syncwarp();
      if (!waiting || step_ == k || winner < 64) continue;
      const T multiplier = entries_[k] = pivot.divisor.divide(entries_[k]);
#pragma unroll
      for (int j = k + 1; j < N; ++j)
        entries_[j] = minus_product(entries_[j], multiplier, pivot.row[j]);
      first_side_ = minus_product(first_side_, multiplier, pivot.side);
    }
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (j >= step_) bits_.u = max(bits_.u, leading_bits(entries_[j]));
    }
  }

  __device__ void solve() {
    for (int column = 0; column < task_.sides; ++column) {
      __syncwarp();
      T value = column == 0 ? first_side_ : eliminated(column);
#pragma unroll
      for (int k = N - 1; k >= 0; --k) {
        if (k >= task_.order) continue;
        if (step_ == k) messages_.unknowns[1][k] = divisor_.divide(value);
        __syncwarp();
        if (step_ < k) value = minus_product(value, messages_.unknowns[1][k], entries_[k]);
      }
      if (!present_) continue;
      const T unknown = messages_.unknowns[1][row_];
      bits_.x = max(bits_.x, leading_bits(unknown));
      task_.x(system_, row_, column) = unknown;
    }
  }

  __device__ void judge(ExtremeBits* wholes) const {
    const ExtremeBits all{largest_among<lanes>(bits_.a), largest_among<lanes>(bits_.b),
                          largest_among<lanes>(bits_.u), largest_among<lanes>(bits_.x),
                          largest_among<lanes>(bits_.inverted_pivot)};
    if (!present_) return;
    if (wholes != nullptr) {
      if (row_ > 0) return;
      wholes[system_].u = all.u;
      wholes[system_].inverted_pivot = all.inverted_pivot;
      return;
    }
    const tow_status code = all.verdict(task_);
    if (row_ == 0) task_.codes[system_] = code;
    if (row_ == 0 && code != TOW_OK) *task_.trouble = 1;
    for (int column = 0; code < 0 && column < task_.sides; ++column) {
      task_.x(system_, row_, column) = not_a_number<T>();
    }
  }

 private:
  // Neighbouring lanes read neighbouring elements, and shared memory turns a row-major matrix
  // round.
  __device__ void load() {
    const bool by_rows = llabs(task_.a.column_stride) < llabs(task_.a.row_stride);
    const int64_t stride = by_rows ? task_.a.row_stride : task_.a.column_stride;
    const auto* next = reinterpret_cast<const std::byte*>(
        &task_.a(system_, by_rows ? 0 : row_, by_rows ? row_ : 0));
    const int length = present_ ? task_.order : 0;
    T line[N];
#pragma unroll
    for (int j = 0; j < N; ++j, next += stride) {
      line[j] = j < length ? *reinterpret_cast<const T*>(next) : T{};
    }
#pragma unroll
    for (int j = 0; j < N; ++j) {
      bits_.a = max(bits_.a, leading_bits(line[j]));
      if (row_ < N) messages_.matrix[j][row_] = line[j];
    }
    __syncwarp();
    const T* const first = &messages_.matrix[0][0] + min(row_, N - 1) * (by_rows ? N + 1 : 1);
#pragma unroll
    for (int j = 0; j < N; ++j) entries_[j] = first[j * (by_rows ? 1 : N + 1)];
    __syncwarp();
  }

  __device__ T eliminated(int column) {
    T value = side(column);
    bits_.b = max(bits_.b, leading_bits(value));
#pragma unroll
    for (int k = 0; k < N - 1; ++k) {
      if (k + 1 >= task_.order) break;
      if (step_ == k) messages_.unknowns[0][k] = value;
      __syncwarp();
      if (present_ && step_ > k)
        value = minus_product(value, messages_.unknowns[0][k], entries_[k]);
    }
    return value;
  }

  __device__ T side(int column) const {
    return present_ && column < task_.sides ? task_.b(system_, row_, column) : T{};
  }

  const StackTask<T>& task_;
  Messages& messages_;
  int64_t system_;
  int row_;
  bool present_;
  int step_ = N;  // at which this row was the pivot
  T entries_[N];
  T first_side_;
  Divisor<T> divisor_{};
  ExtremeBits bits_{};
};

template <class T, int N>
__global__ __launch_bounds__(threads,
                             std::min(65536 / threads / Row<T, N>::registers,
                                      16)) void fused(const __grid_constant__ StackTask<T> task,
                                                      ExtremeBits* wholes) {
  using Ours = Row<T, N>;
  constexpr int groups = threads / Ours::lanes;
  __shared__ typename Ours::Messages messages[groups];
  await_earlier_kernels();
  const int group = threadIdx.x / Ours::lanes;
  Ours row(task, int64_t{blockIdx.x} * groups + group, messages[group]);
  row.factor();
  row.solve();
  row.judge(wholes);
}

template <class T, int N, int... Larger>
void launch_fused(const Stream& stream, const Systems& systems, uint32_t* wholes) {
  if constexpr (sizeof...(Larger) > 0) {
    if (systems.a.first.rows > N) return launch_fused<T, Larger...>(stream, systems, wholes);
  }
  launch(stream, fused<T, N>, {blocks_for(systems.x.count, threads / Row<T, N>::lanes), threads},
         StackTask<T>(systems), reinterpret_cast<ExtremeBits*>(wholes));
}

}  // namespace

void solve_fused(const Stream& stream, const Systems& systems, uint32_t* wholes) {
  dispatch<Complex>(systems.a.first.type, [&]<class T>(T) {
    launch_fused<T, 4, 6, 8, 12, 16, 24, widest_fused>(stream, systems, wholes);
  });
}

}  // namespace towline::kernels
