// Whole systems that are too large for a warp, each in the registers of one block.
//
// The warps take the columns in turn and a lane holds two rows, so one warp finds a pivot alone and
// a column costs one barrier. Rows never move: each goes to shared memory when it becomes U's.
#include "kernels/stack.cuh"

namespace towline::kernels {
namespace {

constexpr int N = widest_spread;
constexpr int warps = most_spread_sides;  // each has one right-hand side
constexpr int threads = 32 * warps;
constexpr int rows_each = N / 32;
constexpr int columns_each = N / warps;

// The block waits for its slowest warp, so the probe shares one only when none is free.
enum class Probe { none, in_last_warp, beside_first_side };

// A smaller matrix fills the last rows and columns, so that the steps it skips are the dear ones.
template <class T, Probe Where>
class Share {
 public:
  static constexpr bool checked = Where != Probe::none;
  static constexpr bool paired = Where == Probe::beside_first_side;
  // Enough to hold the share with room to work, and no more, so that more systems run at once.
  static constexpr int registers = rows_each * (columns_each + 1) * words_in<T> + 32;

  struct Lone {
    T side;
  };
  using Sides = std::conditional_t<paired, Pair<T>, Lone>;

  struct Common {
    union {
      T band[32][N + 1];
      T upper[N * (N + 1) / 2];
    };
    Sides sides[warps][N];
    T multipliers[2][N];
    int winners[2];
    ExtremeBits bits;

    __device__ T* upper_row(int row) { return upper + row * (2 * N - 1 - row) / 2; }
  };

  __device__ Share(const StackTask<T>& task, Common& common, ExtremeBits* wholes)
      : task_(task), common_(common), wholes_(wholes), first_(N - task.order) {
    if (threadIdx.x == 0) common.bits = {.weight = RealNumber<T> ? weight_bound<T>(task.order) : 0};
    __syncthreads();
    if (llabs(task.a.column_stride) < llabs(task.a.row_stride)) {
      load_by_rows();
    } else {
      load_by_columns();
    }
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      waiting_[r] = row(r) >= first_;
      const bool given = waiting_[r] && warp() < task.sides;
      sides_[r] = {given ? task.b(blockIdx.x, row(r) - first_, warp()) : T{}};
      if (!has_probe()) continue;
      probe(r) = waiting_[r] && wholes != nullptr ? task.b(blockIdx.x, row(r) - first_, task.sides)
                                                  : T{stack_probe(row(r))};
    }
    if (checked && wholes == nullptr) measure();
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
  }

  // The first and the last warp may have the probe, so the two between them look at U.
  __device__ void measure_factors() const {
    if (!checked) return;
    if (!RealNumber<T>) lift(common_.bits.weight, leading_bits(Real<T>{1 + sum_in_warp(weight_)}));
    if (warp() == 0 || warp() == warps - 1) return;
    const auto first = static_cast<int>(common_.upper_row(first_) - common_.upper) + first_;
    uint32_t in_u = 0;
#pragma unroll 4
    for (int k = first + threadIdx.x - 32; k < N * (N + 1) / 2; k += threads - 64) {
      in_u = max(in_u, leading_bits(common_.upper[k]));
    }
    lift(common_.bits.u, in_u);
  }

