#include "core/compressed/attempt.hpp"

#include "core/compressed/entries.hpp"
#include "core/compressed/gmres.hpp"
#include "core/linalg/rcond_estimate.hpp"

namespace towline {
namespace {

using Ending = Attempt::Ending;

// Works on so many columns at a time, in the layout's order and scale. A probe is a last column.
class Refiner {
 public:
  Refiner(Job& job, const CompressedFactors& factors, Transpose op, const Accuracy& accuracy,
          int64_t most_columns)
      : job_(job),
        factors_(factors),
        op_(op),
        accuracy_(accuracy),
        n_(factors.order),
        translator_(job, *factors.layout, op),
        solver_(job, *factors.lu, factors.layout->ordering, most_columns),
        weights_(factors.layout->scaling.of_equations(op)) {
    for (Matrix& room : rooms_) room = job.matrix(factors.type, n_, most_columns).view;
    const double least = std::ranges::min(weights_);
    for (double& weight : weights_) weight = least / weight;
    weights_on_device_ = copy_on_device(job, weights_);
  }

  // The 2-norm of the factors' inverse, by the power method.
  double inverse_norm() {
    double growth = 0;
    const Matrix column = rooms_[2].column_range(0, 1);
    write_noise(job_, column);
    for (const Transpose op : {Transpose::none, Transpose::conjugate, Transpose::none}) {
      normalize_columns(room_, column);
      const double before = length_of(fetch_numbers(job_, column));
      solver_(op, column);
      growth = length_of(fetch_numbers(job_, column)) / before;
    }
    return std::isfinite(growth) ? growth : HUGE_VAL;
  }

  void solve(Matrix b, Matrix x, bool probed, int64_t depth) {
    const int64_t k = b.columns;
    const Matrix sides = rooms_[0].column_range(0, k + (probed ? 1 : 0));
    const Matrix solutions = rooms_[1].column_range(0, sides.columns);
    std::array<std::vector<double>, 2> units;
    if (k > 0) {
      const Matrix given = sides.column_range(0, k);
      translator_.to_layout(b, given);
      units[0] = normalize_columns(room_, given);
      translator_.scale_equations(given);
      units[1] = normalize_columns(room_, given);
    }
    if (probed) write_noise(job_, sides.column_range(k, k + 1));
    if (factors_.plan.accuracy.check == TOW_CHECK_NONE) {
      job_.queue().copy(sides, solutions);
      solver_(op_, solutions);
    } else {
      refine(sides, solutions, k, depth);
    }
    if (k == 0) return;
    const Matrix found = solutions.column_range(0, k);
    room_.scale_rows(found.transposed(), units[1]);
    translator_.scale_unknowns(found);
    room_.scale_rows(found.transposed(), units[0]);
    translator_.to_caller(found, x);
  }

  Attempt result;

 private:
  // Of the columns that are being refined. The first `given` are the caller's.
  struct Columns {
    Matrix b;
    Matrix x;
    int64_t given;
    Gmres gmres;
    std::vector<double> goals{};
    std::vector<double> residuals{};  // of the caller's
    Ending ending = Ending::met;

    bool probed() const { return b.columns > given; }
    double worst() const { return given > 0 ? std::ranges::max(residuals) : 0; }
    // Whether the probe's solution has a part that the factors do not know of.
    bool has_outlier() const { return !(gmres.gains[given] < 4 * gmres.first_gains[given]); }
  };

  void refine(Matrix b, Matrix x, int64_t k, int64_t depth) {
    Columns columns{
        b, x, k, {job_, b, x, {depth, factors_.layout->scaled_norm, weights_on_device_, k}}};
    const Gmres& gmres = columns.gmres;
    columns.goals.assign(k, accuracy_.tolerance);
    // A singular matrix leaves a random column a residual of about the size of one entry. It is
    // below this one time in ten thousand.
    const double unlikely = is_complex(b.type) ? 1e-2 : 1e-4;
    if (columns.probed())
      columns.goals.push_back(std::max(unlikely / gmres.lengths[k], 16 * epsilon_of(b.type)));

    if (!factors_.copy || !settle_on_copy(columns, *factors_.copy)) refine_exactly(columns);
    if (columns.ending == Ending::met && columns.worst() > accuracy_.tolerance)
      columns.ending = Ending::at_rounding;
    if (columns.probed()) judge_probe(columns);
    result.ending = std::max(result.ending, columns.ending);
    result.residual = std::max(result.residual, columns.worst());
    result.steps = std::max(result.steps, gmres.steps);
  }

