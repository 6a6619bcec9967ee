#include "core/linalg/cholesky.hpp"
#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/equilibration.hpp"
#include "core/transfer/prefault.hpp"
#include "core/transfer/triangles.hpp"

using namespace towline;

namespace {

// Whether the products of a factor with this diagonal may have underflowed.
bool has_small_root(Type type, std::span<const double> roots) {
  return std::ranges::any_of(roots, [&](double root) {
    return !(root >= 1 || (root > 0 && is_moderate(type, root * root)));
  });
}

// Factors the lower half of a again, into l, if its diagonal calls for scaling.
void factor_scaled(Job& job, const Placed& a, Matrix l, std::vector<double>& roots) {
  const Exponents by = for_cholesky(l.type, fetch_numbers(job, {alone(a.view).diagonals(), a.gpu}));
  if (by.empty()) return;
  job.queue().copy(load_whole(job, a, Half::lower, Symmetry::hermitian).view, l);
  rescale(job, l, by);
  roots = cholesky_in_place(job, alone(l));
  rescale(job, l, [&](int64_t i, int64_t /*j*/) { return -by.rows[i]; });
}

// If a = U^H U, its transpose is L L^H with L = U^T, so no half needs conjugating.
void factor_one(Job& job, const Array& a, const Array& result, Half half, UpperHalf other) {
  Arrival arrival(job, as_lower(place_of(a), half), Arrival::Part::lower);
  Prefault pages(job, result);
  Matrix l = arrival.matrix().view;
  std::vector<double> pivots = cholesky_in_place(job, alone(l), &arrival);
  if (has_small_root(a.type, pivots)) factor_scaled(job, as_lower(place_of(a), half), l, pivots);
  // A NaN from the input passes through. From finite entries, only an indefinite matrix makes one.
  const std::optional<int64_t> column = first_failure(pivots);
  if (column &&
      (!std::isnan(pivots[*column]) ||
       all_finite(measure(job, load_whole(job, place_of(a), half, Symmetry::hermitian).view)))) {
    fail_not_positive_definite(job, "a", *column);
  }
  pages.finish();
  const Placed destination = as_lower(place_of(result), half);
  if (destination.gpu != job.gpu() && !destination.view.runs_down_columns() && !l.empty()) {
    // Turning it round in place saves a second matrix.
    job.queue().complete(l, Half::lower, Symmetry::symmetric);
    l = l.transposed();
  }
  store_lower(job, l, destination, other);
}

void cholesky(Call& call, const Array& a, const Array& factor) {
  constexpr int64_t most_in_batch = 512;
  const Sizes size = Sizes::of_square(a);
  const int64_t n = size.rows;
  const Half half = call.half(Half::lower);
  Operation operation(call, "cholesky");
  operation.reads(a);
  operation.writes(factor, a.type, {n, n});
  operation.keeps_other_triangle(factor, half);

  const auto each = [&](Job& job, const Piece& at) {
    factor_one(job, at[a], at[factor], half, call.other_triangle);
  };
  const auto together = [&](Job& job, const Piece& piece) {
    const Stack l = pack(job, piece.all(a), half, UpperHalf::zero);
    const std::vector<double> pivots = cholesky_in_place(job, l);
    const auto is_doubted = [&](int64_t i) {
      const auto own = std::span(pivots).subspan(i * n, n);
      return first_failure(own) || has_small_root(a.type, own);
    };
    piece.deliver(job, is_doubted, [&](int64_t begin, int64_t end) {
      unpack(job, l.range(begin, end), piece.range(begin, end).all(factor), half,
             call.other_triangle);
    });
  };
  const bool lower = half == Half::lower;
  const SmallBatch small(operation, "batched cholesky",
                         {.work = SmallWork::cholesky, .other_half = call.other_triangle},
                         {{{a, lower}}}, {{{factor, lower}}});
  operation.run_on_copies(size, "batched cholesky", most_in_batch, each, together, small.batch());
}

}  // namespace

tow_status tow_cholesky(tow_context context, const tow_array* a, const tow_array* factor,
                        const tow_options* options) {
  return guarded_call("cholesky", context, options, [&](Call& call) {
    cholesky(call, read_array(a, "a"), read_array(factor, "factor"));
  });
}
