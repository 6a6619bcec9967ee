// The steps for stacks of systems that are too large for one warp's registers. They work on a copy
// of each [a | b], and a grid's second dimension counts the systems.
#include "kernels/leaf.cuh"
#include "kernels/stack.cuh"

namespace towline::kernels {
namespace {

static_assert(sizeof(ExtremeBits) == extreme_words * sizeof(uint32_t));

constexpr int run = 8;
constexpr int gather_threads = 128;

// A thread takes a run of columns from one row, so that either order reads whole sectors.
template <class T>
__global__ void gather(const __grid_constant__ StackTask<T> task, Stacked<T> work,
                       ExtremeBits* bits) {
  await_earlier_kernels();
  const int system = blockIdx.y;
  const int64_t index = int64_t{blockIdx.x} * gather_threads + threadIdx.x;
  const int row = static_cast<int>(index % task.order);
  const int64_t left = index / task.order * run;
  const int64_t columns = int64_t{task.order} + task.sides;
  T values[run];
#pragma unroll
  for (int j = 0; j < run; ++j) {
    values[j] = left + j < task.order ? task.a(system, row, left + j)
                : left + j < columns  ? task.b(system, row, left + j - task.order)
                                      : T{};
  }
  uint32_t in_a = 0;
  uint32_t in_b = 0;
#pragma unroll
  for (int j = 0; j < run; ++j) {
    if (left + j < columns) work(system, row, left + j) = values[j];
    in_a = max(in_a, left + j < task.order ? leading_bits(values[j]) : 0);
    in_b = max(in_b, left + j < task.order ? 0 : leading_bits(values[j]));
  }
  lift(bits[system].a, in_a);
  lift(bits[system].b, in_b);
}

template <class Entry>
struct BlockExchange {
  Entry elected;

