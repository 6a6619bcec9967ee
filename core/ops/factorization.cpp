#include "core/ops/factorization.hpp"

#include <cmath>

#include "core/base/scalar.hpp"
#include "core/ops/system.hpp"
#include "core/runtime/choice.hpp"
#include "core/runtime/handles.hpp"

namespace towline::ops {
namespace {

class Factorization {
 public:
  Factorization(const Job& job, Factors factors)
      : context_(job.call().context),
        station_(job.station()),
        rcond_(job.call().outcome.rcond),
        factors_(std::make_shared<const Factors>(std::move(factors))) {}

  std::shared_ptr<const Factors> factors() const {
    const platform::ProcessLock lock;
    return factors_;
  }

  // Replaces mixed-precision factors, for good. Threads that race here each make their own.
  std::shared_ptr<const Factors> in_full_precision(Job& job) {
    auto current = factors();
    if (!current->mixed) return current;
    const StoredMatrix& a = current->mixed->original;
    auto full =
        std::make_shared<const Factors>(factor_full(job, {{a.view, job.gpu()}, a.block, false}));
    const platform::ProcessLock lock;
    factors_ = full;
    return full;
  }

  void run(Call& call, std::initializer_list<const Array*> arrays,
           FunctionRef<void(Job&)> work) const {
    if (!station_.device().alive()) {
      fail(TOW_ERROR_HANDLE, "the factorization on ", station_.device().traits().name,
           " ended with a device reset, a fork or exit; factor the matrix again");
    }
    call.context = context_;
    call.outcome.method = factors()->method();
    call.outcome.reason = "the factors are there";
    call.outcome.rcond = rcond_;
    run_on(station_, call, arrays, work);
  }

 private:
  std::shared_ptr<const Context> context_;
  Station& station_;
  double rcond_;
  std::shared_ptr<const Factors> factors_;
};

HandleTable<Factorization>& factorizations() {
  static auto* const table = new HandleTable<Factorization>("factorization", 0xF1);
  return *table;
}

void check_scalar(const Array& output, bool type_fits, const char* wanted) {
  if (!type_fits) {
    fail(TOW_ERROR_TYPE, output.name, " is ", name_of(output.type), ", but it must be ", wanted);
  }
  if (output.rank != 0) {
    fail(TOW_ERROR_SHAPE, output.name, " is ", output.describe_shape(),
         ", but it must be a scalar");
  }
  check_output(output);
}

void check_real_scalar(const Array& output) {
  check_scalar(output, is_floating(output.type) && !is_complex(output.type), "float32 or float64");
}

void write_scalar(Job& job, std::complex<double> value, const Array& output) {
  dispatch(output.type, [&]<class T>(T converted) {
    if constexpr (is_complex_v<T>) {
      converted = static_cast<T>(value);
    } else {
      converted = static_cast<T>(value.real());
    }
    transfer(job, {Matrix::column_major(&converted, output.type, 1, 1)}, place_of(output));
  });
}

}  // namespace

uintptr_t factor(Call& call, const Array& a) {
  check_matrix(a);
  const int64_t n = a.shape[0];
  // Borrowed factors outlive the call, so the gaps of a strided matrix must not be in question.
  const bool expendable = call.overwrite_a && !a.read_only && !a.overlaps_itself() &&
                          a.extent().bytes() == a.matrix().bytes();
  const bool mixed = call.precision == TOW_PRECISION_MIXED && is_double(a.type);
  std::shared_ptr<Factorization> made;
  run_on_best_device(call, {&a}, is_worth_a_gpu(n, 1), [&](Job& job) {
    // Only refining something shows whether factors in single precision are of any use.
    RightHandSides probe(job, a.type, n, nullptr, call.check || mixed);
    Factors factors = factor_and_solve(job, {place_of(a), {}, expendable}, mixed, true, probe);
    judge(call, factors);
    job.finish();
    made = std::make_shared<Factorization>(job, std::move(factors));
  });
  return factorizations().add(made);
}

void release_factorization(uintptr_t handle) { factorizations().remove(handle); }

void solve_with(Call& call, uintptr_t handle, Transpose transpose, const Array& b, const Array& x) {
  const auto factorization = factorizations().get(handle);
  auto factors = factorization->factors();
  check_right_hand_sides(factors->type, factors->order, b, x);
  if (!factors->lu.factors.block && x.extent().overlaps(factors->lu.factors.view.extent())) {
    fail(TOW_ERROR_ARGUMENT, "x overlaps a, which holds the factors");
  }
  factorization->run(call, {&b, &x}, [&](Job& job) {
    RightHandSides sides(job, factors->type, factors->order, &b, false);
    while (!sides.solve(*factors, transpose)) factors = factorization->in_full_precision(job);
    judge(call, *factors);
    sides.deliver(*factors, x, b.extent());
  });
}

void rcond(Call& call, uintptr_t handle, const Array& rcond) {
  const auto factorization = factorizations().get(handle);
  check_real_scalar(rcond);
  auto factors = factorization->factors();
  factorization->run(call, {&rcond}, [&](Job& job) {
    RightHandSides probe(job, factors->type, factors->order, nullptr, true);
    while (!probe.solve(*factors, Transpose::none, true)) {
      factors = factorization->in_full_precision(job);
    }
    write_scalar(job, call.outcome.rcond, rcond);
  });
}

void slogdet(Call& call, uintptr_t handle, const Array& sign, const Array& logabsdet) {
  const auto factorization = factorizations().get(handle);
  const Type type = factorization->factors()->type;
  check_scalar(sign, sign.type == type, name_of(type));
  check_real_scalar(logabsdet);
  factorization->run(call, {&sign, &logabsdet}, [&](Job& job) {
    // A determinant cannot be refined.
    const auto factors = factorization->in_full_precision(job);
    call.outcome.method = factors->method();
    std::complex<double> direction = factors->lu.odd ? -1 : 1;
    long double logarithm = 0;
    for (const FactorColumn& column : factors->columns) {
      const std::complex<double> pivot(column.pivot_re, column.pivot_im);
      direction *= pivot / std::abs(pivot);
      logarithm += std::log(std::abs(pivot));
    }
    write_scalar(job, direction / std::abs(direction), sign);
    write_scalar(job, static_cast<double>(logarithm), logabsdet);
  });
}

}  // namespace towline::ops
