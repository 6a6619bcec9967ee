#include "core/ops/decompositions.hpp"
#include "core/ops/orthogonal.hpp"

namespace towline::ops {

void svd(Call& call, const Array& a, const Optional& u, const Array& s, const Optional& vh) {
  const Sizes size = sizes_as_assumed(call, a);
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
  const int64_t crossover = u || vh ? 256 : 512;
  operation.run(size.reach(crossover), [&](Job& job, const Item& at) {
    const Scaled tall = Scaled::load_tall(job, at[a]);
    const Singular parts = Singular::of(job, tall.view, u || vh ? wanted : none);
    if (u) store(job, tall.transposed ? parts.vh.transposed() : parts.u, at[*u]);
    store(job, parts.s, tall.unit, at[s]);
    if (vh) store(job, tall.transposed ? parts.u.transposed() : parts.vh, at[*vh]);
  });
}

}  // namespace towline::ops
