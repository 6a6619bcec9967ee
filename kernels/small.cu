// Gives each small matrix a team of threads, and room in shared memory. A block is one warp with
// several teams in it, or one team.
#include <cuda/std/complex>

#include "core/small/work.hpp"
#include "kernels/fetch.cuh"
#include "kernels/launch.cuh"
#include "kernels/small.hpp"

namespace towline::kernels {
namespace {

using small::Line;

constexpr int most_lanes = 256;

struct Threads {
  __device__ void sync() const { lanes > 32 ? __syncthreads() : __syncwarp(); }
  __device__ bool any(bool flag) const { return __any_sync(all_lanes, flag); }
  template <class T>
  __device__ void fetch(T& to, const T& from) const {
    fetch_cached(to, from);
  }
  __device__ void await() const {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    sync();
  }

  template <class T>
  __device__ bool factor_by_library(small::Tile<T>, Line<int>) const {
    return false;
  }

  // In these each warp goes through all of the terms, so that none waits for another.
  template <class Term>
  __device__ auto sum(int count, const Term& term) const {
    decltype(term(0)) total{};
    each_term(count, [&](int i) { total += term(i); });
    each_partner([&](int mask) { total += exchanged(total, mask); });
    return total;
  }
  template <class Term>
  __device__ auto largest(int count, const Term& term) const {
    auto most = -small::infinite<decltype(term(0))>;
    each_term(count, [&](int i) { most = std::max(most, term(i)); });
    return largest_held(most);
  }
  template <class R>
  __device__ R largest_held(R most) const {
    each_partner([&](int mask) { most = std::max(most, exchanged(most, mask)); });
    return most;
  }
  template <class Term>
  __device__ int place_of_largest(int count, const Term& term) const {
    decltype(term(0)) most = -1;
    int place = 0;
    const auto consider = [&](auto size, int other) {
      const bool better = size > most || (size == most && other < place);
      most = better ? size : most;
      place = better ? other : place;
    };
    each_term(count, [&](int i) { consider(term(i), i); });
    each_partner([&](int mask) { consider(exchanged(most, mask), exchanged(place, mask)); });
    return place;
  }

  // In these two, several loads come before any store, which the compiler could not move them past.
  template <class T, class Change>
  __device__ void change(Line<T> line, int length, const Change& changed) const {
    int i = 0;
#pragma unroll 1
    for (; i + 4 <= length; i += 4) {
      T values[4];
#pragma unroll
      for (int t = 0; t < 4; ++t) values[t] = changed(i + t, line[i + t]);
#pragma unroll
      for (int t = 0; t < 4; ++t) line[i + t] = values[t];
    }
#pragma unroll 1
    for (; i < length; ++i) line[i] = changed(i, line[i]);
  }
  template <class T, class Turn>
  __device__ void rotate(small::Tile<T> a, int count, Line<Turn> turns) const {
    small::share(*this, 0, a.rows, [&](int i) {
      T carried = a(i, 0);
      change(a.transposed().column(i), count, [&](int t, T) {
        T result = carried;
        turns[t].apply(result, carried = a(i, t + 1));
        return result;
      });
      a(i, count) = carried;
    });
  }

  template <class T>
  static __device__ T exchanged(T value, int mask) {
    if constexpr (is_complex_v<T>) {
      return {exchanged(value.real(), mask), exchanged(value.imag(), mask)};
    } else {
      return __shfl_xor_sync(all_lanes, value, mask);
    }
  }
  template <class Body>
  __device__ void each_term(int count, const Body& body) const {
#pragma unroll 1
    for (int i = lane % 32; i < count; i += min(lanes, 32)) body(i);
  }
  template <class Body>
  __device__ void each_partner(const Body& body) const {
#pragma unroll 1
    for (int mask = min(lanes, 32) / 2; mask > 0; mask /= 2) body(mask);
  }

  int lane;
  int lanes;
};

// Fewer let a thread have more registers, which only a substitution gains from.
template <class Algorithm>
constexpr int blocks_at_once = 3;
template <class T>
constexpr int blocks_at_once<small::Substitution<T>> = 2;

template <class Algorithm>
__global__ __launch_bounds__(most_lanes, blocks_at_once<Algorithm>) void each_member(
    const __grid_constant__ SmallTask task, int lanes, int bytes) {
  extern __shared__ __align__(16) std::byte memory[];
  await_earlier_kernels();
  const int team = threadIdx.x / lanes;
  const int64_t index = int64_t{blockIdx.x} * (blockDim.x / lanes) + team;
  const bool real = index < task.in[0].count;
  small::Room<false> room(memory + team * bytes);
  small::Member member(Threads{static_cast<int>(threadIdx.x) - team * lanes, lanes},
                       real ? index : task.in[0].count - 1, real);
  Algorithm(task, room).run(task, member);
  if (real && member.lane == 0 && member.is_doubted())
    task.doubts.places[atomicAdd(task.doubts.length, 1)] = static_cast<int32_t>(index);
}

// Measured on an H100.
int lanes_for(const SmallTask& task) {
  const int64_t longest = std::max(task.rows(), task.columns());
  const int64_t lanes = power_of_two_within(2 * longest - 1);
  const bool real = !is_complex(task.in[0].first.type);
  if (task.work == SmallWork::substitution) {
    const int64_t sides = std::min<int64_t>(task.in[1].first.columns, SmallTask::most_sides);
    const int64_t for_rows = longest <= 4 ? 1 : lanes / (real && longest > 32 ? 4 : 2);
    return to_int(std::max(for_rows, power_of_two_within(sides)));
  }
  // One thread of a team does the sweeps, so smaller teams leave fewer idle.
  const bool sweeps = task.work == SmallWork::eigen || task.work == SmallWork::singular;
  if (real && sweeps && longest > 4 && longest <= (SmallTask::has(task.out[1]) ? 8 : 16))
    return to_int(lanes / 4);
  if (longest <= 4) return task.work == SmallWork::qr || task.work == SmallWork::cholesky ? 2 : 1;
  return to_int(longest <= 16 ? lanes / 2 : std::min<int64_t>(lanes, most_lanes));
}

}  // namespace

void work_on_small(const Stream& stream, const SmallTask& task, int bytes, int most_bytes) {
  if (suits_registers(task)) return factor_in_registers(stream, task);
  int lanes = lanes_for(task);
  // An odd multiple of this between the teams of a warp keeps them in different banks.
  const auto padded = [&] {
    const int64_t unit = std::max<int64_t>(lanes * size_of(task.in[0].first.type), 16);
    return to_int(lanes >= 32 ? bytes : (divide_up(bytes, unit) | 1) * unit);
  };
  while (lanes < 32 && 32 / lanes * padded() > most_bytes / 4) lanes *= 2;
  const unsigned teams = std::max(32 / lanes, 1);
  small::with_algorithm<cuda::std::complex>(
      task, [&]<class Algorithm>(std::type_identity<Algorithm>) {
        launch(stream, each_member<Algorithm>,
               {blocks_for(task.in[0].count, teams), teams * lanes, Grid::independent,
                teams * padded(), static_cast<unsigned>(most_bytes)},
               task, lanes, padded());
      });
}

}  // namespace towline::kernels
