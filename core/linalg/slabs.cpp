#include "core/linalg/slabs.hpp"

#include <numeric>
#include <thread>

#include "core/linalg/workspace.hpp"

namespace towline {
namespace {

bool can_hold_factors(const Source& a) {
  return a.expendable && a.gpu == on_host && a.view.is_aligned() &&
         (a.view.is_column_major() || a.view.transposed().is_column_major());
}

// Of `columns` with a panel of the factors. It leaves room for their products if it can.
std::optional<SlabPlan> plan_within(const Job& job, const Matrix& columns) {
  const int64_t room = job.room();
  const int64_t n = columns.rows;
  const int64_t share =
      room_for_products(job, {columns.type, n, columns.columns, SlabPlan::widest_panel}, room);
  const auto plan = SlabPlan::within(room - share, columns.type, n);
  return plan ? plan : SlabPlan::within(room, columns.type, n);
}

SlabPlan plan_for(const Job& job, const Matrix& a) {
  if (const auto plan = plan_within(job, a)) return *plan;
  fail(TOW_ERROR_OUT_OF_MEMORY, "there is no room for a, which takes ", a.bytes(),
       " bytes, or about ", SlabPlan::least_room(a.type, a.rows),
       " in slabs: ", job.describe_room(job.room()));
}

// The system would grant the memory, and end the process once it was used.
bool host_has_room(const Job& host, const Matrix& a) {
  constexpr int64_t worth_asking = 64 << 20;
  return a.bytes() < worth_asking ||
         a.bytes() - host.state().pool().usage(nullptr).kept <= host.device().free_bytes();
}

void require_host_room(const Job& host, const Matrix& a) {
  if (host_has_room(host, a)) return;
  fail(TOW_ERROR_OUT_OF_MEMORY, "there is no room for the factors of a, which take ", a.bytes(),
       " bytes: the host has ", host.device().free_bytes(),
       " bytes of memory left; overwrite_a lets a general matrix hold its own factors");
}

// Under a limit it does as a GPU would. And only in slabs does it factor a row-major matrix in
// place.
bool cpu_takes_slabs(const Job& host, const Matrix& a, bool in_place) {
  const int64_t limit = host.task().memory_limit();
  const bool wanted = (limit > 0 && a.bytes() > limit) ||
                      (in_place && !a.is_column_major() && !host_has_room(host, a));
  return wanted && SlabPlan::within(host.room(), a.type, a.rows);
}

// Shares out so many tasks on the host, with the chance to cancel between them.
void share_out(Job& host, int64_t count, FunctionRef<void(int64_t)> task) {
  const auto caller = std::this_thread::get_id();
  platform::parallel_for(host.threads(), count, [&](int64_t index) {
    if (std::this_thread::get_id() == caller) host.progress().report(0);
    task(index);
  });
}

// Through two buffers, so that the matrix itself is read and written only in runs.
void transpose_in_place(Job& host, const Matrix& a) {
  constexpr int64_t side = 128;
  constexpr int64_t leading = side + 4;
  share_out(host, divide_up(a.rows, side), [&](int64_t strip) {
    std::vector<std::byte> buffers(2 * leading * side * size_of(a.type));
    const auto put_aside = [&](const Matrix& block, size_t offset) {
      const Matrix copy =
          Matrix::column_major(&buffers[offset], a.type, block.rows, block.columns, leading);
      copy_on_host(block, copy);
      return copy;
    };
    const int64_t left = strip * side;
    const int64_t width = std::min(side, a.rows - left);
    for (int64_t top = left; top < a.rows; top += side) {
      const Matrix lower = a.block(top, left, std::min(side, a.rows - top), width);
      const Matrix upper = a.block(left, top, lower.columns, lower.rows);
      const Matrix was_lower = put_aside(lower, 0);
      copy_on_host(put_aside(upper, buffers.size() / 2).transposed(), lower);
      copy_on_host(was_lower.transposed(), upper);
    }
  });
}

// Row i ends up with what row order[i] held before the interchanges from `first` on.
std::vector<int32_t> order_after(const std::vector<int32_t>& pivots, int64_t first) {
  std::vector<int32_t> order(pivots.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t k = first; k < pivots.size(); ++k) std::swap(order[k], order[pivots[k]]);
  return order;
}

// Gives each panel of L the interchanges that came after it.
void finish_interchanges(Job& host, const Matrix& lu, const std::vector<int32_t>& pivots,
                         int64_t panel) {
  const int64_t n = lu.rows;
  const int64_t width = std::min<int64_t>(panel, 128);
  dispatch(lu.type, [&]<class T>(T) {
    share_out(host, (n - 1) / panel * panel / width, [&](int64_t group) {
      const int64_t top = (group * width / panel + 1) * panel;
      const std::vector<int32_t> order = order_after(pivots, top);
      std::vector<T> before(n);
      for (int64_t j = group * width; j < (group + 1) * width; ++j) {
        T* const column = lu.as<T>(0, j);
        std::copy(column + top, column + n, before.begin() + top);
        for (int64_t i = top; i < n; ++i) column[i] = before[order[i]];
      }
    });
  });
}

// The tiles of a triangle, in the order in which a solve needs them.
std::vector<Region> tiles_in_turn(const SlabPlan& plan, const Triangular& t) {
  const bool forwards = (t.half == Half::lower) == (t.transpose == Transpose::none);
  const int64_t panels = divide_up(plan.order, plan.panel);
  std::vector<Region> tiles;
  for (int64_t step = 0; step < panels; ++step) {
    const int64_t left = (forwards ? step : panels - 1 - step) * plan.panel;
    std::ranges::copy(plan.tiles_of(left, t.half, t.transpose), std::back_inserter(tiles));
  }
  return tiles;
}

// One step of x = inverse(t) x, where t's matrix is the tile that holds this region.
void substitute_tile(Queue& queue, const Region& region, const Triangular& t, Matrix x) {
  Matrix known = x.row_range(region.left, region.right());
  Matrix rest = x.row_range(region.top, region.bottom());
  if (region.top == region.left) return queue.solve_triangular(Side::left, t, rest);
  if (t.transpose != Transpose::none) std::swap(known, rest);
  queue.multiply({alone(t.matrix), alone(known), alone(rest), t.transpose, Transpose::none, -1, 1,
                  t.workspace});
}

}  // namespace

void in_core_or_in_slabs(Job& job, const Source& a, bool general,
                         FunctionRef<void(Job&, DeviceState*)> work) {
  const bool in_place = general && can_hold_factors(a);
  if (job.on_cpu()) {
    const bool slabs = cpu_takes_slabs(job, a.view, in_place);
    if (!in_place || (!slabs && !a.view.is_column_major())) require_host_room(job, a.view);
    return work(job, slabs ? &job.state() : nullptr);
  }
  const Outcome before = job.outcome();
  const int64_t writes = job.task().writes_to_inputs;
  try {
    return work(job, nullptr);
  } catch (const Error& error) {
    if (error.status() != TOW_ERROR_OUT_OF_MEMORY || job.task().writes_to_inputs > writes) throw;
  }
  job.collect();
  job.outcome() = before;
  plan_for(job, a.view);
  Job host(job.task(), on_host);
  if (!in_place) require_host_room(host, a.view);
  work(host, &job.state());
}

Lu factor_in_slabs(Job& host, DeviceState& slabs, const Source& a, bool cholesky, Inspect inspect,
                   std::vector<FactorColumn>& columns) {
  const int64_t n = a.view.rows;
  const bool in_place = can_hold_factors(a);
  const bool turned = in_place && !a.view.is_column_major();
  const StoredMatrix factors = in_place
                                   ? StoredMatrix{turned ? a.view.transposed() : a.view, a.block}
                                   : host.matrix(a.view.type, n, n);

  Job job(host.task(), slabs);
  const SlabPlan plan = plan_for(job, a.view);
  job.outcome().explain(text("a takes ", a.view.bytes(),
                             " bytes and the solve does not fit, so it went in slabs of ",
                             std::min(plan.slab, n), " columns from host memory"));
  const auto upright = [&]() -> Source {
    if (!turned) return a;
    host.before_writing(a.view.extent());
    transpose_in_place(host, factors.view);
    return a.transposed();
  };
  auto pivots = eliminate_in_slabs(job, plan, upright, factors.view, cholesky, inspect, columns);
  job.finish();
  if (cholesky) return {factors, {}};
  finish_interchanges(host, factors.view, pivots, plan.panel);
  return adopt_factors(host, factors, std::move(pivots));
}

bool solve_in_slabs(Job& host, DeviceState& slabs, const std::array<Triangular, 2>& steps,
                    Matrix x) {
  // The host solves for so few in less time than it takes to stage the factors.
  constexpr int64_t most_on_host = 4;
  if (x.columns <= most_on_host) return false;
  const std::string& name = slabs.device().traits().name;
  std::optional<Job> job;
  if (slabs.device().alive()) job.emplace(host.task(), slabs);
  const auto plan = job ? plan_within(*job, x) : std::nullopt;
  if (!plan) {
    host.outcome().explain(text(name, " could not take the slabs, so the CPU solved"));
    return false;
  }
  host.outcome().device = name.c_str();

  const Matrix room = job->matrix(x.type, x.rows, std::min(plan->slab, x.columns)).view;
  Copier copier(*job, Staging(steps[0].matrix.bytes(), host.threads(), true));
  Inflow inflow(copier, SlabPlan::slots_in, plan->tile_bytes);
  const Workspace workspace = plan->workspace(*job, room);
  const auto sweeps = static_cast<double>(2 * divide_up(x.columns, room.columns));
  double done = 0;
  for (int64_t left = 0; left < x.columns; left += room.columns) {
    const Matrix given = x.column_range(left, std::min(left + room.columns, x.columns));
    const Matrix group = room.column_range(0, given.columns);
    load(*job, Placed{given}, group);
    for (const Triangular& whole : steps) {
      const std::vector<Region> tiles = tiles_in_turn(*plan, whole);
      inflow.begin(std::ssize(tiles), [&](int64_t i) { return Placed{tiles[i].in(whole.matrix)}; });
      Triangular tile = whole;
      tile.workspace = workspace;
      for (const Region& region : tiles) {
        host.progress().report(0.9 * done / sweeps);
        tile.matrix = inflow.next();
        substitute_tile(job->queue(), region, tile, group);
        done += 1 / static_cast<double>(tiles.size());
      }
    }
    transfer(*job, {group, job->gpu()}, {given});
  }
  return true;
}

}  // namespace towline
