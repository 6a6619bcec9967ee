#include <cmath>

#include "core/ops/cholesky.hpp"
#include "core/ops/decompositions.hpp"
#include "core/ops/orthogonal.hpp"

namespace towline::ops {
namespace {

// With b = l l^H, the problem becomes an ordinary one for inverse(l) a inverse(l^H).
Scaled reduce(Job& job, const Scaled& a, const Scaled& b) {
  if (const int64_t pivot = cholesky_in_place(job, b.view)) {
    fail_not_positive_definite(job.call(), "b", pivot);
  }
  Algebra& algebra = job.queue().algebra();
  algebra.divide(Side::left, {b.view, Half::lower}, a.view);
  algebra.divide(Side::right, {b.view, Half::lower, Transpose::conjugate}, a.view);
  algebra.complete(a.view, Half::lower, Symmetry::hermitian);
  const std::optional<Scaled> reduced = Scaled::in_place(job, a.view);
  if (!reduced) fail(TOW_ERROR_OVERFLOW, "the eigenvalues overflow: b is nearly singular");
  return {a.view, a.unit / b.unit * reduced->unit};
}

}  // namespace

void eigh(Call& call, const Array& a, const Optional& b, const Array& values,
          const Optional& vectors) {
  const Sizes size = Sizes::of_square(a);
  const int64_t n = size.rows;
  Operation operation(call, "eigh");
  operation.reads(a);
  if (b) {
    if (Sizes::of_square(*b).rows != n) {
      fail(TOW_ERROR_SHAPE, "b is ", b->describe_shape(), ", but a is ", a.describe_shape());
    }
    operation.reads_alike(*b);
  }
  operation.writes(values, real_of(a.type), {n});
  operation.writes(vectors, a.type, {n, n});

  const int64_t crossover = vectors ? 256 : 512;
  operation.run(size.reach(crossover), [&](Job& job, const Item& at) {
    if (n == 0) return;
    Scaled work = Scaled::load_half(job, at[a], Symmetry::hermitian);
    const Scaled metric = b ? Scaled::load_half(job, at[*b], Symmetry::hermitian) : Scaled{};
    if (b) work = reduce(job, work, metric);
    const Matrix found = allocate(job, values.type, n, 1);
    if (!job.queue().decompositions().hermitian_eigen(work.view, found, vectors.has_value(),
                                                      lender_of(job))) {
      fail(TOW_ERROR_NO_CONVERGENCE, "the eigenvalues of a did not converge");
    }
    if (vectors && b) {
      job.queue().algebra().divide(Side::left, {metric.view, Half::lower, Transpose::conjugate},
                                   work.view);
      scale(job, work.view, 1 / std::sqrt(metric.unit));
    }
    if (vectors) store(job, work.view, at[*vectors]);
    store(job, fetch_reals(job, found), work.unit, at[values]);
  });
}

}  // namespace towline::ops
