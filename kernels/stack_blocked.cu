// The steps for stacks of systems that are too large for one warp's registers. They work on a copy
// of each [a | b], and a grid's second dimension counts the systems.
#include "kernels/leaf.cuh"
#include "kernels/stack.cuh"
#include "kernels/stack_factors.hpp"

namespace towline::kernels {
namespace {

static_assert(sizeof(ExtremeBits) == extreme_words * sizeof(uint32_t));

constexpr int run = 8;
constexpr int gather_threads = 128;

// A lane copies a run of columns from one row at a time, so that either order reads whole sectors.
template <class T, class Note>
__device__ void copy_run(const Stacked<T>& from, int64_t left, int64_t end, int order, T* to,
                         int leading, const Note& note) {
  const auto width = static_cast<int>(min(end - left, int64_t{run}));
#pragma unroll 1
  for (int row = threadIdx.x % 32; row < order; row += 32) {
    const auto* next = reinterpret_cast<const std::byte*>(&from(blockIdx.y, row, left));
    T values[run];
#pragma unroll
    for (int j = 0; j < run; ++j, next += from.column_stride) {
      values[j] = j < width ? *reinterpret_cast<const T*>(next) : T{};
    }
#pragma unroll
    for (int j = 0; j < run; ++j) {
      if (j < width) to[row + j * leading] = values[j];
      note(j, values[j]);
    }
  }
}

// A warp for each run of a's columns, and then for each of b's. The first also writes the probe.
template <class T>
__global__ void gather(const __grid_constant__ StackTask<T> task, Stacked<T> work,
                       ExtremeBits* bits) {
  await_earlier_kernels();
  const int system = blockIdx.y;
  const int n = task.order;
  const auto leading = static_cast<int>(work.column_stride / sizeof(T));
  const int64_t left = (int64_t{blockIdx.x} * gather_threads + threadIdx.x) / 32 * run;
  const int64_t side = left - round_up(n, run);
  for (int row = threadIdx.x; row < n && left == 0 && task.check; row += 32) {
    work(system, row, int64_t{n} + task.sides) = T{stack_probe(row)};
  }
  if (left < n) {
    Real<T> sums[run]{};
    copy_run(task.a, left, n, n, &work(system, 0, left), leading,
             [&](int j, T entry) { sums[j] += magnitude(entry); });
    if (!task.check) return;
    lift(bits[system].norm, leading_bits(one_sum_each(sums)));
  } else if (side < task.sides) {
    uint32_t sizes[run]{};
    copy_run(task.b, side, task.sides, n, &work(system, 0, n + side), leading,
             [&](int j, T entry) { sizes[j] = max(sizes[j], nonzero_bits(entry)); });
    if (!task.check) return;
    ExtremeBits ours{};
#pragma unroll
    for (int j = 0; j < run; ++j) ours.note_side(largest_among<32>(sizes[j]));
    lift(bits[system].b, ours.b);
    lift(bits[system].negated_least_b, ours.negated_least_b);
  }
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
                                                                       int64_t stride, int order) {
  using Ours = LeafRows<T, Rows>;
  __shared__ typename Ours::Shared shared;
  __shared__ BlockExchange<typename Ours::Entry> exchange;
  __shared__ int32_t unwanted[Leaf::widest];
  await_earlier_kernels();
  task.a.data += blockIdx.y * stride;
  task.pivots = task.pivots != nullptr ? task.pivots + blockIdx.y * order : unwanted;
  task.moves = task.moves.of_system(blockIdx.y);
  Ours(task).factor(shared, exchange);
}

// A block for each right-hand side and for the probe, and a thread for each row. The unknowns are
// found a warp's worth at a time, from the bottom.
template <class T>
__global__ __launch_bounds__(widest_blocked) void back_substitute(Stacked<T> work, int order,
                                                                  int known, int sides, bool check,
                                                                  ExtremeBits* bits) {
  __shared__ T unknowns[widest_blocked];
  await_earlier_kernels();
  const int system = blockIdx.y;
  const int row = threadIdx.x;
  const bool present = row < order;
  const bool is_probe = check && static_cast<int>(blockIdx.x) == sides;
  const bool has_side = present && (is_probe || static_cast<int>(blockIdx.x) < sides);
  const T pivot = row < known ? work(system, row, row) : T{};
  const auto divisor = Divisor<T>::of(pivot, size_key(pivot));
  const auto divide = [&](T value) { return divisor.divide(nudged(value, is_probe ? 1 : 0)); };
  if (blockIdx.x == 0 && row < known && is_out_of_range<T>(size_key(pivot)))
    bits[system].bad_pivot = 1;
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
      subtract([&](int column) { return from_lane(divide(value), column % 32); });
      unknowns[row] = divide(value);
    }
    __syncthreads();
    if (row < min(top, known)) subtract([&](int column) { return unknowns[column]; });
  }
  if (has_side) work(system, row, int64_t{order} + blockIdx.x) = unknowns[row];
  if (is_probe) lift(bits[system].u, in_u);
}

