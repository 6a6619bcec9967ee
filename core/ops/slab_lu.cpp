#include "core/ops/slab_lu.hpp"

#include <algorithm>
#include <numeric>
#include <thread>

#include "core/ops/slab_elimination.hpp"
#include "core/platform/workers.hpp"

namespace towline::ops {
namespace {

bool can_hold_factors(const Input& input) {
  const Placed& a = input.matrix;
  return input.expendable && a.gpu == on_host && a.view.is_aligned() &&
         (a.view.is_column_major() || a.view.transposed().is_column_major());
}

SlabPlan plan_for(const Job& job, const Matrix& a) {
  const int64_t room = room_for(job);
  if (const auto plan = SlabPlan::within(room, a.type, a.rows)) return *plan;
  fail(TOW_ERROR_OUT_OF_MEMORY, "there is no room for a, which takes ", a.bytes(),
       " bytes, or about ", SlabPlan::least_room(a.type, a.rows),
       " in slabs: ", describe_room(job, room));
}

// The system would grant the memory, and end the process once it was used.
bool host_has_room(const Job& host, const Matrix& a) {
  constexpr int64_t worth_asking = 64 << 20;
  return a.bytes() < worth_asking ||
         a.bytes() - host.station().pool().usage(nullptr).kept <= host.device().free_bytes();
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
  const int64_t limit = host.call().context->account()->limit;
  const bool wanted = (limit > 0 && a.bytes() > limit) ||
                      (in_place && !a.is_column_major() && !host_has_room(host, a));
  return wanted && SlabPlan::within(room_for(host), a.type, a.rows);
}

// Shares out so many tasks on the host, with the chance to cancel between them.
void share_out(Job& host, int64_t count, FunctionRef<void(int64_t)> task) {
  const auto caller = std::this_thread::get_id();
  platform::parallel_for(host.threads(), count, [&](int64_t index) {
    if (std::this_thread::get_id() == caller) host.call().progress.report(0);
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

// The tiles of one triangle, in the order in which a solve needs them.
std::vector<Region> sweep(const SlabPlan& plan, Triangle triangle, Transpose transpose) {
  const bool forwards = (triangle == Triangle::unit_lower) == (transpose == Transpose::none);
  const int64_t panels = divide_up(plan.order, plan.panel);
  std::vector<Region> tiles;
  for (int64_t step = 0; step < panels; ++step) {
    const int64_t left = (forwards ? step : panels - 1 - step) * plan.panel;
    std::ranges::copy(plan.tiles_of(left, triangle, transpose), std::back_inserter(tiles));
  }
  return tiles;
}

}  // namespace

void in_core_or_in_slabs(Job& job, Input input, FunctionRef<void(Job&, const Input&)> work) {
  Call& call = job.call();
  const Matrix& a = input.matrix.view;
  const bool in_place = can_hold_factors(input) && call.assume_a == TOW_ASSUME_GENERAL;
  if (job.gpu() == on_host) {
    if (cpu_takes_slabs(job, a, in_place)) input.slabs = &job.station();
    if (!in_place || (input.slabs == nullptr && !a.is_column_major())) require_host_room(job, a);
    return work(job, input);
  }
  const Outcome before = call.outcome;
  try {
    return work(job, input);
  } catch (const Error& error) {
    if (error.status() != TOW_ERROR_OUT_OF_MEMORY || call.input_spent) throw;
  }
  job.collect();
  call.outcome = before;
  plan_for(job, a);
  Job host(call, Station::cpu());
  if (!in_place) require_host_room(host, a);
  input.slabs = &job.station();
  work(host, input);
}

void factor_in_slabs(Job& host, const Input& input, Factors& made) {
  Call& call = host.call();
  Placed a = input.matrix;
  const int64_t n = a.view.rows;
  const bool in_place = can_hold_factors(input);
  const auto before_writing = [&] { call.input_spent |= in_place && !input.block; };
  StoredMatrix factors = in_place ? StoredMatrix{a.view, input.block}
                                  : StoredMatrix::allocate(host, a.view.type, n, n);

  Job job(call, *input.slabs);
  const SlabPlan plan = plan_for(job, a.view);
  made.lu.slabs = input.slabs;
  call.outcome.method = made.method();
  call.outcome.explain(text("a takes ", a.view.bytes(),
                            " bytes and the solve does not fit, so it went in slabs of ",
                            std::min(plan.slab, n), " columns from host memory"));
  std::vector<int32_t> pivots;
  {
    SlabElimination elimination(job, plan, a.view.type, made.cholesky);
    if (in_place && !a.view.is_column_major()) {
      before_writing();
      a.view = factors.view = a.view.transposed();
      transpose_in_place(host, a.view);
    }
    pivots = elimination.run(a, factors.view, before_writing);
    made.norm = elimination.norm();
    made.columns = elimination.columns();
  }
  job.finish();
  made.lu.factors = factors;
  if (made.cholesky) return;
  finish_interchanges(host, factors.view, pivots, plan.panel);
  made.lu = adopt_factors(host, factors, std::move(pivots));
  made.lu.slabs = input.slabs;
}

bool solve_in_slabs(Job& host, const Lu& lu, std::array<Substitution, 2> steps, Matrix x) {
  Call& call = host.call();
  const Matrix& factors = lu.factors.view;
  // The host solves for so few in less time than it takes to stage the factors.
  constexpr int64_t most_on_host = 4;
  if (x.columns <= most_on_host) return false;
  std::optional<Job> job;
  std::optional<SlabPlan> plan;
  if (lu.slabs->device().alive()) {
    job.emplace(call, *lu.slabs);
    plan = SlabPlan::within(room_for(*job), x.type, x.rows);
  }
  if (!plan) {
    call.outcome.explain(
        text(lu.slabs->device().traits().name, " could not take the slabs, so the CPU solved"));
    return false;
  }
  call.outcome.device = job->device().traits().name.c_str();

  const Matrix room =
      StoredMatrix::allocate(*job, x.type, x.rows, std::min(plan->slab, x.columns)).view;
  Ferry ferry(*job, factors.bytes());
  Inflow inflow(ferry, SlabPlan::slots_in, plan->tile_bytes);
  const auto sweeps = static_cast<double>(2 * divide_up(x.columns, room.columns));
  double done = 0;
  for (int64_t left = 0; left < x.columns; left += room.columns) {
    const Matrix given = x.column_range(left, std::min(left + room.columns, x.columns));
    const Matrix group = room.column_range(0, given.columns);
    transfer(*job, {given}, {group, job->gpu()});
    for (const auto [triangle, transpose] : steps) {
      const std::vector<Region> tiles = sweep(*plan, triangle, transpose);
      inflow.begin(std::ssize(tiles), [&](int64_t i) { return Placed{tiles[i].in(factors)}; });
      for (const Region& region : tiles) {
        call.progress.report(0.9 * done / sweeps);
        const Matrix tile = inflow.next();
        substitute_tile(job->queue(), region, tile, triangle, transpose, group);
        done += 1 / static_cast<double>(tiles.size());
      }
    }
    transfer(*job, {group, job->gpu()}, {given});
  }
  return true;
}

}  // namespace towline::ops
