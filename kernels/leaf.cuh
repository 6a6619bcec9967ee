// LU with partial pivoting of a few columns that stay in registers from start to end.
//
// Rows never move: each knows the position that the interchanges so far have given it. For each
// column, every block sends its best row whole to the others, and all pick the same winner, so a
// column costs one exchange. A step also rotates each row by one place, which keeps the current
// column in register 0 and lets the loop stay rolled.
#pragma once

#include "kernels/launch.cuh"

namespace towline::kernels {

template <class T, int Width>
struct alignas(16) Candidate {
  uint32_t key;  // 0 for no row, or else 1 + size_key
  uint32_t position;
  alignas(16) T row[Width];  // with its Divisor's inverse in place of the pivot

  // Piece 0 is the heading. Places from `live` on hold finished columns, and are sent as zeros so
  // that the update leaves them alone.
  __device__ uint4 piece(int index, int live) const {
    const uint4 words = reinterpret_cast<const uint4*>(this)[index];
    const int kept = live * words_in<T> - 4 * (index - 1);
    return {kept > 0 ? words.x : 0, kept > 1 ? words.y : 0, kept > 2 ? words.z : 0,
            kept > 3 ? words.w : 0};
  }
};

// The larger key wins, and then the earlier position, as in LAPACK.
struct Vote {
  uint32_t key = 0;
  uint32_t rank = ~0U;  // the position, then 8 bits that say whose vote it is

  static __device__ Vote of(uint32_t key, uint32_t position, uint32_t voter) {
    return {key, position << 8 | voter};
  }
  __device__ int position() const { return static_cast<int>(rank >> 8); }
  __device__ int voter() const { return static_cast<int>(rank & 255); }
  __device__ bool beats(Vote other) const {
    return key > other.key || (key == other.key && rank < other.rank);
  }
  __device__ Vote or_better(Vote other) const { return other.beats(*this) ? other : *this; }

  __device__ Vote best_in_warp() const {
#if __CUDA_ARCH__ >= 800
    const uint32_t best = __reduce_max_sync(all_lanes, key);
    return {best, __reduce_min_sync(all_lanes, key == best ? rank : ~0U)};
#else
    Vote best = *this;
    for (int mask = 16; mask > 0; mask /= 2) {
      best = best.or_better({__shfl_xor_sync(all_lanes, best.key, mask),
                             __shfl_xor_sync(all_lanes, best.rank, mask)});
    }
    return best;
#endif
  }

  template <class Candidate>
  static __device__ Vote among(const Candidate* candidates, int count) {
    const int lane = threadIdx.x % 32;
    return (lane < count ? of(candidates[lane].key, candidates[lane].position, lane) : Vote{})
        .best_in_warp();
  }
};

template <class T>
struct LeafTask {
  Columns<T> a;
  int32_t* pivots;
  int first;
  Moves moves;
};

template <class T, int Rows>
class LeafRows {
 public:
  static constexpr int width = Leaf::width_for(sizeof(T), Rows);
  using Entry = Candidate<T, width>;
  struct Shared {
    Entry nominee;
    uint2 votes[Leaf::most_threads / 32];
  };

