// Systems so small that one thread holds a whole matrix in its registers.
#include "kernels/fetch.cuh"
#include "kernels/stack.cuh"

namespace towline::kernels {
namespace {

// A warp's matrices in shared memory, through which neighbouring lanes move neighbouring elements.
template <class T, int N>
class Tray {
 public:
  // An odd distance keeps the lanes' matrices in different banks.
  using Slots = T[32][N * N | 1];

  __device__ Tray(Slots& slots, const StackTask<T>& task)
      : slots_(slots),
        first_((int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / 32 * 32),
        count_(static_cast<int>(min(task.count - first_, int64_t{32}))),
        rows_(task.order) {}

  __device__ T& operator()(int row, int column) const {
    return slots_[threadIdx.x % 32][row * N + column];
  }

  __device__ void request(const Stacked<T>& from, int left, int columns) const {
    __syncwarp();
    visit(from, left, columns, [](T* slot, const T* home, int) { fetch_cached(*slot, *home); });
    __pipeline_commit();
  }
  __device__ void await() const {
    __pipeline_wait_prior(0);
    __syncwarp();
  }
  // Those of the lanes that want it.
  __device__ void store(const Stacked<T>& to, int left, int columns, bool wanted) const {
    const uint32_t lanes = __ballot_sync(all_lanes, wanted);
    __syncwarp();
    visit(to, left, columns, [&](const T* slot, T* home, int system) {
      if ((lanes >> system & 1) != 0) *home = *slot;
    });
  }

 private:
  static __device__ int quotient(int small, int divisor) {
    return static_cast<int>(__fdividef(small + 0.5F, divisor));
  }

  // A lane keeps to one place of the matrices for as long as it can.
  template <class Move>
  __device__ void visit(const Stacked<T>& stack, int left, int columns, const Move& move) const {
    const bool by_rows = llabs(stack.column_stride) < llabs(stack.row_stride);
    const int line = by_rows ? columns : rows_;
    const int lane = threadIdx.x % 32;
    for (int start = 0; start < rows_ * columns; start += 32) {
      const int places = min(rows_ * columns - start, 32);
      const int at_once = quotient(32, places);
      int system = quotient(lane, places);
      if (system >= at_once) continue;
      const int place = start + lane - system * places;
      const int across = quotient(place, line);
      const int row = by_rows ? across : place - across * line;
      const int column = by_rows ? place - across * line : across;
      auto* home = reinterpret_cast<std::byte*>(&stack(first_ + system, row, left + column));
#pragma unroll 4
      for (; system < count_; system += at_once, home += at_once * stack.stride) {
        move(&slots_[system][row * N + column], reinterpret_cast<T*>(home), system);
      }
    }
  }

  Slots& slots_;
  int64_t first_;
  int count_;
  int rows_;
};

// For orders up to N. Rows and columns beyond the order are zeros.
template <class T, int N>
class TinyLu {
 public:
  __device__ TinyLu(const Tray<T, N>& tray, int order) : order_(order) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
#pragma unroll
      for (int j = 0; j < N; ++j) a_[i][j] = max(i, j) < order ? tray(i, j) : T{};
      origins_[i] = i;
    }
  }

  __device__ uint32_t norm() const {
    uint32_t largest = 0;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      Real<T> sum = 0;
#pragma unroll
      for (int i = 0; i < N; ++i) sum += magnitude(a_[i][j]);
      largest = max(largest, leading_bits(sum));
    }
    return largest;
  }

