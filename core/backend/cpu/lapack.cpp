// Decompositions: OpenBLAS's on the calling thread, but for large matrices.
#include <cmath>

#include "core/backend/cpu/large.hpp"
#include "core/backend/cpu/openblas.hpp"
#include "core/base/scalar.hpp"

namespace towline::cpu {
namespace {

using blas::Routine;

// LAPACK counts its workspace in 32 bits, and does not notice when that overflows.
void require_countable(double elements) {
  if (elements <= std::numeric_limits<int>::max()) return;
  fail(TOW_ERROR_UNSUPPORTED, "the matrix is too large for LAPACK on the CPU, whose workspace is ",
       "limited to 2^31 elements; use a GPU");
}

// Calls routine(work, length, info) to ask for the length, and then to work. True if it converged.
template <class Body>
bool with_workspace(Type type, Lender lend, const Body& routine) {
  int info = 0;
  const double wanted = dispatch(type, [&]<class T>(T answer) -> double {
    routine(&answer, -1, &info);
    return std::real(answer);
  });
  // In single precision the answer may have been rounded down.
  const double length = std::ceil(wanted * (1 + epsilon_of(type)));
  require_countable(length);
  routine(lend(static_cast<int64_t>(length) * size_of(type)), static_cast<int>(length), &info);
  if (info < 0) fail(TOW_ERROR_INTERNAL, "LAPACK refused its argument ", -info);
  return info == 0;
}

bool is_large(Matrix a, Matrix tau) {
  return tau.rows >= Large::least_order / 2 &&
         a.rows * a.columns >= Large::least_order * Large::least_order;
}

// `balance` is "B" to permute and scale first, or "P" only to permute.
bool eigen(const Large& large, const char* balance, Matrix a, Matrix values, Matrix vectors,
           Lender lend) {
  static constinit Routine geevx("geevx");
  const int64_t n = a.rows;
  if (n >= Large::least_order) return large.general_eigen(balance, a, values, vectors);
  const Type real = real_of(a.type);
  const Matrix reals = Matrix::column_major(lend(4 * n * size_of(real)), real, n, 4);
  std::byte* const scales = reals.at(0, 2);
  std::byte* const unused = reals.at(0, 3);
  const char* const job = vectors.empty() ? "N" : "V";
  int first = 0;
  int last = 0;
  const bool converged = with_workspace(a.type, lend, [&](void* work, int length, int* info) {
    if (is_complex(a.type)) {
      return geevx(a.type, balance, "N", job, "N", rows_of(a), a.data, leading_of(a), values.data,
                   a.data, 1, vectors.data, leading_of(vectors), &first, &last, scales, unused,
                   unused, unused, work, length, reals.data, info);
    }
    geevx(a.type, balance, "N", job, "N", rows_of(a), a.data, leading_of(a), reals.data,
          reals.at(0, 1), a.data, 1, vectors.data, leading_of(vectors), &first, &last, scales,
          unused, unused, unused, work, length, unused, info);
  });
  if (!is_complex(a.type)) {
    copy_on_host(reals.column_range(0, 2).transposed(),
                 Matrix::column_major(values.data, real, 2, n));
  }
  return converged;
}

}  // namespace

void CpuQueue::factor_qr(Matrix a, Matrix tau, Lender lend) {
  static constinit Routine geqrf("geqrf");
  if (is_large(a, tau)) return Large(*this, share_, lend).factor_qr(a, tau);
  with_workspace(a.type, lend, [&](void* work, int length, int* info) {
    geqrf(a.type, rows_of(a), columns_of(a), a.data, leading_of(a), tau.data, work, length, info);
  });
}

void CpuQueue::form_q(Matrix q, Matrix tau, Lender lend) {
  static constinit Routine orgqr("orgqr", "ungqr");
  if (is_large(q, tau)) return Large(*this, share_, lend).form_q(q, tau);
  with_workspace(q.type, lend, [&](void* work, int length, int* info) {
    orgqr(q.type, rows_of(q), columns_of(q), rows_of(tau), q.data, leading_of(q), tau.data, work,
          length, info);
  });
}

void CpuQueue::apply_q(Matrix reflectors, Matrix tau, bool adjoint, Matrix b, Lender lend) {
  static constinit Routine ormqr("ormqr", "unmqr");
  if (is_large(reflectors, tau))
    return Large(*this, share_, lend).apply_q(reflectors, tau, adjoint, b);
  const char* const flipped = is_complex(b.type) ? "C" : "T";
  with_workspace(b.type, lend, [&](void* work, int length, int* info) {
    ormqr(b.type, "L", adjoint ? flipped : "N", rows_of(b), columns_of(b), rows_of(tau),
          reflectors.data, leading_of(reflectors), tau.data, b.data, leading_of(b), work, length,
          info);
  });
}

bool CpuQueue::hermitian_eigen(Matrix a, Matrix values, bool vectors, Lender lend) {
  static constinit Routine syevd("syevd", "heevd");
  const int64_t n = a.rows;
  if (vectors) require_countable(static_cast<double>(n) * static_cast<double>(n));
  if (n >= Large::least_order)
    return Large(*this, share_, lend).hermitian_eigen(a, values, vectors);
  const int64_t reals = vectors ? 1 + 6 * n + 2 * n * n : n;
  const int integers = to_int(3 + 5 * n);
  std::byte* const iwork = lend(integers * size_of(Type::int32));
  std::byte* const rwork = is_complex(a.type) ? lend(reals * size_of(values.type)) : nullptr;
  const char* const job = vectors ? "V" : "N";
  return with_workspace(a.type, lend, [&](void* work, int length, int* info) {
    if (is_complex(a.type)) {
      return syevd(a.type, job, "L", rows_of(a), a.data, leading_of(a), values.data, work, length,
                   rwork, to_int(reals), iwork, integers, info);
    }
    syevd(a.type, job, "L", rows_of(a), a.data, leading_of(a), values.data, work, length, iwork,
          integers, info);
  });
}

bool CpuQueue::general_eigen(Matrix a, Matrix values, Matrix vectors, Lender lend) {
  return eigen({*this, share_, lend}, "B", a, values, vectors, lend);
}

bool CpuQueue::unbalanced_eigen(Matrix a, Matrix values, Matrix vectors, Lender lend) {
  return eigen({*this, share_, lend}, "P", a, values, vectors, lend);
}

bool CpuQueue::singular(Matrix a, const SingularFactors& factors, Lender lend) {
  static constinit Routine gesdd("gesdd");
  const Matrix& u = factors.u;
  const Matrix& s = factors.s;
  const Matrix& vh = factors.vh;
  const int64_t n = a.columns;
  if (n >= Large::least_order) return Large(*this, share_, lend).singular(a, factors);
  const char* const job = u.empty() ? "N" : "S";
  const int64_t reals = u.empty() ? 7 * n : n * (5 * n + 7);
  std::byte* const iwork = lend(8 * n * size_of(Type::int32));
  std::byte* const rwork = is_complex(a.type) ? lend(reals * size_of(s.type)) : nullptr;
  return with_workspace(a.type, lend, [&](void* work, int length, int* info) {
    if (is_complex(a.type)) {
      return gesdd(a.type, job, rows_of(a), columns_of(a), a.data, leading_of(a), s.data, u.data,
                   leading_of(u), vh.data, leading_of(vh), work, length, rwork, iwork, info);
    }
    gesdd(a.type, job, rows_of(a), columns_of(a), a.data, leading_of(a), s.data, u.data,
          leading_of(u), vh.data, leading_of(vh), work, length, iwork, info);
  });
}

}  // namespace towline::cpu
