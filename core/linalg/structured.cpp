#include "core/linalg/structured.hpp"

#include <utility>

#include "core/linalg/equilibration.hpp"
#include "core/linalg/factors.hpp"
#include "core/linalg/rcond_estimate.hpp"
#include "core/platform/workers.hpp"
#include "core/transfer/triangles.hpp"

namespace towline {
namespace {

using Number = std::complex<double>;

// One whose inverse needs no refining.
struct Direct : System {
  explicit Direct(const Matrix& a) {
    type = a.type;
    order = a.rows;
  }
  void multiply(Job& /*job*/, Transpose /*op*/, Matrix /*x*/, Matrix /*y*/,
                Matrix /*bound*/) const override {
    fail(TOW_ERROR_INTERNAL, "a direct solve was refined");
  }
};

void require_no_zero(Job& job, const Numbers& pivots) {
  const auto zero = std::ranges::find(pivots, 0.0);
  if (zero != pivots.end()) fail_singular(job, zero - pivots.begin());
}

struct Triangle : Direct {
  Triangle(Job& job, const Placed& a, Half given, bool check)
      : Direct(a.view), half(given), matrix(load_whole(job, a, half, Symmetry::triangular).view) {
    const std::vector<ColumnSize> sizes = measure(job, matrix);
    if (check) require_finite(job, "a", sizes);
    const Numbers pivots = fetch_numbers(job, alone(matrix).diagonals());
    require_no_zero(job, pivots);
    norm = one_norm(sizes);
    if (!strains_range(type, norm, pivots)) return;
    const Profile profile(job, Placed{matrix, job.gpu()});
    exponents = profile.for_solving();
    if (exponents.empty()) return;
    norm = profile.norm();
    unit = profile.unit();
    rescale(job, matrix, exponents);
  }

  const char* method() const override { return "substitution"; }
  Inverse inverse(Job& job, int64_t /*most_columns*/) const override {
    return [this, &job](Transpose op, Matrix x) {
      job.queue().solve_triangular(Side::left, {matrix, half, op}, x);
    };
  }

  Half half;
  Matrix matrix;
};

// The matrix is t t^H for a lower triangle t, and t^H t for an upper one, or else its conjugate.
struct FactorPair : Direct {
  FactorPair(Job& job, const Placed& factor, Half given, bool check)
      : Direct(factor.view), half(given), matrix(factor.view) {
    const Numbers roots = fetch_numbers(job, {alone(matrix).diagonals(), factor.gpu});
    Numbers pivots(order);
    std::ranges::transform(roots, pivots.begin(), [](Number root) { return std::norm(root); });
    norm = std::ranges::max(pivots, {}, magnitude<Number>).real();
    if (!check && !strains_range(type, norm, pivots) && factor.is_within_reach(job)) {
      if (!matrix.is_column_major()) turn();
      if (matrix.is_column_major()) return;
    }
    half = Half::lower;
    conjugated = given == Half::upper;
    matrix = load_whole(job, as_lower(factor, given), half, Symmetry::triangular).view;
    const std::vector<ColumnSize> sizes = measure(job, matrix);
    if (check)
      require_finite(job, "factor", sizes, conjugated ? Measured::rows : Measured::columns);
    require_no_zero(job, roots);
    norm = largest_entry(sizes) * largest_entry(sizes);
    const bool scaled = all_finite(sizes) && strains_range(type, norm, pivots);
    const std::vector<double> weights = scaled ? bring_rows_near_one(job) : std::vector<double>{};
    if (!check && !scaled) return;
    norm = estimate_norm(job, type, order, 1, [&](Transpose /*op*/, Matrix x) {
      scale_rows(job, x, weights);
      job.queue().multiply_column({matrix, half, Transpose::conjugate}, x);
      job.queue().multiply_column({matrix, half}, x);
      scale_rows(job, x, weights);
    });
  }

  void turn() {
    matrix = matrix.transposed();
    half = half == Half::lower ? Half::upper : Half::lower;
    conjugated = true;
  }