  // Each pivot is replaced by its inverse, which leaves the range only in a system that is doubted.
  __device__ void factor(ExtremeBits& bits) {
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (k >= order_) break;
      const uint32_t key = bring_up_pivot(k);
#pragma unroll
      for (int j = k; j < N; ++j) bits.u = max(bits.u, leading_bits(a_[k][j]));
      const auto divisor = Divisor<T>::of(a_[k][k], key);
      bits.bad_pivot |= is_out_of_range<T>(leading_bits(divisor.scale));
      a_[k][k] = divisor.inverse * divisor.scale;
#pragma unroll
      for (int i = k + 1; i < N; ++i) {
        a_[i][k] = a_[i][k] * a_[k][k];
#pragma unroll
        for (int j = k + 1; j < N; ++j) a_[i][j] = minus_product(a_[i][j], a_[i][k], a_[k][j]);
      }
    }
  }

  // The 1-norm of its solution.
  __device__ uint32_t probe() const {
    T x[N];
#pragma unroll
    for (int i = 0; i < N; ++i) x[i] = i < order_ ? T{stack_probe(i)} : T{};
    substitute(x, [](T value) { return nudged(value); });
    Real<T> sum = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) sum += magnitude(x[i]);
    return leading_bits(sum);
  }

  __device__ void solve(const Tray<T, N>& tray, int column) const {
    T x[N];
#pragma unroll
    for (int i = 0; i < N; ++i) x[i] = i < order_ ? tray(origins_[i], column) : T{};
    substitute(x, [](T value) { return value; });
#pragma unroll
    for (int i = 0; i < N; ++i) tray(i, column) = x[i];
  }

 private:
  template <class Value>
  static __device__ void swap_if(bool wanted, Value& one, Value& other) {
    const Value first = wanted ? other : one;
    other = wanted ? one : other;
    one = first;
  }

  __device__ uint32_t bring_up_pivot(int k) {
    uint32_t largest = size_key(a_[k][k]);
#pragma unroll
    for (int i = k + 1; i < N; ++i) {
      const uint32_t key = size_key(a_[i][k]);
      const bool better = key > largest;
      largest = max(largest, key);
      swap_if(better, origins_[k], origins_[i]);
#pragma unroll
      for (int j = 0; j < N; ++j) swap_if(better, a_[k][j], a_[i][j]);
    }
    return largest;
  }

  template <class Settle>
  __device__ void substitute(T (&x)[N], const Settle& settled) const {
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (k >= order_) break;
      x[k] = settled(x[k]);
#pragma unroll
      for (int i = k + 1; i < N; ++i) x[i] = minus_product(x[i], a_[i][k], x[k]);
    }
#pragma unroll
    for (int k = N - 1; k >= 0; --k) {
      if (k >= order_) continue;
      x[k] = settled(x[k]) * a_[k][k];
#pragma unroll
      for (int i = 0; i < k; ++i) x[i] = minus_product(x[i], a_[i][k], x[k]);
    }
  }

  int order_;
  T a_[N][N];
  int origins_[N];
};

template <class T, int N>
constexpr int tiny_threads = N * N * words_in<T> <= 36 ? 128 : 64;

template <class T, int N>
__global__ __launch_bounds__((tiny_threads<T, N>)) void tiny(
    const __grid_constant__ StackTask<T> task) {
  __shared__ typename Tray<T, N>::Slots slots[tiny_threads<T, N> / 32];
  await_earlier_kernels();
  const int64_t system = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const Tray<T, N> tray(slots[threadIdx.x / 32], task);
  const auto width_from = [&](int left) { return min(task.sides - left, N); };
  tray.request(task.a, 0, task.order);
  tray.await();
  TinyLu<T, N> lu(tray, task.order);
  tray.request(task.b, 0, width_from(0));
  ExtremeBits bits{.weight = weight_bound<T>(task.order)};
  if (task.check) bits.norm = lu.norm();
  lu.factor(bits);
  if (task.check) bits.probe = lu.probe();

  // The verdict comes before any of x is written.
  for (int left = 0; task.check && left < task.sides; left += N) {
    if (left > 0) tray.request(task.b, left, width_from(left));
    tray.await();
    for (int column = 0; column < width_from(left); ++column) {
      uint32_t largest = 0;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (i < task.order) largest = max(largest, nonzero_bits(tray(i, column)));
      }
      bits.note_side(largest);
    }
  }
  const Doubt doubt = bits.doubt(task, task.check);
  if (system < task.count) task.report(system, doubt);

  for (int left = 0; left < task.sides; left += N) {
    if (left > 0 || (task.check && task.sides > N)) tray.request(task.b, left, width_from(left));
    tray.await();
    for (int column = 0; column < width_from(left); ++column) lu.solve(tray, column);
    tray.store(task.x, left, width_from(left), task.writes_x(doubt));
  }
}

template <class T, int N, int... Larger>
void launch_tiny(const Stream& stream, const Systems& systems) {
  if constexpr (N < widest_tiny(sizeof(T))) {
    if (systems.a.first.rows > N) return launch_tiny<T, Larger...>(stream, systems);
  }
  constexpr int threads = tiny_threads<T, N>;
  launch(stream, tiny<T, N>, {blocks_for(systems.x.count, threads), threads},
         StackTask<T>(systems));
}

}  // namespace

void solve_tiny(const Stream& stream, const Systems& systems) {
  dispatch<Complex>(systems.a.first.type,
                    [&]<class T>(T) { launch_tiny<T, 3, 4, 6, 8, 12>(stream, systems); });
}

}  // namespace towline::kernels
