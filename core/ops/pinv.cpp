#include "core/ops/decompositions.hpp"
#include "core/ops/orthogonal.hpp"

namespace towline::ops {

void pinv(Call& call, const Array& a, const Optional& cutoff, const Array& inverse) {
  constexpr int64_t crossover = 256;
  const Sizes size = sizes_as_assumed(call, a);
  Operation operation(call, "svd");
  operation.reads(a);
  reads_cutoff(operation, cutoff);
  operation.writes(inverse, a.type, {size.columns, size.rows});
  operation.run(size.reach(crossover), [&](Job& job, const Item& at) {
    const double smallest = cutoff_of(job, at[cutoff], a);
    const Scaled tall = Scaled::load_tall(job, at[a]);
    const Singular parts = Singular::of(job, tall.view, Singular::Vectors::reduced);
    const int64_t rank = parts.rank(smallest);
    const Matrix vh = parts.vh.row_range(0, rank);
    scale_rows(job, vh, parts.reciprocals(rank));
    const Matrix result = product_of(job, vh, Transpose::conjugate, parts.u.column_range(0, rank),
                                     Transpose::conjugate);
    scale(job, result, 1 / tall.unit);
    store(job, tall.transposed ? result.transposed() : result, at[inverse]);
  });
}

}  // namespace towline::ops
