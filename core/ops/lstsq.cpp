// A tall matrix is a = q r, and a wide one a = r^H q^H. Either leaves a square, triangular problem.
#include <random>

#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/orthogonal.hpp"
#include "core/linalg/scaling.hpp"

using namespace towline;

namespace {

// Whether every singular value of r is surely above the cutoff. The largest is bounded by sums, and
// the smallest by solving for random columns: each falls 100 times short once in a hundred tries.
bool has_full_rank(Job& job, Matrix r, double cutoff) {
  constexpr int64_t probes = 6;
  constexpr double doubt = 100;
  const double largest =
      std::sqrt(one_norm(measure(job, r)) * one_norm(measure(job, r.transposed())));
  std::minstd_rand random;  // the same on every run
  Numbers entries(r.rows * probes);
  for (auto& entry : entries)
    entry = 4.0 * static_cast<double>(random()) / std::minstd_rand::max() - 2;
  const Matrix x = job.matrix(r.type, r.rows, probes).view;
  send_numbers(job, entries, {x, job.gpu()});
  job.queue().solve_triangular(Side::left, {r, Half::upper}, x);
  return std::ranges::all_of(squared_norms(job, x), [&](double square) {
    return doubt * std::sqrt(square) * largest * std::max(cutoff, epsilon_of(r.type)) < 1;
  });
}

struct LeastSquares {
  Array x;
  Optional residuals;
  Optional rank;
  Optional s;
};

struct Solution {
  Matrix y;
  int64_t rank = 0;
  std::vector<double> s{};
  Matrix unreached{};  // the parts of c that no y can give
};

// The shortest y that minimises |c - op(r) y|. It overwrites both. `length` is a's longer side.
Solution solve_square(Job& job, Matrix r, Transpose op, Matrix c, double cutoff, int64_t length,
                      bool wants_s) {
  using enum Singular::Vectors;
  if (r.empty()) return {c};
  if (has_full_rank(job, r, std::max(cutoff, rounding_level(r.type, length) / 30))) {
    job.queue().solve_triangular(Side::left, {r, Half::upper, op}, c);
    return {c, r.rows, wants_s ? Singular::of(job, r, none).s : std::vector<double>{}};
  }
  job.outcome().method = "svd";
  const Singular parts = Singular::of(job, r, reduced);
  const int64_t rank = parts.rank(cutoff, length);
  const bool plain = op == Transpose::none;
  const Matrix weights = plain ? product_of(job, parts.u, Transpose::conjugate, c)
                               : product_of(job, parts.vh, Transpose::none, c);
  const Matrix kept = weights.row_range(0, rank);
  scale_rows(job, kept, parts.reciprocals(rank));
  return {plain ? product_of(job, parts.vh.row_range(0, rank), Transpose::conjugate, kept)
                : product_of(job, parts.u.column_range(0, rank), Transpose::none, kept),
          rank, parts.s, weights.row_range(rank, r.rows)};
}

void solve_one(Job& job, const Array& a, const Array& b, double cutoff, const LeastSquares& out) {
  const Sizes size = Sizes::of(a);
  const bool wide = size.rows < size.columns;
  const int64_t k = size.least();
  const Scaled tall = Scaled::load(job, a, wide);
  if (wide) job.queue().conjugate(tall.view);
  const Matrix c = load(job, place_of(b)).view;
  std::vector<double> units = scale_each_column(job, c);
  const Reflectors qr(job, tall.view);
  if (!wide) qr.apply(c, true);
  const Solution solved =
      solve_square(job, qr.triangle(k), wide ? Transpose::conjugate : Transpose::none,
                   c.row_range(0, k), cutoff, tall.view.rows, out.s.has_value());
  const Matrix x = wide ? qr.extend(solved.y, c.columns) : solved.y;
  if (!units.empty() || tall.unit != 1) {
    units.resize(c.columns, 1);
    rescale(job, x,
            [&](int64_t, int64_t j) { return std::ilogb(units[j]) - std::ilogb(tall.unit); });
  }
  store(job, x, out.x);
  if (out.residuals) {
    std::vector<double> squares = squared_norms(job, c.row_range(k, c.rows));
    const std::vector<double> more = squared_norms(job, solved.unreached);
    std::transform(more.begin(), more.end(), squares.begin(), squares.begin(), std::plus{});
    for (size_t j = 0; j < units.size(); ++j) squares[j] = squares[j] * units[j] * units[j];
    store(job, squares, 1, *out.residuals);
  }
  if (out.rank) store(job, {static_cast<double>(solved.rank)}, 1, *out.rank);
  if (out.s) store(job, solved.s, tall.unit, *out.s);
}

void lstsq(Call& call, const Array& a, const Array& b, const Optional& cutoff,
           const LeastSquares& results) {
  const Sizes size = Sizes::of(a);
  const int core = core_of_sides(a, b);
  if (b.shape[b.rank - core] != size.rows) {
    fail(TOW_ERROR_SHAPE, "b has ", b.shape[b.rank - core], " rows, but a is ", a.describe_shape());
  }
  Operation operation(call, "qr");
  operation.refuses_assumptions();
  operation.reads(a);
  operation.reads(b, core);
  operation.reads_real(cutoff);
  const Type real = real_of(a.type);
  if (core == 1) {
    operation.writes(results.x, a.type, {size.columns});
    operation.writes(results.residuals, real, {});
  } else {
    operation.writes(results.x, a.type, {size.columns, b.shape[b.rank - 1]});
    operation.writes(results.residuals, real, {b.shape[b.rank - 1]});
  }
  const bool short_rank = results.rank && results.rank->type == Type::int32;
  operation.writes(results.rank, short_rank ? Type::int32 : Type::int64, {});
  operation.writes(results.s, real, {size.least()});

  const auto crossover = results.s ? Crossovers::values_alone : Crossovers::vectors;
  const bool wide = size.rows < size.columns;
  const SmallBatch small(
      operation, "batched svd",
      {.work = SmallWork::least_squares, .transposed = wide, .cutoff = default_cutoff(a)},
      {{{a, wide}, cutoff, b}}, {results.x, results.residuals, results.rank, results.s});
  const auto each = [&](Job& job, const Piece& at) {
    solve_one(job, at[a], at[b], read_cutoff(job, at[cutoff], a),
              {at[results.x], at[results.residuals], at[results.rank], at[results.s]});
  };
  operation.run(size.reach(crossover) || small.gains_from_gpu(), {each, {}, small.batch()});
}

}  // namespace

tow_status tow_lstsq(tow_context context, const tow_array* a, const tow_array* b,
                     const tow_array* cutoff, const tow_array* x, const tow_array* residuals,
                     const tow_array* rank, const tow_array* s, const tow_options* options) {
  return guarded_call("lstsq", context, options, [&](Call& call) {
    lstsq(call, read_array(a, "a"), read_array(b, "b"), read_optional(cutoff, "cutoff"),
          {read_array(x, "x"), read_optional(residuals, "residuals"), read_optional(rank, "rank"),
           read_optional(s, "s")});
  });
}
