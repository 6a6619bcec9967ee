// The work that a back end does. The operations are written against this alone.
#pragma once

#include <cstdint>
#include <functional>

#include "core/backend/code.hpp"
#include "core/base/matrix.hpp"
#include "core/base/measures.hpp"
#include "core/base/stack.hpp"
#include "core/platform/process.hpp"

namespace towline {

class Algebra;
class Decompositions;

class Event : Immovable {
 public:
  virtual ~Event() = default;
  virtual bool done() = 0;
  virtual void wait() = 0;
};

// Row interchanges as LAPACK records them, but from 0: step k exchanges the rows first + k and
// rows[k] of the whole matrix. They go with a view whose top row is `first`.
struct Pivots {
  int32_t* rows;
  int64_t first;
  int64_t count;

  Pivots range(int64_t begin, int64_t end) const {
    return {rows + begin, first + begin, end - begin};
  }
};

enum class Transpose { none, plain, conjugate };

// The two factors that share one matrix.
enum class Triangle { unit_lower, upper };

// A triangle of any matrix, with the diagonal.
enum class Half { lower, upper };

// Lent to a product so that it may take a faster route: in single precision, a deeper product of
// operands split into 16-bit numbers; in complex double precision, three of cuBLAS's real products.
struct Workspace {
  std::byte* data = nullptr;
  int64_t bytes = 0;
  // Whether 22 bits are enough, and a's entries are below 2 and b's below 8000.
  bool refined = false;

  Workspace part(int64_t begin, int64_t end) const { return {data + begin, end - begin, refined}; }
};

// What a call lends to a queue that works on the host.
struct HostShare {
  int threads = 1;
  // Called now and then on the calling thread, with the part of a panel that is done. May throw.
  std::function<void(double)> heartbeat;
};

// Work runs in the order given, maybe after the call that gave it has returned. Matrices are in the
// device's memory, aligned and column-major, unless a comment says otherwise.
class Queue : Immovable {
 public:
  virtual ~Queue() = default;

  virtual void lend(HostShare /*share*/) {}
  // Keeps the work that follows off enough of the device for another queue to factor a panel there.
  virtual void confine() {}
  // Must come before the call ends, and waits for that work.
  virtual void unconfine() noexcept {}

  virtual void record(Event& event) = 0;
  virtual void wait(Event& event) = 0;
  virtual void finish() = 0;

  // One side is pinned host memory. Several threads may call this and `record` at once.
  virtual void transfer(Matrix source, Matrix destination) = 0;
  // Any strides, alignment and element type.
  virtual void copy(Matrix source, Matrix destination) = 0;
  virtual void fill(std::byte* data, int64_t bytes, uint8_t value) = 0;
  // destination(i, j) = source(order[i], j)
  virtual void gather_rows(Matrix source, const int32_t* order, Matrix destination) = 0;

  // `code` is what Device::prepare gave for a sweep of this rank and alignment. Tracks are in the
  // device's memory or in mapped memory. Several threads may call this at once.
  virtual void evaluate(const Code* code, const formula::Program& program,
                        const formula::Sweep& sweep) = 0;
  // `code` is from Device::load. What the kernel prints has appeared once the queue has finished.
  virtual void launch(const Code& /*code*/, const Launch& /*launch*/,
                      std::span<const formula::Number> /*arguments*/) {
    fail(TOW_ERROR_DEVICE, "a kernel needs a GPU");
  }

  // `a` has any strides.
  virtual void measure_columns(Matrix a, ColumnSize* sizes) = 0;
  virtual void measure_factors(Matrix lu, FactorColumn* columns) = 0;

  // Rounds `a`, of any strides, to single precision. Column j is divided by the power of two above
  // sizes[j].largest. With `scale_rows`, row i is also divided by 2^row_exponents[i]; without,
  // row_exponents[i] is raised to the largest exponent in the row.
  virtual void narrow(Matrix a, const ColumnSize* sizes, int32_t* row_exponents, bool scale_rows,
                      Matrix single) = 0;
  // y = op(a) x and bound = |op(a)| |x|, in double precision, for a few columns. `a` has any
  // strides; bound is real.
  virtual void multiply_with_bound(Matrix a, Transpose transpose, Matrix x, Matrix y,
                                   Matrix bound) = 0;
  // Also gives the scaled residual, over its unit, in single precision.
  virtual void measure_residual(const Residual& residual, Matrix single, ResidualSize* sizes) = 0;
  // x(i, k) += single(i, k) * sizes[k].unit * scales[i]
  virtual void add_correction(Matrix single, const ResidualSize* sizes, const double* scales,
                              Matrix x) = 0;

  // LU with partial pivoting of a panel that is no wider than tall. A zero pivot is left in place.
  virtual void factor_panel(Matrix a, Pivots pivots) = 0;
  // At most widest_panel interchanges.
  virtual void swap_rows(Matrix a, Pivots pivots) = 0;
  // b = inverse(l) b, for a unit lower triangle of order at most widest_triangle.
  virtual void solve_unit_lower(Matrix l, Matrix b) = 0;
  // c -= a b
  virtual void subtract_product(Matrix a, Matrix b, Matrix c, Workspace workspace) = 0;
  // x = inverse(op(triangle)) x
  virtual void solve_triangular(Matrix lu, Triangle triangle, Transpose transpose, Matrix x) = 0;
  // The same for refinement, which lets it multiply by the inverses of small diagonal blocks.
  virtual void solve_triangular_roughly(Matrix lu, Triangle triangle, Transpose transpose,
                                        Matrix x) {
    solve_triangular(lu, triangle, transpose, x);
  }

  // Of order 1 to widest_in_stack. A system that fails gets NaN. The workspace is what
  // Device::stack_workspace asks for, for one system at least.
  virtual void solve_stack(const Systems& systems, Workspace workspace) = 0;

  // Further work on this queue.
  virtual Algebra& algebra() = 0;
  virtual Decompositions& decompositions() = 0;

  static constexpr int64_t widest_in_stack = 512;
  static constexpr int64_t widest_panel = 2048;
  static constexpr int64_t widest_triangle = 128;
};

}  // namespace towline
