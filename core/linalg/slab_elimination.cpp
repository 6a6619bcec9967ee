// The device's part of a factorization in slabs.
#include "core/linalg/cholesky.hpp"
#include "core/linalg/lu.hpp"
#include "core/linalg/slab_plan.hpp"

namespace towline {
namespace {

struct Step {
  enum class Kind {
    enter,
    apply,   // a tile of L, from the host
    mirror,  // the same, into its place in U
    factor,
    update,  // the rest of the slab, with a tile of its own L
    leave
  };

  Kind kind;
  Region region;
};

// Left-looking: the panels of L to the left of a slab stream past it, and then it is factored.
// Each panel of L is left in the row order of its own step, so a block is final as soon as that
// step has passed it. It then leaves for the host, and the next slab's block takes its place.
//
// A Cholesky factorization takes the same steps without interchanges, with U copied from L.
class SlabElimination : Immovable {
 public:
  SlabElimination(Job& job, const SlabPlan& plan, Type type, bool cholesky)
      : job_(job),
        plan_(plan),
        cholesky_(cholesky),
        // With the narrow slab first, each of the others has less of L to its left.
        shift_(round_up(plan.order, plan.slab) - round_up(plan.order, plan.panel)),
        slab_(job.matrix(type, plan.order, std::min(plan.slab, plan.order)).view),
        pivots_{job.allocate<int32_t>(plan.order), 0, to_int(plan.order)},
        sizes_(job.allocate<ColumnSize>(plan.order)),
        slab_columns_(job.allocate<FactorColumn>(slab_.columns)),
        copier_(job, Staging(plan.order * plan.order * size_of(type), job.threads(), true)),
        inflow_(copier_, SlabPlan::slots_in, plan.tile_bytes),
        outflow_(copier_, SlabPlan::slots_out, plan.tile_bytes),
        workspace_(plan.workspace(job, slab_)) {}

  std::vector<int32_t> run(const Source& a, Matrix factors, Inspect inspect,
                           std::vector<FactorColumn>& columns) {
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
      inflow_.begin(std::ssize(arrivals), [&](int64_t index) -> Source {
        const auto& [kind, region] = arrivals[index];
        if (kind == Step::Kind::enter) return a.part(region);
        outflow_.await(left_with[region.left / plan_.panel]);
        return Placed{region.in(factors)};
      });

      const int64_t first = std::max<int64_t>(left, 0);
      const Region slab{0, first, n, right - first};
      if (slab.columns > 0) {
        job_.queue().measure_columns(place_of(slab), sizes_);
        inspect(fetch(job_, sizes_, slab.columns), slab.left);
      }
      for (const Step& step : steps) {
        advance(0, 0, 0);
        take(step, slab, factors);
        if (step.kind == Step::Kind::leave)
          left_with[step.region.left / plan_.panel] = outflow_.sent();
      }
      if (slab.columns > 0 && !cholesky_) measure(slab, columns);
    }
    outflow_.await(outflow_.sent());
    return fetch(job_, pivots_.rows, cholesky_ ? 0 : n);
  }

 private:
  // Where a region of any slab is on the device.
  Matrix place_of(const Region& region) const {
    return slab_.block(region.top, (region.left + shift_) % plan_.slab, region.rows,
                       region.columns);
  }

  void add_exchange(std::vector<Step>& steps, const Region& region) const {
    for (Region tile : plan_.tiles_of(region)) {
      if (tile.left >= 0) steps.push_back({Step::Kind::leave, tile});
      tile.left += plan_.slab;
      tile.columns = std::min(tile.columns, plan_.order - tile.left);
      if (tile.left >= 0 && tile.columns > 0) steps.push_back({Step::Kind::enter, tile});
    }
  }

