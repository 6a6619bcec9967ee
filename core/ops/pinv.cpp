#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/orthogonal.hpp"
#include "core/linalg/scaling.hpp"

using namespace towline;

namespace {

void pinv(Call& call, const Array& a, const Optional& cutoff, const Array& inverse) {
  const Sizes size = Sizes::of(a, call.symmetry().has_value());
  Operation operation(call, "svd");
  operation.reads(a);
  operation.reads_real(cutoff);
  operation.writes(inverse, a.type, {size.columns, size.rows});
  const auto each = [&](Job& job, const Piece& at) {
    const double smallest = read_cutoff(job, at[cutoff], a);
    const Scaled tall = Scaled::load_tall(job, at[a], call.half(Half::lower), call.symmetry());
    const Singular parts = Singular::of(job, tall.view, Singular::Vectors::reduced);
    const int64_t rank = parts.rank(smallest, tall.view.rows);
    const Matrix vh = parts.vh.row_range(0, rank);
    scale_rows(job, vh, parts.reciprocals(rank));
    const Matrix result = product_of(job, vh, Transpose::conjugate, parts.u.column_range(0, rank),
                                     Transpose::conjugate);
    scale(job, result, 1 / tall.unit);
    store(job, tall.transposed ? result.transposed() : result, at[inverse]);
  };
  const bool wide = size.rows < size.columns;
  SmallTask task = reading_as_asked(call, SmallWork::pseudo_inverse);
  task.cutoff = default_cutoff(a);
  const SmallBatch small(operation, "batched svd", task, {{{a, wide}, cutoff}},
                         {{{inverse, wide}}});
  operation.run(size.reach(Crossovers::vectors) || small.gains_from_gpu(),
                {each, {}, small.batch()});
}

}  // namespace

tow_status tow_pinv(tow_context context, const tow_array* a, const tow_array* cutoff,
                    const tow_array* inverse, const tow_options* options) {
  return guarded_call("pinv", context, options, [&](Call& call) {
    pinv(call, read_array(a, "a"), read_optional(cutoff, "cutoff"), read_array(inverse, "inverse"));
  });
}
