#include "core/ops/small_stack.hpp"

#include <algorithm>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/runtime/choice.hpp"
#include "core/runtime/pieces.hpp"

namespace towline::ops {

bool is_usable(const Job& job, const PlacedStack& stack) {
  return stack.gpu == job.gpu() && stack.view.first.is_aligned() &&
         stack.view.stride % size_of(stack.view.first.type) == 0;
}

PlacedStack place_on(Job& job, const PlacedStack& stack) {
  if (is_usable(job, stack)) return stack;
  const bool repeats = stack.view.stride == 0;
  PlacedStack packed{stack.view, job.gpu()};
  Matrix& first = packed.view.first;
  std::array<std::pair<int64_t, int64_t*>, 3> axes{
      {{first.rows, &first.row_stride},
       {first.columns, &first.column_stride},
       {repeats ? 1 : packed.view.count, &packed.view.stride}}};
  std::ranges::sort(axes, {}, [](const auto& axis) { return std::abs(*axis.second); });
  int64_t bytes = size_of(first.type);
  for (const auto& [length, stride] : axes) *stride = std::exchange(bytes, bytes * length);
  if (repeats) packed.view.stride = 0;
  first.data = job.allocate(bytes).get();
  return packed;
}

void move(Job& job, const PlacedStack& from, const PlacedStack& to) {
  if (from.view.first.data == to.view.first.data || from.view.first.empty()) return;
  const int64_t count = to.view.stride == 0 ? 1 : to.view.count;
  copy_apart(job, from.range(0, count).array(), to.range(0, count).array());
}

Stack pack(Job& job, const PlacedStack& source, Half half, Above above) {
  const PlacedStack near = place_on(job, source);
  move(job, source, near);
  const Matrix& a = source.view.first;
  const int64_t count = source.view.count;
  const Stack packed{
      Matrix::column_major(job.allocate(count * a.bytes()).get(), a.type, a.rows, a.columns), count,
      a.bytes()};
  job.queue().algebra().copy_lower(half == Half::lower ? near.view : transposed(near.view), packed,
                                   above);
  return packed;
}

void unpack(Job& job, Stack packed, const PlacedStack& destination, Half half, Above above) {
  const PlacedStack near = place_on(job, destination);
  if (above == Above::kept) move(job, destination, near);
  job.queue().algebra().copy_lower(packed, half == Half::lower ? near.view : transposed(near.view),
                                   above);
  move(job, near, destination);
}

bool SmallStack::suits(int64_t most_order) const {
  const int64_t n = a.shape[a.rank - 1];
  const auto is_harmless = [&](const Array& output) {
    return !output.extent().overlaps(a.extent()) ||
           (output.data == a.data && output.same_shape(a) && output.strides == a.strides);
  };
  return n == a.shape[a.rank - 2] && n <= most_order && a.count() > n * n && is_harmless(x.array) &&
         is_harmless(b.array);
}

// On host arrays, an H100 draws level with its host's 16 cores at about these sizes.
bool SmallStack::is_large() const {
  constexpr int64_t smallest = 32;
  constexpr int64_t least_work = 1 << 26;  // the count times the cube of the order
  const int64_t n = a.shape[a.rank - 1];
  return n >= smallest && a.count() >= least_work / n;
}

void SmallStack::run(Call& call, const char* method, bool large,
                     FunctionRef<void(Job&, const Run&, Findings&)> work) const {
  const BatchShape shape = BatchShape::broadcast({{a, 2}});
  const Runs runs(shape, {a, 2}, b, x, INT64_MAX);
  Findings findings(call, shape);
  const Array* const status = call.status ? &*call.status : &a;
  run_on_best_device(call, {&a, &x.array, &b.array, status}, large, [&](Job& job) {
    call.outcome.method = method;
    call.input_spent = x.array.extent().overlaps(a.extent());
    findings.clear();
    const bool resident = std::max({a.gpu, x.array.gpu, b.array.gpu}) != on_host;
    const std::vector<Station*> stations = stations_for_pieces(job, !resident);
    const int lanes = lanes_for(job, std::ssize(stations));
    // The CPU's pieces stay in its cache. On a GPU a matrix is held up to three times.
    const int64_t room =
        job.gpu() == on_host ? 256 << 10 : call.room(int64_t{96} * lanes << 20) / lanes / 3;
    // The host reads every pivot, and does that for one piece while the device has another.
    constexpr int64_t most_pivots = 1 << 16;
    const Matrix first = Stacked{a, 2}.first();
    const int64_t most = std::clamp<int64_t>(room / first.bytes(), 1, most_pivots / first.rows);
    run_pieces(call, lanes, runs.count_pieces(most), [&](Call& part, int64_t index) {
      Job own(part, *stations[index % stations.size()]);
      work(own, runs.piece(most, index), findings);
      own.finish();
    });
    findings.conclude(job);
  });
}

}  // namespace towline::ops
