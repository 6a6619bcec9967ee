#include "core/ops/orthogonal.hpp"

#include "core/base/scalar.hpp"
#include "core/ops/halves.hpp"

namespace towline::ops {
namespace {

// Fails at the first entry that is not finite. `swapped` says that the caller has it transposed.
Scaled require_finite(Job& job, Matrix a, const char* name, bool swapped) {
  if (const std::optional<Scaled> scaled = Scaled::in_place(job, a)) return *scaled;
  const std::vector<ColumnSize> sizes = measure(job, a);
  const auto bad =
      std::ranges::find_if(sizes, [](auto& size) { return size.first_not_finite >= 0; });
  const int64_t row = bad->first_not_finite + job.call().index_base;
  const int64_t column = bad - sizes.begin() + job.call().index_base;
  fail(TOW_ERROR_NOT_FINITE, name, " holds a NaN or an infinity at row ", swapped ? column : row,
       ", column ", swapped ? row : column);
}

}  // namespace

Matrix allocate(Job& job, Type type, int64_t rows, int64_t columns) {
  return StoredMatrix::allocate(job, type, rows, columns).view;
}

std::optional<Scaled> Scaled::in_place(Job& job, Matrix a) {
  // The exponents that a library takes as they are: LAPACK's own limits, and less for cuSOLVER.
  const bool lapack = job.gpu() == on_host;
  const int harmless = is_double(a.type) ? (lapack ? 458 : 200) : (lapack ? 40 : 24);
  double largest = 0;
  for (const ColumnSize& size : measure(job, a)) {
    if (size.first_not_finite >= 0) return std::nullopt;
    largest = std::max(largest, size.largest);
  }
  int exponent = std::max(exponent_of(largest) / 2 * 2, -1022);
  if (std::abs(exponent) <= harmless) return Scaled{a};
  if (exponent > 0) exponent -= harmless;  // no further, or small entries would be lost
  scale(job, a, std::ldexp(1.0, -exponent));
  return Scaled{a, std::ldexp(1.0, exponent)};
}

Scaled Scaled::load(Job& job, const Array& a, bool transposed) {
  const Matrix copy = ops::load(job, {transposed ? a.matrix().transposed() : a.matrix(), a.gpu});
  Scaled scaled = require_finite(job, copy, a.name, transposed);
  scaled.transposed = transposed;
  return scaled;
}

Scaled Scaled::load_half(Job& job, const Array& a, Symmetry symmetry) {
  const Half half = job.call().half(Half::lower);
  const Matrix copy = load_whole(job, place_of(a), half, symmetry).view;
  return require_finite(job, copy, a.name, half == Half::upper);
}

Scaled Scaled::load_tall(Job& job, const Array& a) {
  const tow_assumption assumed = job.call().assume_a;
  if (assumed == TOW_ASSUME_GENERAL) return load(job, a, a.shape[0] < a.shape[1]);
  return load_half(job, a,
                   assumed == TOW_ASSUME_SYMMETRIC ? Symmetry::symmetric : Symmetry::hermitian);
}

double scale_if_finite(Job& job, Matrix a) {
  const std::optional<Scaled> scaled = Scaled::in_place(job, a);
  return scaled ? scaled->unit : 1;
}

Sizes sizes_as_assumed(const Call& call, const Array& a) {
  return call.assume_a == TOW_ASSUME_GENERAL ? Sizes::of(a) : Sizes::of_square(a);
}

void scale(Job& job, Matrix a, double factor) {
  if (factor != 1) scale_rows(job, a, std::vector(a.rows, factor));
}

void scale_rows(Job& job, Matrix a, const std::vector<double>& factors) {
  if (a.empty()) return;
  auto* const on_device = job.allocate<double>(a.rows);
  send(job, factors, on_device);
  job.queue().algebra().scale_rows(a, on_device);
}

Matrix product_of(Job& job, Matrix a, Transpose on_a, Matrix b, Transpose on_b) {
  const Matrix c = allocate(job, a.type, on_a == Transpose::none ? a.rows : a.columns,
                            on_b == Transpose::none ? b.columns : b.rows);
  if (c.empty()) return c;
  if (a.empty()) {
    job.queue().fill(c.data, c.extent().bytes(), 0);
  } else {
    job.queue().algebra().multiply({alone(a), alone(b), alone(c), on_a, on_b});
  }
  return c;
}

std::vector<double> squared_norms(Job& job, Matrix a) {
  if (a.empty()) return std::vector<double>(a.columns);
  const Matrix sums = allocate(job, a.type, a.columns, 1);
  const Stack columns{a.column_range(0, 1), a.columns, a.column_stride};
  job.queue().algebra().multiply(
      {columns, columns, {sums.row_range(0, 1), a.columns, size_of(a.type)}, Transpose::conjugate});
  return fetch_reals(job, sums);
}

std::vector<std::complex<double>> fetch_numbers(Job& job, Matrix column) {
  return dispatch(column.type, [&]<class T>(T) {
    std::vector<T> values(column.rows);
    transfer(job, {column, job.gpu()},
             {Matrix::column_major(values.data(), column.type, column.rows, 1)});
    return std::vector<std::complex<double>>(values.begin(), values.end());
  });
}

std::vector<double> fetch_reals(Job& job, Matrix column) {
  std::vector<double> reals(column.rows);
  std::ranges::transform(fetch_numbers(job, column), reals.begin(), number_as<double>);
  return reals;
}

void store(Job& job, const std::vector<double>& values, double factor, const Array& output) {
  std::vector<std::complex<double>> scaled(values.size());
  std::ranges::transform(values, scaled.begin(), [&](double value) { return value * factor; });
  store(job, scaled, output);
}

Reflectors::Reflectors(Job& job, Matrix a)
    : job_(job), a_(a), tau_(allocate(job, a.type, std::min(a.rows, a.columns), 1)) {
  if (!a.empty()) job.queue().decompositions().factor_qr(a, tau_, lender_of(job));
}

Matrix Reflectors::triangle(int64_t rows) const {
  const Matrix r = load(job_, {a_.row_range(0, rows), job_.gpu()});
  job_.queue().algebra().complete(r, Half::upper, Symmetry::triangular);
  return r;
}

void Reflectors::apply(Matrix b, bool adjoint) const {
  if (a_.empty() || b.empty()) return;
  job_.queue().decompositions().apply_q(a_.column_range(0, tau_.rows), tau_, adjoint, b,
                                        lender_of(job_));
}

Matrix Reflectors::extend(Matrix top, int64_t columns) const {
  const Matrix whole = allocate(job_, a_.type, a_.rows, columns);
  if (whole.empty()) return whole;
  job_.queue().fill(whole.data, whole.extent().bytes(), 0);
  if (columns > top.columns) job_.queue().algebra().set_identity(whole);
  transfer(job_, {top, job_.gpu()}, {whole.block(0, 0, top.rows, top.columns), job_.gpu()});
  apply(whole, false);
  return whole;
}

Singular Singular::of(Job& job, Matrix a, Vectors vectors) {
  const int64_t n = a.columns;
  if (a.rows > n) {
    const Reflectors qr(job, a);
    Singular result = of(job, qr.triangle(n), vectors);
    if (vectors != Vectors::none) {
      result.u = qr.extend(result.u, vectors == Vectors::full ? a.rows : n);
    }
    return result;
  }
  const int64_t wanted = vectors == Vectors::none ? 0 : n;
  const SingularFactors factors{allocate(job, a.type, wanted, wanted),
                                allocate(job, real_of(a.type), n, 1),
                                allocate(job, a.type, wanted, wanted)};
  if (n > 0 && !job.queue().decompositions().singular(a, factors, lender_of(job))) {
    fail(TOW_ERROR_NO_CONVERGENCE, "the singular values of a did not converge");
  }
  std::vector<double> s = fetch_reals(job, factors.s);
  for (double& value : s) value = std::abs(value);  // a zero may have a sign
  return {factors.u, std::move(s), factors.vh};
}

int64_t Singular::rank(double cutoff) const {
  return std::ranges::count_if(s, [&](double value) { return value > cutoff * s.front(); });
}

std::vector<double> Singular::reciprocals(int64_t count) const {
  std::vector<double> result(count);
  std::transform(s.begin(), s.begin() + count, result.begin(),
                 [](double value) { return 1 / value; });
  return result;
}

void reads_cutoff(Operation& operation, const Optional& cutoff) {
  if (!cutoff) return;
  if (cutoff->type != Type::float32 && cutoff->type != Type::float64) {
    fail(TOW_ERROR_TYPE, "cutoff is ", name_of(cutoff->type),
         ", but it must be float32 or float64");
  }
  operation.reads(*cutoff, 0);
}

double cutoff_of(Job& job, const Optional& cutoff, const Array& a) {
  if (!cutoff) {
    // Rounding errors stay below this. The length of a tall matrix would cut off true values.
    const int64_t most = is_double(a.type) ? INT64_MAX : 40;
    return epsilon_of(a.type) * static_cast<double>(std::min(Sizes::of(a).most(), most));
  }
  const double value = dispatch(cutoff->type, [&]<class T>(T number) -> double {
    transfer(job, place_of(*cutoff), {Matrix::column_major(&number, cutoff->type, 1, 1)});
    return std::real(number);
  });
  if (!(value >= 0)) fail(TOW_ERROR_ARGUMENT, "cutoff is ", value, ", but it must be 0 or more");
  return value;
}

}  // namespace towline::ops
