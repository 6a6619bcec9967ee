// LU of square matrices up to order 32, as core/small has it but in registers. A lane holds a row,
// and rows move only as they are written.
#include "kernels/small_lu.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 64;

// For orders up to N.
template <class T, int N>
class Row {
 public:
  using R = Real<T>;
  static constexpr int registers = N * words_in<T> + (words_in<T> == 4 ? 56 : 40);

  struct alignas(16) Pivot {
    T row[N];
    T inverse;
    T probe;
    int place;
  };
  // What the lanes tell each other. The padding keeps the groups of a warp in different banks.
  union alignas(16) Messages {
    T matrix[N][N + 1];
    Pivot pivots[2];
    char padded[round_up(std::max(sizeof matrix, sizeof pivots), 32) + 16];
  };

  __device__ Row(const SmallTask& task, int64_t member, Messages& messages)
      : task_(task),
        messages_(messages),
        member_(member),
        order_(task.rows()),
        present_(member < task.in[0].count && lane() < order_),
        judged_(task.work == SmallWork::judged_lu),
        determines_(!judged_ && SmallTask::has(task.out[2])) {}

  // Neighbouring lanes read neighbouring elements, and shared memory turns a row-major matrix
  // round.
  __device__ void load() {
    const Lines lines(task_.in[0], member_);
#pragma unroll
    for (int j = 0; j < N; ++j) entries_[j] = present_ && j < order_ ? lines[j] : T{};
    if (!lines.by_rows && !judged_ && !determines_) return;
    if (!lines.by_rows) turn_round();
    if (judged_ || determines_) measure();
    turn_round();
  }

