// Whole small systems in one kernel. A lane holds a row in its registers, and rows never move.
#include <bit>

#include "kernels/stack.cuh"

namespace towline::kernels {
namespace {

// For orders up to N.
template <class T, int N, bool Checked>
class Row {
 public:
  static constexpr int lanes = std::bit_ceil(unsigned{N});
  static constexpr int threads = 64;
  // Enough to hold a row with room to work, and no more, so that more systems run at once.
  static constexpr int registers = std::min(N * words_in<T> + (words_in<T> == 4 ? 56 : 32), 168);
  static constexpr int blocks_at_once = std::min(65536 / registers, 1024) / threads;

  struct alignas(16) Pivot {
    T row[N];
    Pair<T> pair;
    Divisor<T> divisor;
  };
  // What the lanes tell each other. The padding keeps the groups of a warp in different banks.
  union alignas(16) Messages {
    T matrix[N][N + 1];
    Pivot pivots[2];
    Pair<T> pairs[N];
    T unknowns[2][N];
    char padded[round_up(sizeof matrix, 32) + 16];
  };

  __device__ Row(const StackTask<T>& task, int64_t system, Messages& messages, ExtremeBits* wholes)
      : task_(task),
        messages_(messages),
        wholes_(wholes),
        system_(system),
        row_(threadIdx.x % lanes),
        present_(system < task.count && row_ < task.order) {
    first_ = {side(0), T{stack_probe(row_)}};
    if (wholes != nullptr && Checked) [[unlikely]] {
      if (present_) first_.probe = task.b(system, row_, task.sides);
    }
    load();
    if (has_spare_register) bits_.b = nonzero_bits(first_.side);
  }

  // The first right-hand side and the probe are eliminated along with the matrix.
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
        pivot.divisor = divisor_ = divisor;
        pivot.pair.side = first_.side;
        if (Checked) pivot.pair.probe = first_.probe;
#pragma unroll
        for (int j = k + 1; j < N; ++j) pivot.row[j] = entries_[j];
      }
      __syncwarp();
      if (!waiting || step_ == k || winner < 64) continue;
      const T multiplier = entries_[k] = pivot.divisor.divide(entries_[k]);
#pragma unroll
      for (int j = k + 1; j < N; ++j)
        entries_[j] = minus_product(entries_[j], multiplier, pivot.row[j]);
      first_.side = minus_product(first_.side, multiplier, pivot.pair.side);
      if (Checked) first_.probe = minus_product(first_.probe, multiplier, nudged(pivot.pair.probe));
    }
    // The scale is about the inverse of this row's pivot, and the range is the same for both.
    const bool bad = present_ && is_out_of_range<T>(leading_bits(divisor_.scale));
    const uint32_t group = all_lanes >> (32 - lanes) << (threadIdx.x % 32 - row_);
    bits_.bad_pivot = __ballot_sync(all_lanes, bad) & group;
  }

  __device__ void measure_factors() {
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (j >= step_) bits_.u = max(bits_.u, leading_bits(entries_[j]));
    }
    bits_.u = largest_among<lanes>(bits_.u);
    bits_.weight = weight_bound<T>(task_.order);
    if constexpr (!RealNumber<T> && N > 8) weigh();
  }

  // The verdict comes before any of x is written.
  __device__ void solve() {
    const T first = Checked ? substitute_with_probe() : T{};
    if (Checked && wholes_ == nullptr) measure_sides();
    const bool writes = task_.writes_x(judge()) && present_;
    for (int column = 0; column < task_.sides; ++column) {
      const T unknown = column == 0 && Checked ? first : solved(column);
      if (writes) task_.x(system_, row_, column) = unknown;
    }
  }

 private:
  // Without one, the first right-hand side is read again to be measured.
  static constexpr bool has_spare_register = N <= 16;

  __device__ T substitute_with_probe() {
    Pair<T> value{first_.side, nudged(first_.probe)};
    // This leaves the range only in a system that is doubted.
    divisor_ = {1, divisor_.inverse * divisor_.scale};
    const T inverse = divisor_.inverse;
    Real<T> norm = 0;
    __syncwarp();
#pragma unroll
    for (int k = N - 1; k >= 0; --k) {
      if (k >= task_.order) continue;
      if (step_ == k) messages_.pairs[k] = {value.side * inverse, nudged(value.probe) * inverse};
      __syncwarp();
      // Rows from k on are updated too, and never read again.
      const Pair<T> unknown = messages_.pairs[k];
      norm += magnitude(unknown.probe);
      value.side = minus_product(value.side, unknown.side, entries_[k]);
      value.probe = minus_product(value.probe, unknown.probe, entries_[k]);
    }
    bits_.probe = leading_bits(norm);
    const Pair<T> ours = messages_.pairs[min(row_, N - 1)];
    if (present_ && wholes_ != nullptr) task_.x(system_, row_, task_.sides) = ours.probe;
    return ours.side;
  }

  __device__ T solved(int column) {
    __syncwarp();
    T value = column == 0 ? first_.side : eliminated(column);
#pragma unroll
    for (int k = N - 1; k >= 0; --k) {
      if (k >= task_.order) continue;
      if (step_ == k) messages_.unknowns[1][k] = divisor_.divide(value);
      __syncwarp();
      value = minus_product(value, messages_.unknowns[1][k], entries_[k]);
    }
    return messages_.unknowns[1][min(row_, N - 1)];
  }

  __device__ Doubt judge() const {
    const bool speaks = present_ && row_ == 0;
    if (wholes_ != nullptr) {
      if (speaks) bits_.give_to(wholes_[system_]);
      return Doubt::none;
    }
    const Doubt doubt = bits_.doubt(task_, Checked);
    if (speaks) task_.report(system_, doubt);
    return doubt;
  }

  // Only where the bound is too coarse for some system of this warp.
  __device__ void weigh() {
    const bool coarse =
        wholes_ != nullptr || bits_.values<Real<T>>().shows_growth(task_.tolerances);
    if (!__any_sync(all_lanes, present_ && coarse)) return;
    __syncwarp();
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (row_ < N) messages_.matrix[j][row_] = present_ && j < step_ ? entries_[j] : T{};
    }
    __syncwarp();
    const uint32_t weight = largest_sum(messages_.matrix[min(row_, N - 1)], 1);
    if (coarse) bits_.weight = weight;
  }

  __device__ void measure_sides() {
    if (has_spare_register) bits_.note_side(largest_among<lanes>(bits_.b));
#pragma unroll 1
    for (int column = has_spare_register ? 1 : 0; column < task_.sides; ++column) {
      bits_.note_side(largest_among<lanes>(nonzero_bits(side(column))));
    }
  }

  // Neighbouring lanes read neighbouring elements, and shared memory turns a row-major matrix
  // round.
  __device__ void load() {
    const bool by_rows = llabs(task_.a.column_stride) < llabs(task_.a.row_stride);
    const int64_t stride = by_rows ? task_.a.row_stride : task_.a.column_stride;
    const auto* next = reinterpret_cast<const std::byte*>(
        &task_.a(system_, by_rows ? 0 : row_, by_rows ? row_ : 0));
    const int length = present_ ? task_.order : 0;
#pragma unroll
    for (int j = 0; j < N; ++j, next += stride) {
      entries_[j] = j < length ? *reinterpret_cast<const T*>(next) : T{};
    }
    if (!by_rows && !Checked) return;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (row_ < N) messages_.matrix[j][row_] = entries_[j];
    }
    __syncwarp();
    const T* const turned = messages_.matrix[min(row_, N - 1)];
    if (Checked && by_rows) bits_.norm = largest_sum(entries_, 0);
    if (by_rows) {
#pragma unroll
      for (int j = 0; j < N; ++j) entries_[j] = turned[j];
    } else {
      bits_.norm = largest_sum(turned, 0);
    }
    __syncwarp();
  }

  // Each lane has a column.
  static __device__ uint32_t largest_sum(const T* column, Real<T> sum) {
#pragma unroll
    for (int i = 0; i < N; ++i) sum += magnitude(column[i]);
    return largest_among<lanes>(leading_bits(sum));
  }

  __device__ T eliminated(int column) {
    T value = side(column);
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
  ExtremeBits* wholes_;
  int64_t system_;
  int row_;
  bool present_;
  int step_ = N;  // at which this row was the pivot
  T entries_[N];
  Pair<T> first_;
  Divisor<T> divisor_{};
  ExtremeBits bits_{};
};