  template <int Pieces>
  __device__ const Entry& elect(int /*step*/, const Entry& ours, int live, Vote& winner) {
    for (int index = threadIdx.x; index < Pieces; index += blockDim.x) {
      reinterpret_cast<uint4*>(&elected)[index] = ours.piece(index, live);
    }
    __syncthreads();
    winner = Vote::of(ours.key, ours.position, 0);
    return elected;
  }
};

template <class T, int Rows>
__global__ __launch_bounds__(Leaf::most_threads, 1) void leaf_in_block(LeafTask<T> task,
                                                                       int64_t stride) {
  using Ours = LeafRows<T, Rows>;
  __shared__ typename Ours::Nominees nominees;
  __shared__ BlockExchange<typename Ours::Entry> exchange;
  __shared__ int32_t pivots[Leaf::widest];  // b is swapped along with a, so no one needs them
  await_earlier_kernels();
  task.a.data += blockIdx.y * stride;
  task.pivots = pivots;
  task.moves = task.moves.of_system(blockIdx.y);
  Ours(task).factor(nominees, exchange);
}

// A block for each right-hand side, and a thread for each row. The unknowns are found a warp's
// worth at a time, from the bottom.
template <class T>
__global__ __launch_bounds__(widest_blocked) void back_substitute(Stacked<T> work, int order,
                                                                  int known, int sides,
                                                                  ExtremeBits* bits) {
  __shared__ T unknowns[widest_blocked];
  await_earlier_kernels();
  const int system = blockIdx.y;
  const int row = threadIdx.x;
  const bool present = row < order;
  const bool has_side = present && static_cast<int>(blockIdx.x) < sides;
  const T pivot = row < known ? work(system, row, row) : T{};
  const auto divisor = Divisor<T>::of(pivot, size_key(pivot));
  uint32_t in_u = leading_bits(pivot);
  T value = has_side ? work(system, row, int64_t{order} + blockIdx.x) : T{};
  for (int top = (order - 1) / 32 * 32; top >= 0; top -= 32) {
    const auto subtract = [&](const auto& unknown) {
      for (int left = top + 32 - run; left >= top; left -= run) {
        T entries[run];
#pragma unroll
        for (int j = 0; j < run; ++j) {
          entries[j] = left + j > row && left + j < order ? work(system, row, left + j) : T{};
        }
#pragma unroll
        for (int j = run - 1; j >= 0; --j) {
          if (left + j >= order) continue;
          const T solved = unknown(left + j);
          if (left + j > row) value = minus_product(value, entries[j], solved);
          in_u = max(in_u, leading_bits(entries[j]));
        }
      }
    };
    if (row / 32 * 32 == top && top >= known) {
      unknowns[row] = value;
    } else if (row / 32 * 32 == top) {
      subtract([&](int column) { return from_lane(divisor.divide(value), column % 32); });
      unknowns[row] = divisor.divide(value);
    }
    __syncthreads();
    if (row < min(top, known)) subtract([&](int column) { return unknowns[column]; });
  }
  if (has_side) work(system, row, int64_t{order} + blockIdx.x) = unknowns[row];
  lift(bits[system].x, has_side ? leading_bits(unknowns[row]) : 0);
  if (blockIdx.x > 0) return;
  lift(bits[system].u, in_u);
  lift(bits[system].inverted_pivot, row < known ? ~pivot_bits(pivot) : 0);
}

template <class T>
__global__ void deliver(const __grid_constant__ StackTask<T> task, Stacked<T> work,
                        const ExtremeBits* bits) {
  await_earlier_kernels();
  const int system = blockIdx.y;
  const int column = blockIdx.x;
  const tow_status code = bits[system].verdict(task);
  if (column == 0 && threadIdx.x == 0) {
    task.codes[system] = code;
    if (code != TOW_OK) *task.trouble = 1;
  }
  for (int row = threadIdx.x; row < task.order && column < task.sides; row += blockDim.x) {
    task.x(system, row, column) =
        code < 0 ? not_a_number<T>() : work(system, row, int64_t{task.order} + column);
  }
}

}  // namespace

void gather_systems(const Stream& stream, const Systems& systems, Stack work, uint32_t* extremes) {
  const int64_t runs = work.first.rows * divide_up(work.first.columns, run);
  dispatch<Complex>(work.first.type, [&]<class T>(T) {
    launch(stream, gather<T>,
           {{blocks_for(runs, gather_threads), unsigned(work.count)}, gather_threads},
           StackTask<T>(systems), Stacked<T>(work), reinterpret_cast<ExtremeBits*>(extremes));
  });
}

int64_t factor_leaves(const Stream& stream, Stack a, Moves moves) {
  const int64_t rows = a.first.rows;
  return dispatch<Complex>(a.first.type, [&]<class T>(T) {
    const auto start = [&]<int Rows>() {
      const int64_t width = std::min<int64_t>(Leaf::width_for(sizeof(T), Rows), rows);
      launch(stream, leaf_in_block<T, Rows>,
             {{1, unsigned(a.count)}, 32 * blocks_for(rows, 32 * Rows)},
             {Columns<T>(a.first.column_range(0, width)), nullptr, 0, moves},
             a.stride / int64_t{sizeof(T)});
      return width;
    };
    static_assert(widest_blocked == 2 * Leaf::most_threads);
    return rows <= Leaf::most_threads ? start.template operator()<1>()
                                      : start.template operator()<2>();
  });
}

void finish_systems(const Stream& stream, const Systems& systems, Stack work, int64_t known,
                    uint32_t* extremes) {
  const int order = to_int(work.first.rows);
  const int sides = to_int(systems.x.first.columns);
  const dim3 blocks(std::max(sides, 1), unsigned(work.count));
  auto* const bits = reinterpret_cast<ExtremeBits*>(extremes);
  dispatch<Complex>(work.first.type, [&]<class T>(T) {
    launch(stream, back_substitute<T>, {blocks, 32 * blocks_for(order, 32)}, Stacked<T>(work),
           order, to_int(known), sides, bits);
    launch(stream, deliver<T>, {blocks, 64}, StackTask<T>(systems), Stacked<T>(work), bits);
  });
}

}  // namespace towline::kernels
