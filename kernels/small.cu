// Gives each small matrix a team of threads, and room in shared memory. A block is one warp with
// several teams in it, or one team.
#include "core/small/room.hpp"
#include "core/small/work.hpp"
#include "kernels/small.hpp"
#include "kernels/small_team.cuh"

namespace towline::kernels {
namespace {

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
  if (real && member.lane == 0 && member.is_doubted()) append(task.doubts, index);
}

template <class Algorithm>
constexpr bool has_far_form = false;
template <class T>
constexpr bool has_far_form<small::Qr<T>> = true;
template <class T>
constexpr bool has_far_form<small::Singular<T>> = true;

template <class Algorithm>
__global__ __launch_bounds__(most_lanes,
                             4) void each_far_member(const __grid_constant__ SmallTask task) {
  extern __shared__ __align__(16) std::byte memory[];
  await_earlier_kernels();
  const Stack& far = small::far_room(task);
  small::SplitRoom<false> room{small::Room<false>(memory),
                               small::Room<false>(far.first.data + blockIdx.x * far.stride)};
  small::Member member(FarThreads{{static_cast<int>(threadIdx.x), most_lanes}}, blockIdx.x, true);
  Algorithm(task, room).run(task, member);
  if (member.lane == 0 && member.is_doubted()) append(task.doubts, blockIdx.x);
}

// Measured on an H100.
int lanes_for(const SmallTask& task) {
  const int64_t longest = std::max(task.rows(), task.columns());
  const int64_t lanes = power_of_two_within(2 * longest - 1);
  const bool real = !is_complex(task.in[0].first.type);
  if (task.work == SmallWork::substitution) {
    const int64_t sides = std::min<int64_t>(task.in[1].first.columns, SmallTask::most_sides);
    const bool thinly = longest > 32 ? real : sides <= 2 && (real || longest > 8);
    const int64_t rows_each = small::has_deep_lanes(task) ? 8 : thinly ? 4 : 2;
    const int64_t for_rows = longest <= 4 ? 1 : lanes / rows_each;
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
  if (task.work == SmallWork::eigen && small::lies_far(task))
    return eigen_in_stages(stream, task, bytes, most_bytes);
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
        if constexpr (has_far_form<Algorithm>) {
          if (small::lies_far(task)) {
            return launch(stream, each_far_member<Algorithm>,
                          {blocks_for(task.in[0].count, 1), most_lanes, Grid::independent,
                           static_cast<unsigned>(bytes), static_cast<unsigned>(most_bytes)},
                          task);
          }
        }
        launch(stream, each_member<Algorithm>,
               {blocks_for(task.in[0].count, teams), teams * lanes, Grid::independent,
                teams * padded(), static_cast<unsigned>(most_bytes)},
               task, lanes, padded());
      });
}

}  // namespace towline::kernels