template <class T, int N, bool Checked>
__global__ __launch_bounds__(
    (Row<T, N, Checked>::threads),
    (Row<T, N, Checked>::blocks_at_once)) void fused(const __grid_constant__ StackTask<T> task,
                                                     ExtremeBits* wholes) {
  using Ours = Row<T, N, Checked>;
  constexpr int groups = Ours::threads / Ours::lanes;
  __shared__ typename Ours::Messages messages[groups];
  await_earlier_kernels();
  const int group = threadIdx.x / Ours::lanes;
  Ours row(task, int64_t{blockIdx.x} * groups + group, messages[group], wholes);
  row.factor();
  if constexpr (Checked) row.measure_factors();
  row.solve();
}

template <class T, int N, int... Larger>
void launch_fused(const Stream& stream, const Systems& systems, uint32_t* wholes) {
  constexpr bool needed = N > widest_tiny(sizeof(T));
  if constexpr (sizeof...(Larger) > 0) {
    if (!needed || systems.a.first.rows > N)
      return launch_fused<T, Larger...>(stream, systems, wholes);
  }
  if constexpr (needed) {
    using Ours = Row<T, N, false>;
    launch(stream, systems.check ? fused<T, N, true> : fused<T, N, false>,
           {blocks_for(systems.x.count, Ours::threads / Ours::lanes), Ours::threads},
           StackTask<T>(systems), reinterpret_cast<ExtremeBits*>(wholes));
  }
}

}  // namespace

void solve_fused(const Stream& stream, const Systems& systems, uint32_t* wholes) {
  dispatch<Complex>(systems.a.first.type, [&]<class T>(T) {
    launch_fused<T, 8, 12, 16, 24, widest_fused>(stream, systems, wholes);
  });
}

}  // namespace towline::kernels