  void judge_probe(Columns& columns) {
    const int64_t k = columns.given;
    const Gmres& gmres = columns.gmres;
    const double norm = factors_.layout->scaled_norm;
    result.rcond = std::min(1 / (norm * gmres.gains[k]), 1.0);
    if (gmres.residuals[k] <= columns.goals[k]) return;
    if (columns.has_outlier()) columns.ending = std::max(columns.ending, Ending::stalled);
    // Single precision may leave a long column far from its goal, however regular the matrix is.
    const auto is_just_rounding = [&] {
      return !is_double(factors_.type) && !factors_.lu->shifted &&
             epsilon_of(factors_.type) * norm * inverse_norm() < 1e-3;
    };
    const bool is_near = gmres.residuals[k] * gmres.lengths[k] < 0.02;
    result.doubts_regularity =
        columns.ending >= Ending::stalled || !(is_near || is_just_rounding());
  }

  void run(Columns& columns, Gmres::Multiply multiply, std::span<const double> goals,
           bool confirmed) {
    Gmres& gmres = columns.gmres;
    const bool stalled = !gmres.run(multiply, [&](Matrix z) { solver_(op_, z); }, goals, confirmed);
    columns.residuals.assign(gmres.residuals.begin(), gmres.residuals.begin() + columns.given);
    const bool matters = columns.probed() || columns.worst() > accuracy_.tolerance;
    columns.ending = stalled && matters ? Ending::stalled : Ending::met;
  }

  // False if only the exact entries can tell how good x is.
  bool settle_on_copy(Columns& columns, const BlockMatrix& copy) {
    const int64_t k = columns.given;
    const Gmres& gmres = columns.gmres;
    std::vector<double> tighter = columns.goals;
    std::fill_n(tighter.begin(), k, accuracy_.tolerance / 4);
    run(columns, [&](Matrix z, Matrix w) { copy.multiply(job_, sums_, op_, z, w); }, tighter, true);
    if (columns.ending != Ending::met || accuracy_.check == TOW_CHECK_NONE) return true;
    const bool converged = columns.worst() <= accuracy_.tolerance;
    if (!copy.sampled) {
      for (int64_t j = 0; j < k; ++j)
        columns.residuals[j] += copy.error * gmres.gains[j] + gmres.rounding(j);
      result.evidence = "the residual was bounded from every entry";
    } else if (factors_.a && k > 0) {
      columns.residuals =
          sample(columns.b.column_range(0, k), columns.x.column_range(0, k), gmres.lengths);
    }
    const bool fails = columns.worst() > accuracy_.tolerance;
    if (!factors_.a) {
      if (fails || copy.sampled) columns.ending = Ending::unchecked;
      return true;
    }
    if (columns.probed()) {
      // What the copy leaves out might make up for a singular value.
      const double outlier = columns.has_outlier() ? gmres.gains[k] * gmres.lengths[k] : 0;
      if (copy.error * std::max(inverse_norm(), outlier) > 0.5) return false;
    }
    if (copy.sampled && fails && converged) columns.ending = Ending::misled;
    return copy.sampled || !fails;
  }

  void refine_exactly(Columns& columns) {
    const bool again = factors_.copy != nullptr;
    const Progress::Stage stage(job_.progress(), again ? 0.5 : 0, 1);
    run(columns, [&](Matrix z, Matrix w) { multiply_exactly(z, w); }, columns.goals, false);
    if (again && columns.ending == Ending::stalled) columns.ending = Ending::misled;
    result.evidence = text(
        again ? "the compressed copy did not settle it, so the entries were asked for again: " : "",
        "the residual was measured on every entry",
        accuracy_.check == TOW_CHECK_SAMPLED ? ", and not sampled" : "");
  }

  void multiply_exactly(Matrix z, Matrix w) {
    const Matrix first = rooms_[2].column_range(0, z.columns);
    job_.queue().copy(z, first);
    translator_.scale_unknowns(first);
    translator_.to_caller(first, w);
    factors_.multiply(job_, op_, w, first, {});
    translator_.to_layout(first, w);
    translator_.scale_equations(w);
  }

