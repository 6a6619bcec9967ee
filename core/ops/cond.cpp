#include <numeric>

#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/orthogonal.hpp"
#include "core/linalg/scaling.hpp"
#include "core/linalg/solve.hpp"

using namespace towline;

namespace {

double from_singular_values(const std::vector<double>& s, tow_norm norm) {
  if (s.front() == 0) return HUGE_VAL;
  if (norm == TOW_NORM_2) return s.front() / s.back();
  if (norm == TOW_NORM_MINUS_2) return s.back() / s.front();
  const auto add_reciprocal = [](double sum, double value) { return sum + 1 / value; };
  return std::reduce(s.begin(), s.end()) * std::accumulate(s.begin(), s.end(), 0.0, add_reciprocal);
}

double norm_of(Job& job, Matrix a, tow_norm norm) {
  if (norm == TOW_NORM_FROBENIUS) {
    const std::vector<double> squares = squared_norms(job, a);
    return std::sqrt(std::reduce(squares.begin(), squares.end()));
  }
  const std::vector<ColumnSize> lines =
      measure(job, std::abs(norm) == TOW_NORM_1 ? a : a.transposed());
  const auto [least, most] = std::ranges::minmax(lines, {}, &ColumnSize::sum);
  return norm < 0 ? least.sum : most.sum;
}

double from_inverse(Job& job, Matrix a, tow_norm norm) {
  if (!Scaled::in_place(job, a).finite) return NAN;
  const double own = norm_of(job, a, norm);
  const Lu lu = factor_in_place(job, {a, {}}, false).value();
  if (std::ranges::count(fetch_numbers(job, alone(a).diagonals()), 0.0) > 0) return HUGE_VAL;
  job.queue().copy(explicit_inverse(job, lu, false), a);
  const Scaled inverse = Scaled::in_place(job, a);
  return inverse.finite ? own * norm_of(job, a, norm) * inverse.unit : HUGE_VAL;
}

void condition(Call& call, const Array& a, tow_norm norm, const Array& result) {
  if (norm == 0 || norm < TOW_NORM_MINUS_INFINITY || norm > TOW_NORM_NUCLEAR) {
    fail(TOW_ERROR_ARGUMENT, "norm is ", norm, ", which is no TOW_NORM_ constant");
  }
  const bool spectral = std::abs(norm) == TOW_NORM_2;
  const Sizes size = Sizes::of(a, !spectral);
  if (size.least() == 0) {
    fail(TOW_ERROR_SHAPE, "a is ", a.describe_shape(), ", and an empty matrix has no condition");
  }
  const bool by_svd = spectral || norm == TOW_NORM_NUCLEAR;
  Operation operation(call, by_svd ? "svd" : "lu");
  operation.refuses_assumptions();
  operation.reads(a);
  operation.writes(result, real_of(a.type), {});
  const auto each = [&](Job& job, const Piece& at) {
    double found = 0;
    if (by_svd) {
      const Matrix tall = Scaled::load(job, at[a], size.rows < size.columns).view;
      found = from_singular_values(Singular::of(job, tall, Singular::Vectors::none).s, norm);
    } else {
      found = from_inverse(job, load(job, place_of(at[a])).view, norm);
    }
    // Single precision would give its own rounding for the answer.
    const double ratio = norm == TOW_NORM_MINUS_2 ? 1 / found : found;
    const double most = 1 / epsilon_of(Type::float32) / (by_svd ? 10 : 1);
    if (!is_double(at[a].type) && ratio > most) throw NeedsDouble();
    store(job, {found}, 1, at[result]);
  };
  const bool large = size.reach(Crossovers::values_alone);
  if (norm != TOW_NORM_2) return operation.run(large, Work(each));
  const SmallBatch small(operation, "batched svd", {SmallWork::condition},
                         {{{a, size.rows < size.columns}}}, {result});
  operation.run(large || small.gains_from_gpu(), {each, {}, small.batch()});
}

}  // namespace

tow_status tow_cond(tow_context context, const tow_array* a, tow_norm norm, const tow_array* cond,
                    const tow_options* options) {
  return guarded_call("cond", context, options, [&](Call& call) {
    condition(call, read_array(a, "a"), norm, read_array(cond, "cond"));
  });
}