  std::vector<Step> steps_of(const Region& slab) const {
    std::vector<Step> steps;
    const auto add = [&](Step::Kind kind, const std::vector<Region>& tiles) {
      for (const Region& tile : tiles) steps.push_back({kind, tile});
    };
    for (int64_t left = 0; left < slab.left; left += plan_.panel) {
      if (cholesky_) {
        add(Step::Kind::mirror, plan_.tiles_of({slab.left, left, slab.columns, plan_.panel}));
        add(Step::Kind::apply,
            plan_.tiles_of({slab.left, left, slab.rows - slab.left, plan_.panel}));
      } else {
        add(Step::Kind::apply, plan_.tiles_of(left, Half::lower, Transpose::none));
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
      for (const Region& tile : plan_.tiles_of(left, Half::lower, Transpose::none)) {
        if (tile.right() < slab.right()) steps.push_back({Step::Kind::update, tile});
        add_exchange(steps, tile);
      }
    }
    return steps;
  }

  void take(const Step& step, const Region& slab, Matrix factors) {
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

  void measure(const Region& slab, std::vector<FactorColumn>& columns) {
    const FactorColumn* const own = slab_columns_ + (slab.left + shift_) % plan_.slab;
    std::ranges::copy(fetch(job_, own, slab.columns), std::back_inserter(columns));
    // The last panel's rows of U end with its diagonal block.
    const int64_t rows = (slab.right() - 1) / plan_.panel * plan_.panel;
    const std::vector<ColumnSize> sizes = fetch(job_, sizes_, rows);
    for (int64_t k = 0; k < rows; ++k) {
      columns[k].update = std::max(columns[k].update, columns[k].weight * sizes[k].largest);
    }
  }

  void apply(const Region& slab, const Region& region, Matrix tile) {
    const Matrix target = place_of(slab);
    const Matrix u = target.row_range(region.left, region.right());
    Queue& queue = job_.queue();
    if (region.top == region.left) {
      queue.swap_rows(target.row_range(region.top, target.rows),
                      pivots_.range(region.top, region.bottom()));
      Triangular l = Triangular::of(tile, Half::lower);
      l.workspace = workspace_;
      queue.solve_triangular(Side::left, l, u);
      queue.measure_columns(u.transposed(), sizes_ + region.top);
    } else {
      queue.multiply(
          Product::update(tile, u, target.row_range(region.top, region.bottom()), workspace_));
    }
    advance(region.rows, region.columns, target.columns);
  }

  void mirror(const Region& region, Matrix tile) {
    const Matrix u = place_of({region.left, region.top, region.columns, region.rows});
    job_.queue().copy(tile.transposed(), u);
    job_.queue().conjugate(u);
  }

  void factor(const Region& diagonal) {
    const int64_t n = plan_.order;
    const Matrix panel =
        place_of({diagonal.top, diagonal.left, n - diagonal.top, diagonal.columns});
    Queue& queue = job_.queue();
    if (cholesky_) return cholesky_panel(queue, alone(panel), workspace_);
    // The part of one panel that is done says nothing of the whole.
    queue.lend({job_.threads(), [this](double /*part*/) { advance(0, 0, 0); }});
    factor_panel(queue, panel, pivots_.range(diagonal.top, diagonal.bottom()),
                 job_.device().blocking(slab_.type, n, false).inner, workspace_);
    queue.measure_factors(panel, slab_columns_ + (diagonal.left + shift_) % plan_.slab);
  }

  void advance(int64_t rows, int64_t depth, int64_t columns) {
    const auto n = static_cast<double>(plan_.order);
    multiplications_ += static_cast<double>(rows * depth) * static_cast<double>(columns);
    job_.progress().report(0.9 *
                           std::min(multiplications_ / (n * n * n / (cholesky_ ? 6 : 3)), 1.0));
  }

  Job& job_;
  SlabPlan plan_;
  bool cholesky_;
  int64_t shift_;  // the columns that the first slab lacks
  Matrix slab_;
  Pivots pivots_;
  ColumnSize* sizes_;  // of a slab's columns as it enters, and then of its rows of U
  FactorColumn* slab_columns_;
  Copier copier_;
  Inflow inflow_;
  Outflow outflow_;
  Workspace workspace_;
  double multiplications_ = 0;
};

}  // namespace

std::vector<int32_t> eliminate_in_slabs(Job& job, const SlabPlan& plan, FunctionRef<Source()> a,
                                        Matrix factors, bool cholesky, Inspect inspect,
                                        std::vector<FactorColumn>& columns) {
  SlabElimination elimination(job, plan, factors.type, cholesky);
  return elimination.run(a(), factors, inspect, columns);
}

}  // namespace towline
