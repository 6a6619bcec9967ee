#include "core/ops/cholesky.hpp"

#include <algorithm>
#include <cmath>

#include "core/backend/tuning.hpp"
#include "core/ops/halves.hpp"
#include "core/ops/operation.hpp"
#include "core/ops/small_stack.hpp"
#include "core/runtime/prefault.hpp"

namespace towline::ops {
namespace {

// From here an H100 is about twice as fast as its host's 16 cores, on host arrays.
constexpr int64_t order_for_gpu = 256;
constexpr int64_t most_in_stack = 512;

// Columns [begin, end) lose what columns [first, begin) of L contribute. So does the upper half of
// their diagonal block, where no one looks.
void update(Algebra& algebra, Stack a, int64_t first, int64_t begin, int64_t end) {
  if (first == begin) return;
  const int64_t rows = a.first.rows - begin;
  algebra.multiply({.a = a.block(begin, first, rows, begin - first),
                    .b = a.block(begin, first, end - begin, begin - first),
                    .c = a.block(begin, begin, rows, end - begin),
                    .transpose_b = Transpose::conjugate,
                    .alpha = -1,
                    .beta = 1});
}

void factor_panel(Algebra& algebra, Stack a, int64_t begin, int64_t end) {
  if (end - begin <= Algebra::widest_leaf) {
    return algebra.cholesky_leaves(a.block(begin, begin, a.first.rows - begin, end - begin));
  }
  const int64_t middle = begin + round_up(divide_up(end - begin, 2), Algebra::widest_leaf);
  factor_panel(algebra, a, begin, middle);
  update(algebra, a, begin, middle, end);
  factor_panel(algebra, a, middle, end);
}

// Negative for a pivot that is a NaN.
std::vector<int64_t> failed_pivots(Job& job, Stack a) {
  const int64_t n = a.first.rows;
  const std::vector<std::complex<double>> pivots = fetch_entries(job, diagonals_of(a));
  std::vector<int64_t> failures(a.count);
  for (int64_t i = 0; i < a.count; ++i) {
    const std::span own(pivots.data() + i * n, n);
    const auto bad = std::ranges::find_if(own, [](auto pivot) { return !(pivot.real() > 0); });
    if (bad != own.end())
      failures[i] = (bad - own.begin() + 1) * (std::isnan(bad->real()) ? -1 : 1);
  }
  return failures;
}

// Left-looking, so that a panel is not needed before its own step.
std::vector<int64_t> factor(Job& job, Stack a, FunctionRef<void(int64_t)> await) {
  const int64_t n = a.first.rows;
  const int64_t width = tuning.panel > 0 ? tuning.panel : n > 2048 ? 512 : 256;
  Progress& progress = job.call().progress;
  Event* earlier = nullptr;
  for (int64_t begin = 0; begin < n; begin += width) {
    const int64_t end = std::min(begin + width, n);
    await(end);
    update(job.queue().algebra(), a, 0, begin, end);
    factor_panel(job.queue().algebra(), a, begin, end);
    if (end == n || !progress.wanted()) continue;
    // The host stays one panel ahead, so that progress is real and cancelling is prompt.
    if (earlier != nullptr) earlier->wait();
    job.queue().record(*(earlier = &job.event()));
    progress.report(0.9 * static_cast<double>(begin) / static_cast<double>(n));
  }
  return failed_pivots(job, a);
}

// A NaN from the input passes through. From finite entries, only an indefinite matrix makes one.
int64_t settle(Job& job, int64_t pivot, const Array& a, Half half) {
  if (pivot >= 0) return pivot;
  const Matrix whole = load_whole(job, place_of(a), half, Symmetry::hermitian).view;
  const auto is_finite = [](const ColumnSize& size) { return size.first_not_finite < 0; };
  return std::ranges::all_of(measure(job, whole), is_finite) ? -pivot : 0;
}

// If a = U^H U, its transpose is L L^H with L = U^T, so no half needs conjugating.
void factor_one(Job& job, const Array& a, const Array& result, Half half) {
  LowerArrival arrival(job, as_lower(place_of(a), half));
  Prefault pages(job, result, a.extent());
  const Matrix l = arrival.matrix().view;
  const int64_t failed =
      settle(job, factor(job, alone(l), [&](int64_t end) { arrival.await(end); })[0], a, half);
  if (failed > 0) fail_not_positive_definite(job.call(), "a", failed);
  pages.finish();
  job.call().input_spent |= result.extent().overlaps(a.extent());
  const Placed destination = as_lower(place_of(result), half);
  if (destination.gpu == job.gpu() || destination.view.runs_down_columns()) {
    return store_lower(job, l, destination);
  }
  // Turning it round in place saves a second matrix.
  job.queue().algebra().complete(l, Half::lower, Symmetry::symmetric);
  store_lower(job, l.transposed(), destination);
}

void factor_many(Job& job, const Run& run, Half half, Findings& findings) {
  const Stack l = pack(job, run.a, half, Above::zero);
  std::vector<int64_t> failures = factor(job, l, [](int64_t) {});
  for (int64_t i = 0; i < run.count(); ++i) failures[i] = settle(job, failures[i], run.a[i], half);
  unpack(job, l, run.x, half, job.call().keep_other_triangle ? Above::kept : Above::zero);
  for (int64_t i = 0; i < run.count(); ++i) {
    if (failures[i] == 0) continue;
    findings.add(run.index(i), not_positive_definite(job.call(), "a", failures[i]));
    spoil_factor(job, run.x[i]);
  }
}

}  // namespace

std::vector<int64_t> cholesky_in_place(Job& job, Stack a) {
  std::vector<int64_t> failures = factor(job, a, [](int64_t) {});
  for (int64_t& pivot : failures) pivot = std::max<int64_t>(pivot, 0);
  return failures;
}

int64_t cholesky_in_place(Job& job, Matrix a) { return cholesky_in_place(job, alone(a))[0]; }

void cholesky_panel(Queue& queue, Matrix a) {
  factor_panel(queue.algebra(), alone(a), 0, a.columns);
}

Error not_positive_definite(const Call& call, const char* name, int64_t pivot) {
  return {TOW_ERROR_NOT_POSITIVE_DEFINITE,
          text(name, " is not positive definite: the pivot in column ", pivot - 1 + call.index_base,
               " is not positive")};
}

void fail_not_positive_definite(Call& call, const char* name, int64_t pivot) {
  call.outcome.failed_pivot = pivot;
  throw not_positive_definite(call, name, pivot);
}

void cholesky(Call& call, const Array& a, const Array& factor) {
  const Sizes sizes = Sizes::of_square(a);
  const Half half = call.half(Half::lower);
  Operation operation(call, "cholesky");
  operation.reads(a);
  operation.writes(factor, a.type, {sizes.rows, sizes.rows});
  if (const SmallStack stack{a, {factor, 2}, {factor, 2}}; stack.suits(most_in_stack)) {
    return stack.run(call, "batched cholesky", stack.is_large(),
                     [&](Job& job, const Run& run, Findings& findings) {
                       factor_many(job, run, half, findings);
                     });
  }
  operation.run(sizes.reach(order_for_gpu),
                [&](Job& job, const Item& item) { factor_one(job, item[a], item[factor], half); });
}

}  // namespace towline::ops
