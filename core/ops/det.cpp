#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/determinant.hpp"
#include "core/linalg/equilibration.hpp"
#include "core/linalg/lu.hpp"

using namespace towline;

namespace {

using Pivot = std::complex<double>;

// Whether a matrix of this size, and these pivots up to a zero, call for scaling. One as small as
// the square of epsilon is no rounding error: the rows are far apart, and pivoting has been blind.
bool is_strained(Type type, double size, std::span<const Pivot> pivots) {
  const std::span before_zero(pivots.begin(), std::ranges::find(pivots, 0.0));
  return size != 0 && strains_range(type, size, before_zero, epsilon_of(type) * epsilon_of(type));
}

bool has_zero(std::span<const Pivot> pivots) { return std::ranges::count(pivots, 0.0) > 0; }

// A quick test that most matrices pass, in either precision.
bool is_plainly_in_range(const ColumnSize& size, std::span<const Pivot> pivots) {
  double least = size.sum;
  double sum = size.sum;
  for (const Pivot pivot : pivots) {
    least = std::min(least, magnitude(pivot));
    sum += magnitude(pivot);
  }
  return sum < 0x1p60 && least > 0x1p-60 && least > 0x1p-46 * size.largest;
}

Determinant determinant_of(Job& job, bool check, const Source& a, const Exponents& scaled = {}) {
  const Type type = a.view.type;
  double largest = 0;
  bool holds_nan = false;
  std::optional<Arrival> arrival(std::in_place, job, a);
  const Matrix factors = arrival->matrix().view;
  Lu lu = factor_on_arrival(job, *arrival, [&](int64_t begin, int64_t end) {
    for (const ColumnSize& size : measure(job, factors.column_range(begin, end))) {
      largest = std::max(largest, size.largest);
      holds_nan |= std::isnan(size.sum);
    }
  });
  if (holds_nan) return Determinant::not_a_number(type);
  const Numbers pivots = fetch_numbers(job, alone(factors).diagonals());
  // A zero may also come from underflow.
  const auto is_tame = [&] {
    return is_near_one(job, a) && is_near_one(job, Placed{factors, job.gpu()});
  };
  if (scaled.empty() && (is_strained(type, largest, pivots) || (has_zero(pivots) && !is_tame()))) {
    if (!is_double(type)) throw NeedsDouble();
    if (const Exponents exponents = Profile(job, a).matched(); !exponents.empty()) {
      lu = {};
      arrival.reset();
      job.collect();
      const Source::Compute blocks = rescaled(a, exponents);
      return determinant_of(job, check, {type, factors.rows, factors.rows, blocks}, exponents);
    }
  }
  if (check) judge_pivots(job, type, pivots);
  return {type, pivots, lu.pivots, 0, scaled};
}

// Writes the values into `first`, or the signs there and the logarithms into `logarithms`.
void determine(Call& call, const Array& a, const Array& first, const Optional& logarithms) {
  const Sizes size = Sizes::of_square(a);
  Operation operation(call, "lu");
  operation.refuses_assumptions();
  operation.reads(a);
  operation.writes(first, a.type, {});
  operation.writes(logarithms, real_of(a.type), {});

  const auto write = [&](Job& job, const Piece& piece, std::span<const Determinant> found) {
    Numbers numbers(found.size());
    std::ranges::transform(found, numbers.begin(),
                           logarithms ? &Determinant::sign : &Determinant::value);
    send_numbers(job, numbers, piece.columns(first));
    if (!logarithms) return;
    std::ranges::transform(found, numbers.begin(), &Determinant::logarithm);
    send_numbers(job, numbers, piece.columns(*logarithms));
  };
  const SmallBatch small(operation, "batched lu", {SmallWork::lu}, {a},
                         {{{}, {}, first, logarithms}});
  const auto each = [&](Job& job, const Piece& at) {
    if (small.serves_alone(job, at)) return;
    write(job, at, std::array{determinant_of(job, call.check, place_of(at[a]))});
  };
  const auto together = [&](Job& job, const Piece& piece) {
    FactoredStack made(job, piece.all(a));
    std::vector<Determinant> found;
    found.reserve(piece.count());
    for (int64_t i = 0; i < piece.count(); ++i) {
      found.emplace_back(a.type, made.pivots_of(i), made.interchanges_of(i), 1);
    }
    std::vector<Stack> on_the_host;
    const auto is_tame = [&](int64_t i) {
      if (on_the_host.empty()) {
        on_the_host = {working_copy(job, piece.all(a), on_host).stack(),
                       working_copy(job, Array::of(made.lu, job.gpu()), on_host).stack()};
      }
      return std::ranges::all_of(
          on_the_host, [&](const Stack& all) { return is_near_one(job, Placed{all[i]}); });
    };
    const auto is_doubted = [&](int64_t i) {
      if (is_plainly_in_range(made.size_around(i), made.pivots_of(i))) return false;
      const ColumnSize& size = made.size_of_member(i);
      return size.first_not_finite >= 0 || made.first_extreme(i).value_or(0) != 0.0 ||
             is_strained(a.type, size.largest, made.pivots_of(i)) ||
             (has_zero(made.pivots_of(i)) && !is_tame(i));
    };
    piece.deliver(job, is_doubted, [&](int64_t begin, int64_t end) {
      write(job, piece.range(begin, end), std::span(found).subspan(begin, end - begin));
    });
  };
  operation.run_on_copies(size, "batched lu", Queue::widest_in_each, each, together, small.batch());
}

}  // namespace

tow_status tow_det(tow_context context, const tow_array* a, const tow_array* det,
                   const tow_options* options) {
  return guarded_call("det", context, options, [&](Call& call) {
    determine(call, read_array(a, "a"), read_array(det, "det"), {});
  });
}

tow_status tow_slogdet(tow_context context, const tow_array* a, const tow_array* sign,
                       const tow_array* logabsdet, const tow_options* options) {
  return guarded_call("slogdet", context, options, [&](Call& call) {
    determine(call, read_array(a, "a"), read_array(sign, "sign"),
              read_array(logabsdet, "logabsdet"));
  });
}