  // From here on the rows are in U's order. The first warp also has the pivots.
  __device__ void substitute() {
    if (!has_side()) return;
    Divisor<T> divisors[rows_each];
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      const bool present = row(r) >= first_;
      const T pivot = present ? common_.upper_row(row(r))[row(r)] : T{};
      divisors[r] = Divisor<T>::of(pivot, size_key(pivot));
      if (warp() == 0 && present && is_out_of_range<T>(size_key(pivot))) common_.bits.bad_pivot = 1;
      sides_[r] = present ? common_.sides[warp()][row(r)] : Sides{};
    }
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      if (has_probe()) probe(r) = nudged(probe(r));
    }
    if (paired && has_probe()) {
      solve_upper<paired>(divisors);
    } else {
      solve_upper<false>(divisors);
    }
    if (has_probe()) measure_probe();
  }

  __device__ void deliver() const {
    __syncthreads();
    if (!has_side()) return;
    const Doubt doubt = wholes_ != nullptr ? Doubt::none : common_.bits.doubt(task_, checked);
    if (threadIdx.x == 0 && wholes_ != nullptr) common_.bits.give_to(wholes_[blockIdx.x]);
    if (threadIdx.x == 0) task_.report(blockIdx.x, doubt);
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      if (row(r) < first_ || warp() >= task_.sides || !task_.writes_x(doubt)) continue;
      task_.x(blockIdx.x, row(r) - first_, warp()) = sides_[r].side;
    }
  }

 private:
  __device__ int warp() const { return warp_; }
  static __device__ int row(int r) { return 32 * r + threadIdx.x % 32; }
  __device__ int column(int c) const { return warps * c + warp(); }
  // The first warp has zeros if there is none.
  __device__ bool has_side() const { return warp() < max(task_.sides, 1) || has_probe(); }
  __device__ bool has_probe() const { return checked && warp() == (paired ? 0 : warps - 1); }
  __device__ T& probe(int r) {
    if constexpr (paired) {
      return sides_[r].probe;
    } else {
      return sides_[r].side;
    }
  }
  // An unknown as it is used, which differs where the probe stands in for a side.
  __device__ T as_used(T value) const {
    return Where == Probe::in_last_warp ? nudged(value, has_probe() ? 1 : 0) : value;
  }

  __device__ void measure() const {
    constexpr int at_once = 8;  // more would not fit in the registers
    uint32_t in_a = 0;
#pragma unroll
    for (int left = 0; left < columns_each; left += at_once) {
      Real<T> sums[at_once]{};
#pragma unroll
      for (int c = 0; c < at_once; ++c) {
#pragma unroll
        for (int r = 0; r < rows_each; ++r) sums[c] += magnitude(entries_[r][left + c]);
      }
      in_a = max(in_a, leading_bits(one_sum_each(sums)));
    }
    lift(common_.bits.norm, in_a);
    if (warp() >= task_.sides) return;
    uint32_t in_b = 0;
#pragma unroll
    for (int r = 0; r < rows_each; ++r) in_b = max(in_b, nonzero_bits(sides_[r].side));
    in_b = largest_among<32>(in_b);
    lift(common_.bits.b, in_b);
    lift(common_.bits.negated_least_b, -in_b);
  }

  __device__ void measure_probe() {
    Real<T> norm = 0;
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      if (row(r) < first_) continue;
      norm += magnitude(probe(r));
      if (wholes_ != nullptr) task_.x(blockIdx.x, row(r) - first_, task_.sides) = probe(r);
    }
    lift(common_.bits.probe, leading_bits(sum_in_warp(norm)));
  }

  template <bool Probed>
  __device__ void solve_upper(const Divisor<T> (&divisors)[rows_each]) {
    const auto divided = [&](int r) {
      Sides ours = sides_[r];
      // This leaves the range only in a system that is doubted.
      const T inverse = divisors[r].inverse * divisors[r].scale;
      ours.side = checked ? as_used(ours.side) * inverse : divisors[r].divide(ours.side);
      if constexpr (Probed) ours.probe = nudged(ours.probe) * inverse;
      return ours;
    };
#pragma unroll
    for (int last = rows_each - 1; last >= 0; --last) {
#pragma unroll 4
      for (int k = 32 * last + 31; k >= max(32 * last, first_); --k) {
        // Every lane reads, even outside U, so that no branch comes between the unknowns.
        T above[rows_each];
#pragma unroll
        for (int r = 0; r <= last; ++r) above[r] = common_.upper_row(row(r))[k];
        Sides unknown = divided(last);
        unknown.side = from_lane(unknown.side, k - 32 * last);
        if constexpr (Probed) unknown.probe = from_lane(unknown.probe, k - 32 * last);
#pragma unroll
        for (int r = 0; r <= last; ++r) {
          if (r == last && row(r) >= k) continue;
          const T u = above[r];
          sides_[r].side = minus_product(sides_[r].side, u, unknown.side);
          if constexpr (Probed) sides_[r].probe = minus_product(sides_[r].probe, u, unknown.probe);
        }
      }
      sides_[last] = divided(last);
    }
  }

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

  __device__ void choose_pivot(int k, int c) {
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
    Real<T> ours = 0;
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      const T multiplier = best >= 2 * N ? divisor.divide(entries_[r][c]) : T{};
      common_.multipliers[k % 2][row(r)] = multiplier;
      ours += waiting_[r] && row(r) != winner ? magnitude(multiplier) : 0;
    }
    if (row(0) == 0) common_.winners[k % 2] = winner;
    // A lane keeps the most that its rows have had in any of this warp's columns of L. The sum of
    // those bounds each column's, and leaves nothing to exchange until the end.
    if (checked && !RealNumber<T>) weight_ = fmax(weight_, static_cast<float>(ours));
  }

  // Rows and columns that are finished are updated too, and never read again.
  __device__ void subtract_pivot_row(int k, int first_live) {
    const int winner = common_.winners[k % 2];
    T* const u = common_.upper_row(k) + warp();
    Sides& sides = common_.sides[warp()][k];
    const auto is_live = [&](int c) { return c > first_live || column(c) >= k; };
    T multipliers[rows_each];
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      multipliers[r] = common_.multipliers[k % 2][row(r)];
      if (row(r) != winner) continue;
      waiting_[r] = false;
      sides = sides_[r];
#pragma unroll
      for (int c = first_live; c < columns_each; ++c) {
        if (is_live(c)) u[warps * c] = entries_[r][c];
      }
    }
    __syncwarp();
    const Sides known = sides;
