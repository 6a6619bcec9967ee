// Decompositions of one large matrix, as LAPACK makes them but on all of a call's threads. Between
// their steps the caller can cancel them.
#pragma once

#include "core/backend/cpu/queue.hpp"

namespace towline::cpu {

class Large {
 public:
  // Below it, LAPACK on one thread takes a few milliseconds.
  static constexpr int64_t least_order = 256;

  Large(CpuQueue& queue, const HostShare& share, Lender lend)
      : queue_(queue), share_(share), lend_(lend) {}

  // As in Decompositions.
  void factor_qr(Matrix a, Matrix tau) const;
  void form_q(Matrix q, Matrix tau) const;
  void apply_q(Matrix reflectors, Matrix tau, bool adjoint, Matrix b) const;
  bool hermitian_eigen(Matrix a, Matrix values, bool vectors) const;
  // `balance` is as in gebal.
  bool general_eigen(const char* balance, Matrix a, Matrix values, Matrix vectors) const;
  bool singular(Matrix a, const SingularFactors& factors) const;

  // For the steps themselves.
  Matrix borrow(Type type, int64_t rows, int64_t columns) const {
    return Matrix::column_major(lend_(rows * columns * size_of(type)), type, rows, columns);
  }
  CpuQueue& queue() const { return queue_; }
  int threads() const { return share_.threads; }
  void beat() const {
    if (share_.heartbeat) share_.heartbeat(0);
  }

 private:
  CpuQueue& queue_;
  const HostShare& share_;
  Lender lend_;
};

// The diagonal of a real matrix, and the one beside it.
struct TwoDiagonals {
  Matrix d;
  Matrix e;
};

// As hetrd for the lower half, and gebrd for a square matrix. But the reflectors' leading ones
// stay.
void make_tridiagonal(const Large& large, Matrix a, const TwoDiagonals& result, Matrix tau);
void make_bidiagonal(const Large& large, Matrix a, const TwoDiagonals& result, Matrix left_tau,
                     Matrix right_tau);
// As gehrd.
void make_hessenberg(const Large& large, Matrix a, Matrix tau);
void clear_below_hessenberg(const Large& large, Matrix h);

// As hseqr, but the values are complex. If z is empty, h is left undefined.
bool make_schur(const Large& large, Matrix h, Matrix values, Matrix z);

// Divide and conquer, for matrices of a size near 1. The values replace d, in no order, and the
// vectors are real. False if they did not converge.
bool diagonalise_symmetric(const Large& large, const TwoDiagonals& t, Matrix vectors);
bool diagonalise_upper(const Large& large, const TwoDiagonals& b, Matrix u, Matrix vt);

}  // namespace towline::cpu
