// Eigenvalues in three launches. One thread works out a matrix's sweeps, and few matrices of these
// orders fit in shared memory at once. So each waits in its far room while all are swept together.
#include "core/small/eigen.hpp"
#include "core/small/room.hpp"
#include "kernels/small.hpp"
#include "kernels/small_team.cuh"

namespace towline::kernels {
namespace {

using small::Sweep;

constexpr int most_team_lanes = 128;

template <class T>
__device__ small::EigenRecord<T> record_of(const SmallTask& task, int64_t member) {
  const Stack& far = small::far_room(task);
  small::Room<false> room(far.first.data + member * far.stride);
  return {task, room};
}

__device__ small::Member<Threads> whole_block() {
  return {Threads{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)}, blockIdx.x, true};
}

template <class T>
__global__ __launch_bounds__(most_team_lanes,
                             5) void make_tridiagonal(const __grid_constant__ SmallTask task) {
  extern __shared__ __align__(16) std::byte memory[];
  await_earlier_kernels();
  small::Room<false> room(memory);
  const small::Eigen<T> eigen(task, room);
  auto team = whole_block();
  const auto unit = eigen.make_tridiagonal(task, team);
  const auto record = record_of<T>(task, blockIdx.x);
  if (team.lane == 0) record.unit[0] = team.is_doubted() ? 0 : unit;
  small::share(team, 0, record.n, [&](int i) {
    record.d[i] = eigen.d()[i];
    record.e[i] = i + 1 < record.n ? eigen.e()[i] : 0;
#pragma unroll 4
    for (int j = 0; j < record.z.columns; ++j) record.z(i, j) = eigen.z()(i, j);
  });
}

// A thread's d and e, each with a spare place before and after. Odd, for the sake of the banks.
constexpr int numbers_for_sweeps(int n) { return 2 * n + 3; }

template <class T>
__global__ __launch_bounds__(32) void sweep(const __grid_constant__ SmallTask task) {
  using R = towline::Real<T>;
  extern __shared__ __align__(16) std::byte memory[];
  auto* const unused = reinterpret_cast<small::Rotation<R>*>(memory);
  await_earlier_kernels();
  const int64_t member = int64_t{blockIdx.x} * 32 + threadIdx.x;
  const bool present = member < task.in[0].count;
  const auto record = record_of<T>(task, present ? member : 0);
  const small::Line<R> d{reinterpret_cast<R*>(unused + 32) +
                         threadIdx.x * numbers_for_sweeps(record.n) + 1};
  const small::Line<R> e = d.from(record.n + 1);
  for (int i = 0; i < record.n && present; ++i) {
    d[i] = record.d[i];
    e[i] = record.e[i];
  }
  small::TridiagonalSweeps<R> sweeps(d, e, record.n);
  int made = 0;
  int turned = 0;
  // The vote keeps the lanes in step, from one sweep to the next.
  for (bool going = present; __any_sync(all_lanes, going);) {
    if (!going) continue;
    Sweep next{.state = Sweep::failed};
    if (made < record.most_sweeps() && turned < record.most_turns()) {
      next = sweeps.next(record.vectors ? record.turns.from(turned)
                                        : small::Line<small::Rotation<R>>{&unused[threadIdx.x], 0});
    }
    going = next.state == Sweep::going;
    if (!record.vectors && going) continue;
    record.sweeps[made++] = next;
    turned += next.count;
  }
  for (int i = 0; i < record.n && present; ++i) record.d[i] = d[i];
}

template <class T>
__global__ __launch_bounds__(most_team_lanes,
                             5) void turn_vectors(const __grid_constant__ SmallTask task) {
  extern __shared__ __align__(16) std::byte memory[];
  await_earlier_kernels();
  small::Room<false> room(memory);
  const small::Eigen<T> eigen(task, room);
  auto team = whole_block();
  const auto record = record_of<T>(task, blockIdx.x);
  small::share(team, 0, record.n, [&](int i) {
    eigen.d()[i] = record.d[i];
    for (int j = 0; j < record.z.columns; ++j) team.fetch(eigen.z()(i, j), record.z(i, j));
  });
  team.await();
  // Each sweep and its rotations are read while the one before is applied.
  const bool carries = record.vectors && team.lane < record.n;
  Sweep sweep = record.sweeps[0];
  auto turn = carries ? record.turns[team.lane] : small::Rotation<towline::Real<T>>{};
  for (int made = 1, turned = 0; sweep.state == Sweep::going; ++made) {
    if (carries) eigen.turns()[team.lane] = turn;
    turned += sweep.count;
    const Sweep next = record.sweeps[made];
    if (carries) turn = record.turns[turned + team.lane];
    team.sync();
    small::rotate(team, eigen.z(), sweep, eigen.turns());
    team.sync();
    sweep = next;
  }
  team.doubt_if(sweep.state == Sweep::failed || record.unit[0] == 0);
  eigen.deliver(task, team, record.unit[0]);
  if (team.lane == 0 && team.is_doubted()) append(task.doubts, blockIdx.x);
}

}  // namespace

void eigen_in_stages(const Stream& stream, const SmallTask& task, int bytes, int most_bytes) {
  static_assert(small::widest_staged <= most_team_lanes && small::narrowest_staged > 16);
  const int64_t count = task.in[0].count;
  const Grid teams{
      blocks_for(count, 1), static_cast<unsigned>(power_of_two_within(2 * task.rows() - 1)),
      Grid::independent, static_cast<unsigned>(bytes), static_cast<unsigned>(most_bytes)};
  dispatch<cuda::std::complex>(task.in[0].first.type, [&]<class T>(T) {
    const auto bytes_for = [](int n) -> unsigned {
      return 32 * (2 + numbers_for_sweeps(n)) * sizeof(towline::Real<T>);
    };
    launch(stream, make_tridiagonal<T>, teams, task);
    launch(stream, sweep<T>,
           {blocks_for(count, 32), 32, Grid::independent, bytes_for(task.rows()),
            bytes_for(small::widest_staged)},
           task);
    launch(stream, turn_vectors<T>, teams, task);
  });
}

}  // namespace towline::kernels