#pragma unroll
    for (int c = first_live; c < columns_each; ++c) {
      const T above = u[warps * c];
#pragma unroll
      for (int r = 0; r < rows_each; ++r) {
        entries_[r][c] = minus_product(entries_[r][c], multipliers[r], above);
      }
    }
    if (!paired && !has_side()) return;
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      sides_[r].side = minus_product(sides_[r].side, multipliers[r], as_used(known.side));
    }
    if constexpr (paired) {
      // Only the first warp's probe is used, but in a real type it costs less than the test.
      if (!RealNumber<T> && warp() > 0) return;
#pragma unroll
      for (int r = 0; r < rows_each; ++r) {
        sides_[r].probe = minus_product(sides_[r].probe, multipliers[r], nudged(known.probe));
      }
    }
  }

  const StackTask<T>& task_;
  Common& common_;
  ExtremeBits* wholes_;
  int first_;
  // The shuffle shows the compiler that all lanes agree, which makes branches on it cheap.
  int warp_ = __shfl_sync(all_lanes, threadIdx.x / 32, 0);
  T entries_[rows_each][columns_each];
  Sides sides_[rows_each];
  bool waiting_[rows_each];
  float weight_ = 0;
};

template <class T, Probe Where>
constexpr int blocks_at_once = 65536 / threads / Share<T, Where>::registers;

template <class T, Probe Where>
__global__ __launch_bounds__(threads, (blocks_at_once<T, Where>)) void spread(
    const __grid_constant__ StackTask<T> task, ExtremeBits* wholes) {
  __shared__ typename Share<T, Where>::Common common;
  await_earlier_kernels();
  Share<T, Where> share(task, common, wholes);
  share.eliminate();
  share.measure_factors();
  share.substitute();
  share.deliver();
}

}  // namespace

void solve_spread(const Stream& stream, const Systems& systems, uint32_t* wholes) {
  dispatch<Complex>(systems.a.first.type, [&]<class T>(T) {
    const auto kernel = !systems.check                    ? spread<T, Probe::none>
                        : systems.x.first.columns < warps ? spread<T, Probe::in_last_warp>
                                                          : spread<T, Probe::beside_first_side>;
    launch(stream, kernel, {blocks_for(systems.x.count, 1), threads}, StackTask<T>(systems),
           reinterpret_cast<ExtremeBits*>(wholes));
  });
}

}  // namespace towline::kernels