  // Gives what each row was, beside the largest.
  std::vector<double> bring_rows_near_one(Job& job) {
    for (const ColumnSize& row : measure(job, matrix.transposed()))
      exponents.rows.push_back(-exponent_of(row.largest));
    exponents.columns = exponents.rows;
    rescale(job, matrix, [&](int64_t i, int64_t /*j*/) { return exponents.rows[i]; });
    const int top = -std::ranges::min(exponents.rows);
    unit = 2 * top;
    std::vector<double> weights(order);
    std::ranges::transform(exponents.rows, weights.begin(),
                           [&](int exponent) { return std::ldexp(1.0, -exponent - top); });
    return weights;
  }

  const char* method() const override { return "cholesky"; }
  Inverse inverse(Job& job, int64_t /*most_columns*/) const override {
    return [this, &job](Transpose op, Matrix x) {
      // A Hermitian matrix's transpose is its conjugate.
      const bool turned = conjugated != (op == Transpose::plain);
      if (turned) job.queue().conjugate(x);
      for (const bool adjoint : {half == Half::upper, half == Half::lower}) {
        job.queue().solve_triangular(
            Side::left, {matrix, half, adjoint ? Transpose::conjugate : Transpose::none}, x);
      }
      if (turned) job.queue().conjugate(x);
    };
  }

  Half half;
  Matrix matrix;
  bool conjugated = false;
};

// The diagonals that start `offset` columns to the right of the main one, as columns.
Matrix diagonals_at(const Stack& a, int64_t offset) {
  const int64_t length = a.first.rows - std::abs(offset);
  return a.block(std::max<int64_t>(-offset, 0), std::max<int64_t>(offset, 0), length, length)
      .diagonals();
}

// LU with partial pivoting, as in LAPACK's gttrf. Its steps cannot run side by side, and are few,
// so they run on the host.
class Tridiagonal : public Direct {
 public:
  Tridiagonal(Job& job, const Placed& a, bool has_neighbours, bool check)
      : Direct(a.view), has_neighbours_(has_neighbours), second_(order), swapped_(order) {
    const auto read = [&](int offset) {
      Numbers values;
      if (order > std::abs(offset) && (offset == 0 || has_neighbours))
        values = fetch_numbers(job, {diagonals_at(alone(a.view), offset), a.gpu});
      values.resize(order);
      return values;
    };
    lower_ = read(-1);
    pivots_ = read(0);
    upper_ = read(1);
    for (int64_t j = 0; j < order; ++j) {
      const std::array column{j > 0 ? upper_[j - 1] : 0, pivots_[j], lower_[j]};
      ColumnSize size{0, 0, -1};
      for (int64_t k = 2; k >= 0; --k) {
        size.sum += modulus(column[k]);
        if (!is_finite(column[k])) size.first_not_finite = j - 1 + k;
        has_tiny_entry_ |= column[k] != 0.0 && magnitude(column[k]) < 0x1p-300;
      }
      if (check) require_finite(job, "a", {&size, 1}, Measured::columns, j);
      norm = std::max(norm, size.sum);
    }
    for (int64_t i = 0; i + 1 < order; ++i) eliminate(i);
  }

  // Whether the elimination stayed in range, where a zero pivot does not come from underflow.
  bool is_in_range() const {
    const auto zero = std::ranges::find(pivots_, 0.0);
    return norm == 0 || (!strains_range(type, norm, {pivots_.begin(), zero}) &&
                         (zero == pivots_.end() || !has_tiny_entry_));
  }
  const Numbers& pivots() const { return pivots_; }

  const char* method() const override { return has_neighbours_ ? "tridiagonal lu" : "diagonal"; }
  Inverse inverse(Job& job, int64_t /*most_columns*/) const override {
    return [this, &job](Transpose op, Matrix x) {
      each_block_on_host(job, Placed{x, job.gpu()}, [&](Matrix block, int64_t left) {
        const int threads = block.bytes() > (256 << 10) ? job.threads() : 1;
        platform::parallel_for(threads, block.columns, [&](int64_t j) {
          dispatch(type, [&]<class T>(T) { substitute(op, block.as<T>(0, j)); });
        });
        if (!job.on_cpu()) load(job, Placed{block}, x.column_range(left, left + block.columns));
      });
    };
  }

 private:
  void eliminate(int64_t i) {
    if (lower_[i] == 0.0) return;
    if (magnitude(pivots_[i]) < magnitude(lower_[i])) {
      swapped_[i] = true;
      std::swap(pivots_[i], lower_[i]);
      std::swap(upper_[i], pivots_[i + 1]);
      std::swap(second_[i], upper_[i + 1]);
    }
    lower_[i] /= pivots_[i];
    pivots_[i + 1] -= lower_[i] * upper_[i];
    upper_[i + 1] -= lower_[i] * second_[i];
  }

