#include "core/ops/decompositions.hpp"
#include "core/ops/orthogonal.hpp"

namespace towline::ops {
namespace {

constexpr int64_t crossover = 256;

}  // namespace

void qr(Call& call, const Array& a, const Optional& q, const Array& r) {
  const Sizes size = Sizes::of(a);
  const bool complete = r.rank >= 2 && r.shape[r.rank - 2] == size.rows;
  const int64_t inner = complete ? size.rows : size.least();
  Operation operation(call, "qr");
  operation.refuses_assumptions();
  operation.reads(a);
  operation.writes(r, a.type, {inner, size.columns});
  operation.writes(q, a.type, {size.rows, inner});
  operation.run(size.reach(crossover), [&](Job& job, const Item& at) {
    // q takes the reflectors' place.
    const Matrix work = allocate(job, a.type, size.rows, std::max(size.columns, q ? inner : 0));
    const Matrix copy = work.column_range(0, size.columns);
    transfer(job, place_of(at[a]), {copy, job.gpu()});
    const double unit = scale_if_finite(job, copy);
    const Reflectors reflectors(job, copy);
    const Matrix triangle = reflectors.triangle(inner);
    scale(job, triangle, unit);
    if (q) {
      const Matrix basis = work.column_range(0, inner);
      if (copy.empty()) {
        job.queue().algebra().set_identity(basis);
      } else {
        job.queue().decompositions().form_q(basis, reflectors.tau(), lender_of(job));
      }
      store(job, basis, at[*q]);
    }
    store(job, triangle, at[r]);
  });
}

void qr_reflectors(Call& call, const Array& a, const Array& reflectors, const Array& tau) {
  const Sizes size = Sizes::of(a);
  Operation operation(call, "qr");
  operation.refuses_assumptions();
  operation.reads(a);
  operation.writes(reflectors, a.type, {size.rows, size.columns});
  operation.writes(tau, a.type, {size.least()});
  operation.run(size.reach(crossover), [&](Job& job, const Item& at) {
    const Matrix work = load(job, at[a]);
    const double unit = scale_if_finite(job, work);
    const Reflectors made(job, work);
    for (int64_t i = 0; unit != 1 && i < size.least(); ++i) {
      scale(job, work.block(i, i, 1, size.columns - i), unit);
    }
    store(job, work, at[reflectors]);
    store(job, made.tau(), at[tau]);
  });
}

}  // namespace towline::ops