  // The probe is eliminated along with the matrix.
  __device__ void factor() {
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (k >= order_) break;
      const bool waiting = present_ && place_ >= k;
      const R size = magnitude(entries_[k]);
      // Every candidate works this out while the votes are counted.
      const auto divisor = Divisor<T>::of(entries_[k], size_key(entries_[k]));
      Pivot& pivot = messages_.pivots[k % 2];
      const bool chosen = wins(waiting, size);
      if (chosen) {
        pivot_ = entries_[k];
        pivot.inverse = inverse_ = size != 0 ? divisor.inverse * divisor.scale : T{};
        pivot.probe = probe_ = nudged(probe_);
        pivot.place = interchange_ = place_;
#pragma unroll
        for (int j = k + 1; j < N; ++j) pivot.row[j] = entries_[j];
      }
      __syncwarp();
      if (waiting) place_ = chosen ? k : place_ == k ? pivot.place : place_;
      if (!waiting || chosen) continue;
      const T multiplier = entries_[k] = entries_[k] * pivot.inverse;
#pragma unroll
      for (int j = k + 1; j < N; ++j)
        entries_[j] = minus_product(entries_[j], multiplier, pivot.row[j]);
      probe_ = minus_product(probe_, multiplier, pivot.probe);
    }
    __syncwarp();
  }

  __device__ void deliver() {
#pragma unroll
    for (int j = 0; j < N; ++j) messages_.matrix[place_][j] = entries_[j];
    __syncwarp();
    const bool doubted = any_in_group(is_strained() | (judged_ && is_doubtful()));
    const bool writes = present_ && !doubted;
    if (doubted && present_ && lane() == 0) append(task_.doubts, member_);
    if (determines_) determine(writes);
    if (!writes) return;
    if (judged_ && lane() == 0 && SmallTask::has(task_.out[2]))
      Stacked<R>(task_.out[2])(member_, 0, 0) = norm_;
    write_pivot(task_, member_, place_, interchange_);
    if (!SmallTask::has(task_.out[0])) return;
    const Lines lines(task_.out[0], member_);
    const T* const from = lines.by_rows ? &messages_.matrix[0][lane()] : messages_.matrix[lane()];
#pragma unroll 4
    for (int j = 0; j < order_; ++j) lines[j] = from[lines.by_rows ? j * (N + 1) : j];
  }

 private:
  // The lane's element of each of a matrix's rows or columns, whichever are the closer packed.
  struct Lines {
    __device__ Lines(const Stack& all, int64_t member)
        : by_rows(llabs(all.first.column_stride) < llabs(all.first.row_stride)),
          first(reinterpret_cast<std::byte*>(
              &Stacked<T>(all)(member, by_rows ? 0 : lane(), by_rows ? lane() : 0))),
          stride(by_rows ? all.first.row_stride : all.first.column_stride) {}
    __device__ T& operator[](int j) const { return *reinterpret_cast<T*>(first + j * stride); }

    bool by_rows;
    std::byte* first;
    int64_t stride;
  };

  static __device__ int lane() { return threadIdx.x % N; }
  static __device__ uint32_t among_group(bool flag) {
    return __ballot_sync(all_lanes, flag) & all_lanes >> (32 - N) << (threadIdx.x % 32 - lane());
  }
  static __device__ bool any_in_group(bool flag) { return among_group(flag) != 0; }
  template <class Value, class Join>
  static __device__ Value joined(Value value, const Join& join) {
#pragma unroll
    for (int mask = N / 2; mask > 0; mask /= 2) value = join(value, from_partner(value, mask));
    return value;
  }

  __device__ void turn_round() {
#pragma unroll
    for (int j = 0; j < N; ++j) messages_.matrix[j][lane()] = entries_[j];
    __syncwarp();
#pragma unroll
    for (int j = 0; j < N; ++j) entries_[j] = messages_.matrix[lane()][j];
    __syncwarp();
  }

  // While the lane has a column.
  __device__ void measure() {
    R sum = 0;
    R moduli = 0;
#pragma unroll
    for (const T& entry : entries_) {
      sum += magnitude(entry);
      if constexpr (!RealNumber<T>) {
        if (judged_) moduli += rough_modulus(entry);
      }
    }
    bits_.norm = largest_among<N>(leading_bits(sum));
    norm_ = joined(RealNumber<T> ? sum : moduli, [](R a, R b) { return fmax(a, b); });
  }

  // As in LAPACK, the first of the largest. Mostly their leading bits decide.
  __device__ bool wins(bool waiting, R size) const {
    const auto leads = [&](uint32_t vote) {
      const uint32_t best = largest_among<N>(waiting ? vote : 0);
      return waiting && vote == best;
    };
    waiting = leads(leading_bits(size));
    if (!__any_sync(all_lanes, __popc(among_group(waiting)) > 1)) return waiting;
    if constexpr (sizeof(R) == sizeof(double)) waiting = leads(__double2loint(size));
    return leads(N - place_);
  }

  // What small::Lu doubts.
  __device__ bool is_strained() const {
    const R pivot = magnitude(pivot_);
    bool strained = strains_range(determines_ ? bits_.values<R>().norm : 0, pivot);
    if (any_in_group(present_ && pivot == 0) && present_) {
      const Lines given(task_.in[0], member_);
      strained |= !determines_;
      for (int j = 0; j < order_; ++j) {
        strained |= !small::is_tame(magnitude(given[j])) ||
                    !small::is_tame(magnitude(messages_.matrix[lane()][j]));
      }
    }
    return present_ && strained;
  }

  __device__ bool is_doubtful() {
    R probe = 0;
#pragma unroll 4
    for (int k = order_ - 1; k >= 0; --k) {
      const T entry = messages_.matrix[place_][k];
      if (k >= place_) bits_.u = max(bits_.u, leading_bits(entry));
      // Rows from k on are updated too, and never read again.
      const T unknown = from_lane(nudged(probe_) * inverse_, __ffs(among_group(place_ == k)) - 1);
      probe += magnitude(unknown);
      probe_ = minus_product(probe_, unknown, entry);
    }
    bits_.u = largest_among<N>(bits_.u);
    bits_.probe = leading_bits(probe);
    bits_.weight = weight_bound<T>(order_);
    if constexpr (!RealNumber<T> && N > 8) {
      R weight = 1;
#pragma unroll 4
      for (int i = lane() + 1; i < order_; ++i) weight += magnitude(messages_.matrix[i][lane()]);
      bits_.weight = largest_among<N>(leading_bits(weight));
    }
    return doubts_factors<T>(bits_.values<R>(), task_.in[0].first.type, order_);
  }

  __device__ void determine(bool writes) const {
    using Determinant = small::Determinant<decltype(as_standard(pivot_))>;
    const T own = !present_ ? T{1} : interchange_ == place_ ? pivot_ : T{} - pivot_;
    auto whole = Determinant::of(as_standard(own));
#pragma unroll 1
    for (int mask = N / 2; mask > 0; mask /= 2) {
      whole.join({as_standard(from_partner(__builtin_bit_cast(T, whole.product), mask)),
                  __shfl_xor_sync(all_lanes, whole.exponent, mask)});
    }
    if (writes && lane() == 0) write_determinant(task_, member_, whole);
  }

  const SmallTask& task_;
  Messages& messages_;
  int64_t member_;
  int order_;
  bool present_;
  bool judged_;
  bool determines_;
  int place_ = lane();   // where the interchanges so far have put this row
  int interchange_ = 0;  // where it was when it became the pivot's
  T entries_[N];
  T pivot_{};
  T inverse_{};
  T probe_{stack_probe(lane())};
  R norm_ = 0;
  ExtremeBits bits_{};
};

template <class T, int N>
__global__ __launch_bounds__(
    threads, (std::min(65536 / Row<T, N>::registers, 1024) /
              threads)) void lu_in_registers(const __grid_constant__ SmallTask task) {
  __shared__ typename Row<T, N>::Messages messages[threads / N];
  await_earlier_kernels();
  const int group = threadIdx.x / N;
  Row<T, N> row(task, int64_t{blockIdx.x} * (threads / N) + group, messages[group]);
  row.load();
  row.factor();
  row.deliver();
}

template <class T, int N = 2 * widest_in_one_thread>
void launch_lu(const Stream& stream, const SmallTask& task) {
  if constexpr (N < widest_in_registers) {
    if (task.rows() > N) return launch_lu<T, 2 * N>(stream, task);
  }
  launch(stream, lu_in_registers<T, N>, {blocks_for(task.in[0].count, threads / N), threads}, task);
}

}  // namespace

void factor_in_registers(const Stream& stream, const SmallTask& task) {
  if (task.rows() <= widest_in_one_thread) return factor_in_one_thread(stream, task);
  dispatch<Complex>(task.in[0].first.type, [&]<class T>(T) { launch_lu<T>(stream, task); });
}

}  // namespace towline::kernels
