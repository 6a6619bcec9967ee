#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/cholesky.hpp"
#include "core/linalg/orthogonal.hpp"
#include "core/linalg/scaling.hpp"
#include "core/transfer/triangles.hpp"

using namespace towline;

namespace {

// With b = l l^H, the problem becomes an ordinary one for inverse(l) a inverse(l^H).
Scaled reduce(Job& job, const Scaled& a, const Scaled& b) {
  if (const auto column = first_failure(cholesky_in_place(job, alone(b.view)))) {
    fail_not_positive_definite(job, "b", *column);
  }
  Queue& queue = job.queue();
  queue.solve_triangular(Side::left, {b.view, Half::lower}, a.view);
  queue.solve_triangular(Side::right, {b.view, Half::lower, Transpose::conjugate}, a.view);
  queue.complete(a.view, Half::lower, Symmetry::hermitian);
  const Scaled reduced = Scaled::in_place(job, a.view);
  if (!reduced.finite) fail(TOW_ERROR_OVERFLOW, "the eigenvalues overflow: b is nearly singular");
  return {a.view, a.unit / b.unit * reduced.unit};
}

// By the back end's library, for matrices that are too large for the small route.
void decompose_together(Job& job, const Piece& piece, Half half, const Array& a,
                        const Array& values, const Optional& vectors) {
  const int64_t count = piece.count();
  const Stack work = pack(job, piece.all(a), half, UpperHalf::adjoint);
  const int64_t n = work.first.rows;
  const Matrix members = Matrix::column_major(work.first.data, a.type, n * n, count);
  if (half == Half::upper) job.queue().conjugate(members);
  const std::vector<ColumnSize> columns =
      measure(job, Matrix::column_major(members.data, a.type, n, n * count));
  std::vector<bool> plain(count);
  for (int64_t k = 0; k < count; ++k) {
    plain[k] = has_one_unit(a.type, std::span(columns).subspan(k * n, n));
    if (!plain[k]) job.queue().fill(work[k].data, work.stride, 0);
  }
  const std::vector<double> units = scale_each_column(job, members);
  const Matrix found = Matrix::column_major(job.allocate(n * count * size_of(values.type)).get(),
                                            values.type, n, count);
  const std::vector<bool> converged = job.queue().decompositions().hermitian_eigen_each(
      work, found, vectors.has_value(), lender_of(job));
  scale_rows(job, found.transposed(), units);
  piece.deliver(
      job, [&](int64_t k) { return !plain[k] || !converged[k]; },
      [&](int64_t begin, int64_t end) {
        const Piece part = piece.range(begin, end);
        transfer(job, {found.column_range(begin, end), job.gpu()}, part.columns(values));
        if (vectors)
          unpack(job, work.range(begin, end), part.all(*vectors), Half::lower, UpperHalf::copied);
      });
}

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
    require_alike(*b, a);
    operation.reads(*b);
  }
  operation.writes(values, real_of(a.type), {n});
  operation.writes(vectors, a.type, {n, n});

  const Half half = call.half(Half::lower);
  const auto crossover = vectors ? Crossovers::vectors : Crossovers::values_alone;
  const auto each = [&](Job& job, const Piece& at) {
    if (n == 0) return;
    Scaled work = Scaled::load_half(job, at[a], half, Symmetry::hermitian);
    const Scaled metric = b ? Scaled::load_half(job, at[*b], half, Symmetry::hermitian) : Scaled{};
    if (b) work = reduce(job, work, metric);
    const Matrix found = job.matrix(real_of(work.view.type), n, 1).view;
    if (!job.queue().decompositions().hermitian_eigen(work.view, found, vectors.has_value(),
                                                      lender_of(job))) {
      fail(TOW_ERROR_NO_CONVERGENCE, "the eigenvalues of a did not converge");
    }
    if (vectors && b) {
      job.queue().solve_triangular(Side::left, {metric.view, Half::lower, Transpose::conjugate},
                                   work.view);
      scale(job, work.view, 1 / std::sqrt(metric.unit));
    }
    if (vectors) store(job, work.view, at[*vectors]);
    store(job, fetch_reals(job, found), work.unit, at[values]);
  };
  if (b) return operation.run(size.reach(crossover), Work(each));
  const SmallBatch small(
      operation, "batched eigh",
      {.work = SmallWork::eigen, .upper = half == Half::upper, .other_half = UpperHalf::adjoint},
      {a}, {values, vectors});
  Routes routes{each, {}, small.batch()};
  const auto together = [&](Job& job, const Piece& piece) {
    decompose_together(job, piece, half, a, values, vectors);
  };
  // What cuSOLVER asks for is not documented, and has been less than this.
  const auto workspace = [&](const Device&) { return 5 * a.last(2).bytes() + (1 << 20); };
  if (n > 32 && n <= Queue::widest_in_stack && operation.shape().count() >= 4)
    routes.batch = Batch{"batched eigh", together, workspace};
  operation.run(size.reach(crossover) || small.gains_from_gpu(), routes);
}

}  // namespace

tow_status tow_eigh(tow_context context, const tow_array* a, const tow_array* b,
                    const tow_array* eigenvalues, const tow_array* eigenvectors,
                    const tow_options* options) {
  return guarded_call("eigh", context, options, [&](Call& call) {
    eigh(call, read_array(a, "a"), read_optional(b, "b"), read_array(eigenvalues, "eigenvalues"),
         read_array(eigenvectors, "eigenvectors"));
  });
}

tow_status tow_eigvalsh(tow_context context, const tow_array* a, const tow_array* b,
                        const tow_array* eigenvalues, const tow_options* options) {
  return guarded_call("eigvalsh", context, options, [&](Call& call) {
    eigh(call, read_array(a, "a"), read_optional(b, "b"), read_array(eigenvalues, "eigenvalues"),
         {});
  });
}
