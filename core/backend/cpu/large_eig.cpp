// Eigenvalues and eigenvectors of a general matrix, by way of its Schur form.
#include "core/backend/cpu/large.hpp"
#include "core/backend/cpu/openblas.hpp"
#include "core/backend/cpu/wide.hpp"
#include "core/base/scalar.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

using blas::Routine;

// One step of back substitution for the vector of t(k, k), which is scaled down if it grows large.
template <class T>
void substitute(Matrix t, int64_t k, int64_t j, T* x) {
  using R = Real<T>;
  constexpr R epsilon = std::numeric_limits<R>::epsilon();
  constexpr R most = sizeof(R) == sizeof(double) ? R(0x1p256) : R(0x1p32);
  const T value = *t.as<T>(k, k);
  const R least = std::max(epsilon * magnitude(value), std::numeric_limits<R>::min() / epsilon);
  const T gap = magnitude(*t.as<T>(j, j) - value) < least ? least : *t.as<T>(j, j) - value;
  R size = magnitude(gap);
  const T direction = gap / size;
  T unknown = x[j];
  if (magnitude(unknown) > most * size) {
    const R factor = size / magnitude(unknown);
    for (int64_t i = 0; i <= k; ++i) x[i] *= factor;
    size = magnitude(unknown);
  }
  x[j] = unknown = times(unknown / size, conjugate(direction)) / std::norm(direction);
  const T* const column = t.as<T>(0, j);
#pragma omp simd
  for (int64_t i = 0; i < j; ++i) x[i] -= times(unknown, column[i]);
}

// The vectors of the Schur form's last values, into zeros.
template <class T>
void solve_for_last(Matrix t, Matrix x) {
  const int64_t first = t.rows - x.columns;
  if constexpr (is_complex_v<T>) {
    // LAPACK's routine writes to t, which the threads share.
    for (int64_t k = first; k < t.rows; ++k) {
      std::transform(t.as<T>(0, k), t.as<T>(k, k), x.as<T>(0, k - first), std::negate{});
      *x.as<T>(k, k - first) = 1;
    }
    with_widest_vectors([&] {
      for (int64_t j = t.rows - 2; j >= 0; --j) {
        for (int64_t k = std::max(first, j + 1); k < t.rows; ++k)
          substitute(t, k, j, x.as<T>(0, k - first));
      }
    });
  } else {
    static constinit Routine trevc("trevc");
    std::vector<int> wanted(t.rows);
    std::fill(wanted.begin() + first, wanted.end(), 1);
    std::vector<T> work(3 * t.rows);
    int count = 0;
    int info = 0;
    trevc(t.type, "R", "S", wanted.data(), rows_of(t), t.data, leading_of(t), x.data, 1, x.data,
          leading_of(x), columns_of(x), &count, work.data(), &info);
  }
}

// To a length of 1, with the largest entry real. Two real columns are the parts of one vector.
template <class T>
void normalise(Matrix v) {
  const auto entry = [&](int64_t i) {
    return v.columns == 2 ? std::complex<double>(real_part(*v.as<T>(i)), real_part(*v.as<T>(i, 1)))
                          : std::complex<double>(*v.as<T>(i));
  };
  int64_t peak = 0;
  double largest = 0;
  for (int64_t i = 0; i < v.rows; ++i) {
    const double size = modulus(entry(i));
    if (size > largest) peak = i;
    largest = std::max(largest, size);
  }
  long double squares = 0;  // The rounding errors of equal terms would add up.
  for (int64_t i = 0; i < v.rows; ++i) squares += std::norm(entry(i) / largest);
  const double length = std::sqrt(static_cast<double>(squares));
  const std::complex<double> factor = std::conj(entry(peak) / largest) / length;
  for (int64_t i = 0; i < v.rows; ++i) {
    std::complex<double> scaled = times(entry(i) / largest, factor);
    if (i == peak) scaled.imag(0);
    *v.as<T>(i) = number_as<T>(scaled);
    if (v.columns == 2) *v.as<T>(i, 1) = number_as<T>(scaled.imag());
  }
}

// What gebal has done.
struct Balance {
  const char* kind;
  Matrix scales;
  int first = 0;
  int last = 0;
};

// z t z^H is the balanced matrix.
template <class T>
void find_vectors(const Large& large, Matrix t, Matrix z, const Balance& balance, Matrix vectors) {
  static constinit Routine gebak("gebak");
  constexpr int64_t width = 32;
  const int64_t n = t.rows;
  const auto parts_a_pair = [&](int64_t k) {
    return !is_complex_v<T> && k > 0 && k < n && *t.as<T>(k, k - 1) != T{};
  };
  const auto border = [&](int64_t k) { return std::min(parts_a_pair(k) ? k + 1 : k, n); };
  const auto find_some = [&](int64_t begin, int64_t end) {
    if (begin == end) return;
    std::vector<T> room(end * (end - begin));
    const Matrix x = Matrix::column_major(room.data(), t.type, end, end - begin);
    solve_for_last<T>(t.block(0, 0, end, end), x);
    const Matrix v = vectors.column_range(begin, end);
    blas::multiply({alone(z.column_range(0, end)), alone(x), alone(v)});
    // Undoing the balance must not overflow.
    const auto normalise_all = [&] {
      for (int64_t k = begin; k < end; k = border(k + 1))
        normalise<T>(vectors.column_range(k, border(k + 1)));
    };
    normalise_all();
    int info = 0;
    gebak(t.type, balance.kind, "R", rows_of(v), balance.first, balance.last, balance.scales.data,
          columns_of(v), v.data, leading_of(v), &info);
    normalise_all();
  };
  for (int64_t left = 0; left < n; left += width * large.threads()) {
    large.beat();
    platform::parallel_for(large.threads(), large.threads(), [&](int64_t k) {
      find_some(border(left + k * width), border(left + (k + 1) * width));
    });
  }
}

}  // namespace

bool Large::general_eigen(const char* balance, Matrix a, Matrix values, Matrix vectors) const {
  static constinit Routine gebal("gebal");
  const int64_t n = a.rows;
  Balance done{balance, borrow(real_of(a.type), n, 1)};
  int info = 0;
  gebal(a.type, balance, rows_of(a), a.data, leading_of(a), &done.first, &done.last,
        done.scales.data, &info);
  const Matrix tau = borrow(a.type, n - 1, 1);
  make_hessenberg(*this, a, tau);
  const Matrix z = borrow(a.type, n, vectors.empty() ? 0 : n);
  if (!z.empty()) {
    queue_.set_identity(z);
    queue_.copy(a.block(1, 0, n - 1, n - 1), z.block(1, 1, n - 1, n - 1));
    form_q(z.block(1, 1, n - 1, n - 1), tau);
  }
  clear_below_hessenberg(*this, a);
  if (!make_schur(*this, a, values, z)) return false;
  if (!z.empty())
    dispatch(a.type, [&]<class T>(T) { find_vectors<T>(*this, a, z, done, vectors); });
  return true;
}

}  // namespace towline::cpu
