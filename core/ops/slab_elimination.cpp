#include "core/ops/slab_elimination.hpp"

#include <algorithm>

#include "core/backend/algebra.hpp"
#include "core/ops/factors.hpp"

namespace towline::ops {

SlabElimination::SlabElimination(Job& job, const SlabPlan& plan, Type type)
    : job_(job),
      plan_(plan),
      slab_(StoredMatrix::allocate(job, type, plan.order, std::min(plan.slab, plan.order)).view),
      pivots_{job.allocate<int32_t>(plan.order), 0, to_int(plan.order)},
      sizes_(job.allocate<ColumnSize>(slab_.columns)),
      workspace_{plan.workspace_bytes > 0 ? job.allocate(plan.workspace_bytes).get() : nullptr,
                 plan.workspace_bytes},
      ferry_(job, plan.order * plan.order * size_of(type)),
      inflow_(ferry_, SlabPlan::slots_in, plan.tile_bytes),
      outflow_(ferry_, SlabPlan::slots_out, plan.tile_bytes) {
  // An empty product: if the device's BLAS cannot be loaded, that shows while a is still whole.
  job.queue().algebra().multiply({alone(slab_.block(0, 0, 1, 0)), alone(slab_.block(0, 0, 0, 1)),
                                  alone(slab_.block(0, 0, 1, 1))});
}

Matrix SlabElimination::place_of(const Region& region) const {
  return slab_.block(region.top, region.left % plan_.slab, region.rows, region.columns);
}

void SlabElimination::add_exchange(std::vector<Step>& steps, const Region& region) const {
  for (Region tile : plan_.tiles_of(region)) {
    if (tile.left >= 0) steps.push_back({Step::Kind::leave, tile});
    tile.left += plan_.slab;
    tile.columns = std::min(tile.columns, plan_.order - tile.left);
    if (tile.columns > 0) steps.push_back({Step::Kind::enter, tile});
  }
}

std::vector<SlabElimination::Step> SlabElimination::steps_of(const Region& slab) const {
  std::vector<Step> steps;
  for (int64_t left = 0; left < slab.left; left += plan_.panel) {
    for (const Region& tile : plan_.tiles_of(left, Triangle::unit_lower, Transpose::none)) {
      steps.push_back({Step::Kind::apply, tile});
    }
    add_exchange(steps, {left, slab.left, plan_.panel, slab.columns});
  }
  const int64_t top = std::max<int64_t>(slab.left, 0);
  for (int64_t left = slab.left; left < slab.right(); left += plan_.panel) {
    if (left >= 0) steps.push_back({Step::Kind::factor, plan_.diagonal(left)});
    add_exchange(steps, {top, left, plan_.order - top, std::min(plan_.panel, slab.right() - left)});
  }
  return steps;
}

std::vector<int32_t> SlabElimination::run(const Placed& a, Matrix factors,
                                          FunctionRef<void()> before_writing) {
  const int64_t n = plan_.order;
  // For each panel, how many tiles had left once its L had.
  std::vector<int64_t> left_with(divide_up(n, plan_.panel));
  // A slab before the first does nothing but make way for it.
  for (int64_t left = -plan_.slab; left < n; left += plan_.slab) {
    const Region slab{0, left, n, std::min(plan_.slab, n - left)};
    const std::vector<Step> steps = steps_of(slab);
    std::vector<Step> arrivals;
    std::ranges::copy_if(steps, std::back_inserter(arrivals), [](const Step& step) {
      return step.kind == Step::Kind::enter || step.kind == Step::Kind::apply;
    });
    inflow_.begin(std::ssize(arrivals), [&](int64_t index) -> Placed {
      const auto& [kind, region] = arrivals[index];
      if (kind == Step::Kind::enter) return {region.in(a.view), a.gpu};
      outflow_.await(left_with[region.left / plan_.panel]);
      return {region.in(factors)};
    });
    if (left >= 0) inspect(slab);

    for (const auto& [kind, region] : steps) {
      advance(0, 0, 0);
      if (kind == Step::Kind::factor) {
        factor(slab, region);
      } else if (kind == Step::Kind::apply) {
        apply(slab, region, inflow_.next());
      } else if (kind == Step::Kind::enter) {
        const Matrix tile = inflow_.next();
        job_.queue().copy(tile, place_of(region));
      } else {
        const Matrix tile = outflow_.reserve({region.in(factors)});
        job_.queue().copy(place_of(region), tile);
        before_writing();
        outflow_.send();
        left_with[region.left / plan_.panel] = outflow_.sent();
      }
    }
  }
  outflow_.await(outflow_.sent());
  return fetch(job_, pivots_.rows, n);
}

void SlabElimination::inspect(const Region& slab) {
  job_.queue().measure_columns(place_of(slab), sizes_);
  const std::vector<ColumnSize> sizes = fetch(job_, sizes_, slab.columns);
  require_finite(job_.call(), "a", sizes, slab.left, false);
  norm_ = std::max(norm_, std::ranges::max(sizes, {}, &ColumnSize::sum).sum);
}

void SlabElimination::apply(const Region& slab, const Region& region, Matrix tile) {
  const Matrix target = place_of(slab);
  if (region.top == region.left) {
    job_.queue().swap_rows(target.row_range(region.top, target.rows),
                           pivots_.range(region.top, region.bottom()));
  }
  substitute_tile(job_.queue(), region, tile, Triangle::unit_lower, Transpose::none, target,
                  workspace_);
  advance(region.rows, region.columns, target.columns);
}

void SlabElimination::factor(const Region& slab, const Region& diagonal) {
  const int64_t n = plan_.order;
  const Region panel{diagonal.top, diagonal.left, n - diagonal.top, diagonal.columns};
  Queue& queue = job_.queue();
  // The part of one panel that is done says nothing of the whole.
  queue.lend({job_.threads(), [this](double /*part*/) { advance(0, 0, 0); }});
  factor_panel(queue, place_of(panel), pivots_.range(diagonal.top, diagonal.bottom()),
               job_.device().blocking(slab_.type, n, false).inner);
  const Region rest{0, panel.right(), n, slab.right() - panel.right()};
  if (rest.columns == 0) return;
  const Region below{diagonal.bottom(), panel.left, n - diagonal.bottom(), panel.columns};
  apply(rest, diagonal, place_of(diagonal));
  apply(rest, below, place_of(below));
}

void SlabElimination::advance(int64_t rows, int64_t depth, int64_t columns) {
  const auto n = static_cast<double>(plan_.order);
  multiplications_ += static_cast<double>(rows * depth) * static_cast<double>(columns);
  job_.call().progress.report(0.9 * std::min(multiplications_ / (n * n * n / 3), 1.0));
}

}  // namespace towline::ops