  __device__ explicit LeafRows(const LeafTask<T>& task) : task_(task) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const bool present = origin(r) < task.a.rows;
      positions_[r] = present ? origin(r) : -1;
#pragma unroll
      for (int j = 0; j < width; ++j) {
        rows_[r][j] = present && j < task.a.columns ? task.a(origin(r), j) : T{};
      }
    }
  }

  // The second half of the steps has only half of the places to update.
  template <class Exchange>
  __device__ void factor(Shared& shared, Exchange& exchange) {
    const int early = min(task_.a.columns, width / 2);
    nominate<width>(0, shared, [](auto) {});
#pragma unroll 1
    for (int k = 0; k < early; ++k) step<width>(k, shared, exchange);
#pragma unroll 1
    for (int k = early; k < task_.a.columns; ++k) step<width / 2>(k, shared, exchange);
    store(early, task_.a.columns - early);
  }

 private:
  static __device__ int origin(int r) { return (blockIdx.x * Rows + r) * blockDim.x + threadIdx.x; }

  // The next column is updated first, and the others while its votes are counted.
  template <int Active, class Exchange>
  __device__ void step(int k, Shared& shared, Exchange& exchange) {
    Vote winner;
    constexpr int pieces = 1 + Active * words_in<T> / 4;
    const Entry& pivot = exchange.template elect<pieces>(k, shared.nominee, width - k, winner);
    const Divisor<T> divisor{Divisor<T>::scale_for(winner.key - 1), pivot.row[0]};
    T multipliers[Rows];
    T finished[Rows];
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      int& position = positions_[r];
      position = position == winner.position() ? k : position == k ? winner.position() : position;
      const bool below = position > k && winner.key > 1;
      const T quotient = divisor.divide(rows_[r][0]);
      multipliers[r] = below ? quotient : T{};
      finished[r] = below ? multipliers[r] : rows_[r][0];
    }
    if (threadIdx.x == k) own_pivot_ = winner.position();
    const auto update = [&](int begin, int end) {
#pragma unroll
      for (int j = begin; j < end; ++j) {
        const T u = pivot.row[j];
#pragma unroll
        for (int r = 0; r < Rows; ++r)
          rows_[r][j - 1] = minus_product(rows_[r][j], multipliers[r], u);
      }
    };
    constexpr int middle = Active / 2 + 1;
    update(1, 2);
    nominate<Active>(k + 1, shared, [&](auto is_last) {
      if (!is_last) return update(2, middle);
      update(middle, Active);
#pragma unroll
      for (int r = 0; r < Rows; ++r) rows_[r][Active - 1] = finished[r];
    });
  }

  // Finds the block's best row. `meanwhile` is called twice, and the rows are whole after that.
  template <int Active, class Work>
  __device__ void nominate(int k, Shared& shared, const Work& meanwhile) {
    Vote ours;
    T value{};
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const Vote vote =
          Vote::of(positions_[r] >= k ? size_key(rows_[r][0]) + 1 : 0, positions_[r], 0);
      if (r > 0 && !vote.beats(ours)) continue;
      ours = vote;
      value = rows_[r][0];
    }
    const int lane = threadIdx.x % 32;
    Vote best = ours.best_in_warp();
    meanwhile(std::false_type{});
    if (lane == 0) shared.votes[threadIdx.x / 32] = {best.key, best.rank};
    __syncthreads();
    const uint2 seen = shared.votes[min(lane, blockDim.x / 32 - 1)];
    best = Vote{seen.x, seen.y}.best_in_warp();
    const T inverse = Divisor<T>::of(value, ours.key - 1).inverse;
    meanwhile(std::true_type{});
    if (threadIdx.x == 0) {
      shared.nominee.key = best.key;
      shared.nominee.position = best.position();
    }
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (positions_[r] != best.position()) continue;
#pragma unroll
      for (int j = 0; j < Active; ++j) shared.nominee.row[j] = j == 0 ? inverse : rows_[r][j];
    }
    __syncthreads();
  }

  __device__ void store(int early_steps, int late_steps) const {
    const int columns = task_.a.columns;
    if (blockIdx.x == 0 && threadIdx.x < columns)
      task_.pivots[threadIdx.x] = task_.first + own_pivot_;
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (positions_[r] < 0) continue;
      if (positions_[r] < columns) task_.moves.sources[positions_[r]] = origin(r);
      if (origin(r) < columns) task_.moves.destinations[origin(r)] = positions_[r];
#pragma unroll
      for (int j = 0; j < width; ++j) {
        const unsigned place = j < width / 2 ? unsigned(j + late_steps) % (width / 2) : j;
        const int column = (place + early_steps) % width;
        if (column < columns) task_.a(positions_[r], column) = rows_[r][j];
      }
    }
  }

  const LeafTask<T>& task_;
  T rows_[Rows][width];
  int positions_[Rows];  // -1 past the panel's end
  int own_pivot_ = 0;    // of the step with this thread's number
};

// Calls `body` with a zero of the type, and the rows for each thread as a constant.
template <class Body>
void dispatch_leaf(Type type, int rows_each, const Body& body) {
  dispatch<Complex>(type, [&](auto zero) {
    if (rows_each == 1) return body(zero, std::integral_constant<int, 1>{});
    if (rows_each == 2) return body(zero, std::integral_constant<int, 2>{});
    if (rows_each == 4) return body(zero, std::integral_constant<int, 4>{});
    return body(zero, std::integral_constant<int, Leaf::most_rows_each>{});
  });
}

}  // namespace towline::kernels