  template <class T>
  void substitute(Transpose op, T* x) const {
    const auto entry = [&](Number value) {
      return number_as<T>(op == Transpose::conjugate ? std::conj(value) : value);
    };
    // Where the factor is zero, the other unknown need not exist.
    const auto subtract = [&](int64_t target, Number factor, int64_t source) {
      if (factor != 0.0) x[target] -= times(entry(factor), x[source]);
    };
    if (op == Transpose::none) {
      for (int64_t i = 0; i < order; ++i) {
        if (swapped_[i]) std::swap(x[i], x[i + 1]);
        subtract(i + 1, lower_[i], i);
      }
      for (int64_t i = order - 1; i >= 0; --i) {
        subtract(i, upper_[i], i + 1);
        subtract(i, second_[i], i + 2);
        x[i] /= entry(pivots_[i]);
      }
      return;
    }
    for (int64_t i = 0; i < order; ++i) {
      x[i] /= entry(pivots_[i]);
      subtract(i + 1, upper_[i], i);
      subtract(i + 2, second_[i], i);
    }
    for (int64_t i = order - 1; i >= 0; --i) {
      subtract(i, lower_[i], i + 1);
      if (swapped_[i]) std::swap(x[i], x[i + 1]);
    }
  }

  bool has_neighbours_;
  bool has_tiny_entry_ = false;
  Numbers lower_;  // the multipliers
  Numbers pivots_;
  Numbers upper_;
  Numbers second_;  // the diagonal above that, which interchanges fill
  std::vector<bool> swapped_;
};

}  // namespace

Stack with_zeros(Job& job, const Array& a, Pattern pattern) {
  if (pattern.kind == Pattern::triangular)
    return as_lower(pack(job, a, pattern.half, UpperHalf::zero), pattern.half);
  const Stack given = a.stack();
  const int64_t n = given.first.rows;
  const Stack whole{Matrix::column_major(job.allocate(a.bytes()).get(), a.type, n, n), given.count,
                    given.first.bytes()};
  job.queue().fill(whole.first.data, a.bytes(), 0);
  const int reach = pattern.kind == Pattern::tridiagonal && n > 1 ? 1 : 0;
  for (int offset = -reach; offset <= reach; ++offset) {
    transfer(job, {diagonals_at(given, offset), a.gpu}, {diagonals_at(whole, offset), job.gpu()});
  }
  return whole;
}

std::unique_ptr<System> system_with_zeros(Job& job, const Placed& a, Pattern pattern, bool check) {
  if (pattern.kind == Pattern::triangular)
    return std::make_unique<Triangle>(job, a, pattern.half, check);
  auto narrow = std::make_unique<Tridiagonal>(job, a, pattern.kind == Pattern::tridiagonal, check);
  if (narrow->is_in_range()) {
    require_no_zero(job, narrow->pivots());
    return narrow;
  }
  // The general factors know how to scale. They collect, so they ask for the entries afresh.
  const Source::Compute entries = [&](Job& own, int64_t top, int64_t left, Matrix block) {
    const Matrix zeros = own.matrix(block.type, 1, 1).view;
    own.queue().fill(zeros.data, zeros.bytes(), 0);
    own.queue().copy({zeros.data, block.type, block.rows, block.columns, 0, 0}, block);
    const int reach = pattern.kind == Pattern::tridiagonal ? 1 : 0;
    for (int offset = -reach; offset <= reach; ++offset) {
      const int64_t row = std::max(top, left - offset);
      const int64_t length = std::min(top + block.rows, left + block.columns - offset) - row;
      if (length <= 0) continue;
      transfer(own, {alone(a.view.block(row, row + offset, length, length)).diagonals(), a.gpu},
               {alone(block.block(row - top, row + offset - left, length, length)).diagonals(),
                own.gpu()});
    }
  };
  return std::make_unique<Factors>(
      factor_full(job, {a.view.type, a.view.rows, a.view.rows, entries}, {.check = check}));
}

std::unique_ptr<System> system_of_factor(Job& job, const Placed& factor, Half half, bool check) {
  return std::make_unique<FactorPair>(job, factor, half, check);
}

}  // namespace towline
