#include "core/frame/tolerance.hpp"

#include "core/compressed/entries.hpp"
#include "core/frame/crossovers.hpp"

namespace towline {
namespace {

bool gains_from_compression(Job& job, const Call& call, const OperatorArgument& a) {
  const Crossovers::Entries entries{a.array().type, a->rows, a->formula ? a->formula->cost() : 0,
                                    call.sampled, call.tolerance};
  return job.on_cpu() ? Crossovers::compression_on_cpu(entries)
                      : Crossovers(job.device().traits()).compression(entries, job.room());
}

double measure_residual(Job& job, const Operator& a, Transpose op, const Array& b,
                        const Placed& x) {
  const Matrix product = job.matrix(b.type, x.view.rows, x.view.columns).view;
  multiply_exactly(job, a, op, x.gpu == job.gpu() ? x.view : load(job, x).view, product);
  double worst = 0;
  for (int64_t k = 0; k < product.columns; ++k) {
    const Numbers given = fetch_numbers(job, Placed{b.matrix().column_range(k, k + 1), b.gpu});
    Numbers left = fetch_numbers(job, product.column_range(k, k + 1));
    std::ranges::transform(given, left, left.begin(), std::minus());
    const double length = length_of(left);
    if (length != 0)
      worst = std::max(worst, std::isnan(length) ? HUGE_VAL : length / length_of(given));
  }
  return worst;
}

}  // namespace

void refuse_tolerance(const Call& call) {
  if (call.tolerance == 0 && call.method != TOW_METHOD_COMPRESSED) return;
  fail(TOW_ERROR_ARGUMENT, call.tolerance > 0 ? "a tolerance" : "compression",
       " is for an operator, but a is an array, which is always solved in full");
}

void require_tolerance_to_compress(const Call& call) {
  if (call.method != TOW_METHOD_COMPRESSED || call.tolerance > 0) return;
  fail(TOW_ERROR_ARGUMENT, "the compressed method needs a tolerance, such as 1e-6");
}

Accuracy accuracy_of(const Call& call) {
  return {call.tolerance, !call.check    ? TOW_CHECK_NONE
                          : call.sampled ? TOW_CHECK_SAMPLED
                                         : TOW_CHECK_FULL};
}

std::optional<Mirror> mirror_of(const Call& call) {
  if (!call.symmetry()) return std::nullopt;
  return Mirror{call.half(Half::upper), call.symmetry() == Symmetry::hermitian};
}

void by_best_method(Job& job, const Call& call, const OperatorArgument& a, Compress compressed,
                    FunctionRef<void()> dense) {
  // Up to this order, tiles that stay dense cost little.
  constexpr int64_t always_compressed = 8192;
  if (call.tolerance == 0 || call.method == TOW_METHOD_DENSE || a->rows == 0) return dense();
  const double bytes =
      std::pow(static_cast<double>(a->rows), 2) * static_cast<double>(size_of(a.array().type));
  const auto room = [&] {
    return std::max(cpu_device().free_bytes(), job.on_cpu() ? 0 : job.room());
  };
  constexpr double worth_asking = 64 << 20;
  const bool fits = bytes < worth_asking || bytes <= static_cast<double>(room());
  if (call.method == TOW_METHOD_AUTO && fits && !gains_from_compression(job, call, a)) {
    job.outcome().explain("a is too small to gain from compression");
    return dense();
  }
  const Outcome before = job.outcome();
  try {
    const bool may_give_up = call.method == TOW_METHOD_AUTO || a->rows > always_compressed;
    job.finish();
    Job own(job.task(), job.state());
    compressed(own, {accuracy_of(call), mirror_of(call), may_give_up}, fits);
    if (!own.finished()) own.finish();
    return;
  } catch (const DoesNotCompress&) {
    job.outcome() = before;
  }
  const char* const advice = a->points.empty() ? "give points that say where its unknowns lie"
                                               : "do its points say where its unknowns lie?";
  if (!fits) {
    throw Error(TOW_ERROR_OUT_OF_MEMORY,
                text("a does not compress, and as a dense matrix it takes ",
                     static_cast<int64_t>(bytes / 1e9) + 1, " GB, with ", room() / 1000000000,
                     " GB free; ", advice),
                true);
  }
  job.outcome().explain(text("a did not compress, so it was filled whole (", advice, ")"));
  dense();
}

void DenseResidual::judge(Job& job, const Factors& factors, Transpose op, const Array& b,
                          const RightHandSides& solved) const {
  if (tolerance == 0) return;
  const auto n = static_cast<double>(factors.order);
  const double norm = std::ldexp(factors.norm, factors.unit) * (op == Transpose::none ? 1 : n);
  const std::vector<ColumnSize> sizes = measure(job, solved.columns());
  double residual = 0;
  for (size_t k = 0; k < sizes.size(); ++k) {
    const ColumnSize& given = solved.sizes()[k];
    if (given.largest == 0) continue;
    const double length = std::max(given.largest, given.sum / std::sqrt(n));
    const double bound = 30 * std::sqrt(n) * epsilon_of(b.type) * norm * (sizes[k].sum / length);
    if (!(bound <= residual)) residual = std::isnan(bound) ? HUGE_VAL : bound;
  }
  Outcome& outcome = job.outcome();
  const bool measured = a != nullptr && (residual > tolerance || outcome.warning != TOW_OK);
  if (measured) {
    job.finish();
    const Operator whole = mirror ? a->mirrored(*mirror) : *a;
    const bool in_slabs = factors.slabs != nullptr && factors.slabs->device().alive();
    Job own(job.task(), in_slabs ? *factors.slabs : job.state());
    residual = measure_residual(own, whole, op, b, {solved.columns(), job.gpu()});
  }
  outcome.residual = residual;
  outcome.explain(measured ? "the residual was measured on every entry, which was worked out again"
                           : "the residual was bounded by the accuracy of a dense solve");
  if (residual <= tolerance) return;
  outcome.warn(
      TOW_WARNING_INACCURATE,
      measured ? text("the residual is ", residual, ", above the tolerance of ", tolerance,
                      ": rounding in ", name_of(b.type), " allows no less")
               : text("the residual could not be checked without the operator, and may be up to ",
                      residual));
}

}  // namespace towline
