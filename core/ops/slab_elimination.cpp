#include "core/ops/slab_elimination.hpp"

#include <algorithm>

#include "core/backend/algebra.hpp"
#include "core/ops/cholesky.hpp"
#include "core/ops/factors.hpp"

namespace towline::ops {

SlabElimination::SlabElimination(Job& job, const SlabPlan& plan, Type type, bool cholesky)
    : job_(job),
      plan_(plan),
      cholesky_(cholesky),
      // With the narrow slab first, each of the others has less of L to its left.
      shift_(round_up(plan.order, plan.slab) - round_up(plan.order, plan.panel)),
      slab_(StoredMatrix::allocate(job, type, plan.order, std::min(plan.slab, plan.order)).view),
      pivots_{job.allocate<int32_t>(plan.order), 0, to_int(plan.order)},
      sizes_(job.allocate<ColumnSize>(plan.order)),
      slab_columns_(job.allocate<FactorColumn>(slab_.columns)),
      ferry_(job, plan.order * plan.order * size_of(type)),
      inflow_(ferry_, SlabPlan::slots_in, plan.tile_bytes),
      outflow_(ferry_, SlabPlan::slots_out, plan.tile_bytes) {
  // An empty product: if the device's BLAS cannot be loaded, that shows while a is still whole.
  job.queue().algebra().multiply({alone(slab_.block(0, 0, 1, 0)), alone(slab_.block(0, 0, 0, 1)),
                                  alone(slab_.block(0, 0, 1, 1))});
}

Matrix SlabElimination::place_of(const Region& region) const {
  return slab_.block(region.top, (region.left + shift_) % plan_.slab, region.rows, region.columns);
}

void SlabElimination::add_exchange(std::vector<Step>& steps, const Region& region) const {
  for (Region tile : plan_.tiles_of(region)) {
    if (tile.left >= 0) steps.push_back({Step::Kind::leave, tile});
    tile.left += plan_.slab;
    tile.columns = std::min(tile.columns, plan_.order - tile.left);
    if (tile.left >= 0 && tile.columns > 0) steps.push_back({Step::Kind::enter, tile});
  }
}

std::vector<SlabElimination::Step> SlabElimination::steps_of(const Region& slab) const {
  std::vector<Step> steps;
  const auto add = [&](Step::Kind kind, const std::vector<Region>& tiles) {
    for (const Region& tile : tiles) steps.push_back({kind, tile});
  };
  for (int64_t left = 0; left < slab.left; left += plan_.panel) {
    if (cholesky_) {
      add(Step::Kind::mirror, plan_.tiles_of({slab.left, left, slab.columns, plan_.panel}));
      add(Step::Kind::apply, plan_.tiles_of({slab.left, left, slab.rows - slab.left, plan_.panel}));
    } else {
      add(Step::Kind::apply, plan_.tiles_of(left, Triangle::unit_lower, Transpose::none));
    }
    add_exchange(steps, {left, slab.left, plan_.panel, slab.columns});
  }
  const int64_t top = std::max<int64_t>(slab.left, 0);
  for (int64_t left = slab.left; left < slab.right(); left += plan_.panel) {
    if (left < 0) {
      add_exchange(steps, {0, left, plan_.order, plan_.panel});
      continue;
    }
    const Region diagonal = plan_.diagonal(left);
    add_exchange(steps, {top, left, left - top, diagonal.columns});
    steps.push_back({Step::Kind::factor, diagonal});
    for (const Region& tile : plan_.tiles_of(left, Triangle::unit_lower, Transpose::none)) {
      if (tile.right() < slab.right()) steps.push_back({Step::Kind::update, tile});
      add_exchange(steps, tile);
    }
  }
  return steps;
}

std::vector<int32_t> SlabElimination::run(const Placed& a, Matrix factors,
                                          FunctionRef<void()> before_writing) {
  const int64_t n = plan_.order;
  // For each panel, how many tiles had left once its L had.
  std::vector<int64_t> left_with(divide_up(n, plan_.panel));
  // Columns before the first do nothing but make way for others.
  for (int64_t left = -plan_.slab - shift_; left < n; left += plan_.slab) {
    const int64_t right = std::min(left + plan_.slab, n);
    const std::vector<Step> steps = steps_of({0, left, n, right - left});
    std::vector<Step> arrivals;
    std::ranges::copy_if(steps, std::back_inserter(arrivals), [](const Step& step) {
      return step.kind == Step::Kind::enter || step.kind == Step::Kind::apply ||
             step.kind == Step::Kind::mirror;
    });
    inflow_.begin(std::ssize(arrivals), [&](int64_t index) -> Placed {
      const auto& [kind, region] = arrivals[index];
      if (kind == Step::Kind::enter) return {region.in(a.view), a.gpu};
      outflow_.await(left_with[region.left / plan_.panel]);
      return {region.in(factors)};
    });

    const int64_t first = std::max<int64_t>(left, 0);
    const Region slab{0, first, n, right - first};
    if (slab.columns > 0) inspect(slab);
    for (const Step& step : steps) {
      advance(0, 0, 0);
      if (step.kind == Step::Kind::leave) before_writing();
      take(step, slab, factors);
      if (step.kind == Step::Kind::leave)
        left_with[step.region.left / plan_.panel] = outflow_.sent();
    }
    if (slab.columns > 0 && !cholesky_) measure(slab);
  }
  outflow_.await(outflow_.sent());
  return fetch(job_, pivots_.rows, cholesky_ ? 0 : n);
}

void SlabElimination::take(const Step& step, const Region& slab, Matrix factors) {
  const Region& region = step.region;
  switch (step.kind) {
    case Step::Kind::enter:
      return job_.queue().copy(inflow_.next(), place_of(region));
    case Step::Kind::apply:
      return apply(slab, region, inflow_.next());
    case Step::Kind::factor:
      return factor(region);
    case Step::Kind::mirror:
      return mirror(region, inflow_.next());
    case Step::Kind::update: {
      const Region rest{0, region.right(), slab.rows, slab.right() - region.right()};
      if (!cholesky_ || region.top != region.left) return apply(rest, region, place_of(region));
      const Region below{rest.left, region.left, rest.columns, region.columns};
      return mirror(below, place_of(below));
    }
    case Step::Kind::leave:
      job_.queue().copy(place_of(region), outflow_.reserve({region.in(factors)}));
      return outflow_.send();
  }
}

void SlabElimination::inspect(const Region& slab) {
  job_.queue().measure_columns(place_of(slab), sizes_);
  const std::vector<ColumnSize> sizes = fetch(job_, sizes_, slab.columns);
  require_finite(job_.call(), "a", sizes, slab.left, false, reads_upper_half(job_.call()));
  norm_ = std::max(norm_, std::ranges::max(sizes, {}, &ColumnSize::sum).sum);
}

void SlabElimination::measure(const Region& slab) {
  const FactorColumn* const own = slab_columns_ + (slab.left + shift_) % plan_.slab;
  std::ranges::copy(fetch(job_, own, slab.columns), std::back_inserter(columns_));
  // The last panel's rows of U end with its diagonal block.
  const int64_t rows = (slab.right() - 1) / plan_.panel * plan_.panel;
  const std::vector<ColumnSize> sizes = fetch(job_, sizes_, rows);
  for (int64_t k = 0; k < rows; ++k) {
    columns_[k].update = std::max(columns_[k].update, columns_[k].weight * sizes[k].largest);
  }
}

void SlabElimination::apply(const Region& slab, const Region& region, Matrix tile) {
  const Matrix target = place_of(slab);
  const bool is_diagonal = region.top == region.left;
  Queue& queue = job_.queue();
  if (is_diagonal) {
    queue.swap_rows(target.row_range(region.top, target.rows),
                    pivots_.range(region.top, region.bottom()));
  }
  substitute_tile(queue, region, tile, Triangle::unit_lower, Transpose::none, target);
  if (is_diagonal) {
    const Matrix u = target.row_range(region.top, region.bottom());
    queue.measure_columns(u.transposed(), sizes_ + region.top);
  }
  advance(region.rows, region.columns, target.columns);
}

void SlabElimination::mirror(const Region& region, Matrix tile) {
  const Matrix u = place_of({region.left, region.top, region.columns, region.rows});
  job_.queue().copy(tile.transposed(), u);
  job_.queue().algebra().conjugate(u);
}

void SlabElimination::factor(const Region& diagonal) {
  const int64_t n = plan_.order;
  const Matrix panel = place_of({diagonal.top, diagonal.left, n - diagonal.top, diagonal.columns});
  Queue& queue = job_.queue();
  if (cholesky_) return cholesky_panel(queue, panel);
  // The part of one panel that is done says nothing of the whole.
  queue.lend({job_.threads(), [this](double /*part*/) { advance(0, 0, 0); }});
  factor_panel(queue, panel, pivots_.range(diagonal.top, diagonal.bottom()),
               job_.device().blocking(slab_.type, n, false).inner);
  queue.measure_factors(panel, slab_columns_ + (diagonal.left + shift_) % plan_.slab);
}

void SlabElimination::advance(int64_t rows, int64_t depth, int64_t columns) {
  const auto n = static_cast<double>(plan_.order);
  multiplications_ += static_cast<double>(rows * depth) * static_cast<double>(columns);
  job_.call().progress.report(0.9 *
                              std::min(multiplications_ / (n * n * n / (cholesky_ ? 6 : 3)), 1.0));
}

}  // namespace towline::ops