  // Each column's residual, from one random exact row of each stretch.
  std::vector<double> sample(Matrix b, Matrix x, const std::vector<double>& lengths) {
    const int64_t count = std::min(std::clamp<int64_t>(n_ / 128, 48, 512), n_);
    std::vector<int64_t> rows;
    for (int64_t i = 0; i < count; ++i) {
      const double share = std::abs(probe_entry(i + count * factors_.plan.copy_level)) - 0.5;
      const int64_t first = i * n_ / count;
      const int64_t length = (i + 1) * n_ / count - first;
      rows.push_back(
          first + std::min(static_cast<int64_t>(share * static_cast<double>(length)), length - 1));
    }
    const Matrix left = job_.matrix(b.type, count, b.columns).view;
    job_.queue().gather_rows(
        b, copy_on_device(job_, std::vector<int32_t>(rows.begin(), rows.end())), left);
    Entries entries(job_, *factors_.a, factors_.layout->ordering, factors_.layout->scaling);
    Job host(job_.task(), on_host);
    const int64_t width = std::min(n_, factors_.layout->ordering.widest());
    const Matrix given = host.matrix(b.type, count, width).view;
    const Matrix strip = job_.matrix(b.type, count, width).view;
    for (int64_t first = 0; first < n_; first += width) {
      const std::vector<int64_t> columns = positions_of(first, std::min(width, n_ - first));
      const Matrix some = given.column_range(0, std::ssize(columns));
      op_ == Transpose::none ? entries.fill_on_host(rows, columns, some)
                             : entries.fill_on_host(columns, rows, some.transposed());
      const Matrix part = strip.column_range(0, some.columns);
      transfer(job_, {some}, {part, job_.gpu()});
      const AnyMatrix exact = AnyMatrix(part).conjugate(op_ == Transpose::conjugate);
      job_.queue().multiply_list(
          std::array{ListedProduct::add(-1, exact, x.row_range(first, first + some.columns), left)},
          b.type);
    }
    Numbers found = fetch_numbers(job_, left);
    std::vector<double> residuals(b.columns);
    for (int64_t j = 0; j < b.columns; ++j) {
      Numbers column(found.begin() + j * count, found.begin() + (j + 1) * count);
      for (int64_t i = 0; i < count; ++i)
        column[i] *= lengths[j] > 0 ? weights_[rows[i]] / lengths[j] : 0;
      residuals[j] =
          length_of(column) * std::sqrt(static_cast<double>(n_) / static_cast<double>(count));
    }
    result.evidence = text("the residual was estimated from ", count, " sampled rows");
    return residuals;
  }

  Job& job_;
  const CompressedFactors& factors_;
  Transpose op_;
  Accuracy accuracy_;
  int64_t n_;
  Translator translator_;
  TileSolver solver_;
  std::vector<double> weights_;  // that undo the scaling of the equations
  const double* weights_on_device_ = nullptr;
  std::array<Matrix, 3> rooms_;
  Reused room_{job_};
  Reused sums_{job_};
};

// Whether what the factors leave out is too small to make a regular matrix of a singular one.
bool shows_regularity(Job& job, const CompressedFactors& factors) {
  const double error = factors.lu->error + (factors.copy ? factors.copy->error : 0);
  return !factors.lu->shifted && error < 1 &&
         error * Refiner(job, factors, Transpose::none, {}, 1).inverse_norm() < 0.5;
}

}  // namespace

Attempt attempt_solve(Job& job, const CompressedFactors& factors, Transpose op,
                      const Accuracy& accuracy, Matrix b, Matrix x, bool probed) {
  if (b.columns == 0 && (!probed || shows_regularity(job, factors))) return {};
  // Each group of columns takes its own passes over the matrix, so depth gives way first.
  constexpr int64_t least_depth = 3;
  constexpr int64_t most_depth = 12;
  constexpr int64_t usual_bytes = int64_t{2} << 30;
  const int64_t n = factors.order;
  const int64_t columns = b.columns + (probed ? 1 : 0);
  const auto bytes_for = [&](int64_t depth) { return Gmres::bytes(b.type, n, depth + 3); };
  const int64_t room = job.room(2 * columns * bytes_for(most_depth)) / 2;
  int64_t depth = std::clamp<int64_t>(INT32_MAX / (n * size_of(b.type)) - 1, 1, most_depth);
  while (depth > least_depth && columns * bytes_for(depth) > std::min(room, usual_bytes)) --depth;
  const int64_t width = std::clamp<int64_t>(room / bytes_for(depth), 1, columns);
  Attempt all;
  for (int64_t first = 0; first < columns; first += width) {
    const int64_t end = std::min(first + width, columns);
    const Progress::Stage stage(job.progress(),
                                static_cast<double>(first) / static_cast<double>(columns),
                                static_cast<double>(end) / static_cast<double>(columns));
    job.finish();
    Job own(job.task(), job.state());
    Refiner refiner(own, factors, op, accuracy, end - first);
    refiner.result = all;
    const int64_t last = std::min(end, b.columns);
    refiner.solve(b.column_range(first, last), x.column_range(first, last), end > last, depth);
    own.finish();
    all = refiner.result;
  }
  return all;
}

}  // namespace towline
