#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/orthogonal.hpp"
#include "core/linalg/scaling.hpp"

using namespace towline;

namespace {

void svd(Call& call, const Array& a, const Optional& u, const Array& s, const Optional& vh) {
  const Sizes size = Sizes::of(a, call.symmetry().has_value());
  const int64_t k = size.least();
  const bool full_u = u && u->rank >= 2 && u->shape[u->rank - 1] == size.rows;
  const bool full_vh = vh && vh->rank >= 2 && vh->shape[vh->rank - 2] == size.columns;
  Operation operation(call, "svd");
  operation.reads(a);
  operation.writes(u, a.type, {size.rows, full_u ? size.rows : k});
  operation.writes(s, real_of(a.type), {k});
  operation.writes(vh, a.type, {full_vh ? size.columns : k, size.columns});

  using enum Singular::Vectors;
  const auto wanted = (size.rows < size.columns ? full_vh : full_u) ? full : reduced;
  const auto crossover = u || vh ? Crossovers::vectors : Crossovers::values_alone;
  const auto each = [&](Job& job, const Piece& at) {
    const Scaled tall = Scaled::load_tall(job, at[a], call.half(Half::lower), call.symmetry());
    const Singular parts = Singular::of(job, tall.view, u || vh ? wanted : none);
    if (u) store(job, tall.transposed ? parts.vh.transposed() : parts.u, at[*u]);
    store(job, parts.s, tall.unit, at[s]);
    if (vh) store(job, tall.transposed ? parts.u.transposed() : parts.vh, at[*vh]);
  };
  const bool wide = size.rows < size.columns;
  const SmallBatch small(operation, "batched svd", reading_as_asked(call, SmallWork::singular),
                         {{{a, wide}}}, {{s, {wide ? vh : u, wide}, {wide ? u : vh, wide}}});
  operation.run(size.reach(crossover) || small.gains_from_gpu(), {each, {}, small.batch()});
}

}  // namespace

tow_status tow_svd(tow_context context, const tow_array* a, const tow_array* u, const tow_array* s,
                   const tow_array* vh, const tow_options* options) {
  return guarded_call("svd", context, options, [&](Call& call) {
    svd(call, read_array(a, "a"), read_optional(u, "u"), read_array(s, "s"),
        read_optional(vh, "vh"));
  });
}
