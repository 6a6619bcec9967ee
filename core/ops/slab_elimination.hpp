// The device's part of a factorization in slabs.
#pragma once

#include "core/ops/slab_plan.hpp"
#include "core/runtime/flow.hpp"

namespace towline::ops {

// Left-looking: the panels of L to the left of a slab stream past it, and then it is factored.
// Each panel of L is left in the row order of its own step, so a block is final as soon as that
// step has passed it. It then leaves for the host, and the next slab's block takes its place.
//
// A Cholesky factorization takes the same steps without interchanges, with U copied from L.
class SlabElimination : Immovable {
 public:
  // Takes all that it needs of the device.
  SlabElimination(Job& job, const SlabPlan& plan, Type type, bool cholesky);

  // `factors` is on the host, and may be `a`. Gives the interchanges, if there are any.
  std::vector<int32_t> run(const Placed& a, Matrix factors, FunctionRef<void()> before_writing);

  double norm() const { return norm_; }
  // As Queue::measure_factors, but an update may be booked to the column of the step that made it.
  const std::vector<FactorColumn>& columns() const { return columns_; }

 private:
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

  std::vector<Step> steps_of(const Region& slab) const;
  void add_exchange(std::vector<Step>& steps, const Region& region) const;
  void inspect(const Region& slab);
  void measure(const Region& slab);
  void take(const Step& step, const Region& slab, Matrix factors);
  void apply(const Region& slab, const Region& region, Matrix tile);
  void mirror(const Region& region, Matrix tile);
  void factor(const Region& diagonal);
  void advance(int64_t rows, int64_t depth, int64_t columns);
  // Where a region of any slab is on the device.
  Matrix place_of(const Region& region) const;

  Job& job_;
  SlabPlan plan_;
  bool cholesky_;
  int64_t shift_;  // the columns that the first slab lacks
  Matrix slab_;
  Pivots pivots_;
  ColumnSize* sizes_;  // of a slab's columns as it enters, and then of its rows of U
  FactorColumn* slab_columns_;
  Ferry ferry_;
  Inflow inflow_;
  Outflow outflow_;
  double norm_ = 0;
  std::vector<FactorColumn> columns_;
  double multiplications_ = 0;
};

}  // namespace towline::ops