// The 1-norms of the first `known` columns of L, with a warp for each run, and of the probe.
template <class T>
__global__ void weigh(Stacked<T> work, int order, int known, int64_t probe, ExtremeBits* bits) {
  await_earlier_kernels();
  const int system = blockIdx.y;
  const int left = (blockIdx.x * gather_threads + threadIdx.x) / 32 * run;
  if (left >= known) return;
  const auto leading = static_cast<int>(work.column_stride / sizeof(T));
  const T* const first = &work(system, 0, left);
  Real<T> sums[run]{};
#pragma unroll 1
  for (int row = left + threadIdx.x % 32; row < order; row += 32) {
#pragma unroll
    for (int j = 0; j < run; ++j) {
      sums[j] += magnitude(row > left + j ? first[row + j * leading] : T{});
    }
  }
  lift(bits[system].weight, leading_bits(1 + one_sum_each(sums)));
  if (left + run < known) return;
  Real<T> norm = 0;
  for (int row = threadIdx.x % 32; row < order; row += 32)
    norm += magnitude(work(system, row, probe));
  lift(bits[system].probe, leading_bits(sum_in_warp(norm)));
}

template <class T>
__global__ void deliver(const __grid_constant__ StackTask<T> task, Stacked<T> work,
                        const ExtremeBits* bits) {
  await_earlier_kernels();
  const int system = blockIdx.y;
  const int column = blockIdx.x;
  const Doubt doubt = bits[system].doubt(task, task.check);
  if (column == 0 && threadIdx.x == 0) task.report(system, doubt);
  if (!task.writes_x(doubt)) return;
  for (int row = threadIdx.x; row < task.order && column < task.sides; row += blockDim.x) {
    task.x(system, row, column) = work(system, row, int64_t{task.order} + column);
  }
}

}  // namespace

void gather_systems(const Stream& stream, const Systems& systems, Stack work, uint32_t* extremes) {
  const int64_t runs = divide_up(work.first.rows, run) + divide_up(systems.x.first.columns, run);
  dispatch<Complex>(work.first.type, [&]<class T>(T) {
    launch(stream, gather<T>,
           {{blocks_for(runs, gather_threads / 32), unsigned(work.count)}, gather_threads},
           StackTask<T>(systems), Stacked<T>(work), reinterpret_cast<ExtremeBits*>(extremes));
  });
}

int64_t factor_leaves(const Stream& stream, Stack a, Moves moves) {
  return factor_later_leaves(stream, a, moves, nullptr, 0);
}

int64_t factor_later_leaves(const Stream& stream, Stack a, Moves moves, int32_t* pivots,
                            int64_t done) {
  const int64_t rows = a.first.rows;
  return dispatch<Complex>(a.first.type, [&]<class T>(T) {
    const auto start = [&]<int Rows>() {
      const int64_t width = std::min<int64_t>(Leaf::width_for(sizeof(T), Rows), rows);
      launch(stream, leaf_in_block<T, Rows>,
             {{1, unsigned(a.count)}, 32 * blocks_for(rows, 32 * Rows)},
             {Columns<T>(a.first.column_range(0, width)),
              pivots != nullptr ? pivots + done : nullptr, to_int(done + 1), moves},
             a.stride / int64_t{sizeof(T)}, to_int(done + rows));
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
  const auto blocks = [&](int columns) { return dim3(std::max(columns, 1), unsigned(work.count)); };
  auto* const bits = reinterpret_cast<ExtremeBits*>(extremes);
  dispatch<Complex>(work.first.type, [&]<class T>(T) {
    launch(stream, back_substitute<T>,
           {blocks(to_int(work.first.columns) - order), 32 * blocks_for(order, 32)},
           Stacked<T>(work), order, to_int(known), sides, systems.check, bits);
    if (systems.check) {
      launch(stream, weigh<T>,
             {blocks(to_int(divide_up(known, run * gather_threads / 32))), gather_threads},
             Stacked<T>(work), order, to_int(known), int64_t{order} + sides, bits);
    }
    launch(stream, deliver<T>, {blocks(sides), 64}, StackTask<T>(systems), Stacked<T>(work), bits);
  });
}

}  // namespace towline::kernels
