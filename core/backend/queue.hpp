// The work that a back end does. The operations are written against this alone.
#pragma once

#include <functional>
#include <optional>

#include "core/backend/code.hpp"
#include "core/base/listed.hpp"
#include "core/base/measures.hpp"
#include "core/base/small_task.hpp"

namespace towline {

class Decompositions;

// As it stands, it is that of a queue whose work is done at once.
class Event : Immovable {
 public:
  virtual ~Event() = default;
  virtual bool done() { return true; }
  virtual void wait() {}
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
enum class Side { left, right };

// A triangle of any matrix, with the diagonal.
enum class Half { lower, upper };

// What one half of a matrix implies for the other. A Hermitian diagonal loses its imaginary parts.
enum class Symmetry { triangular, symmetric, hermitian };

// Lent to a product so that it may take a faster route: in single precision, one of operands split
// into 16-bit numbers; in double precision, one of residues, or three real ones for a complex one.
struct Workspace {
  std::byte* data = nullptr;
  int64_t bytes = 0;
  // Whether 22 bits are enough, and b's entries are below 8000.
  bool refined = false;
  float largest = 2;  // a power of two that a's entries are then below

  Workspace part(int64_t begin, int64_t end) const {
    return {data + begin, end - begin, refined, largest};
  }
};

// op(one half of a square matrix). The other half is not read.
struct Triangular {
  Matrix matrix;
  Half half;
  Transpose transpose = Transpose::none;
  bool unit_diagonal = false;
  // For refinement, which lets a solve multiply by the inverses of small diagonal blocks.
  bool rough = false;
  Workspace workspace{};  // see Device::triangle_workspace

  // L or U, of factors that share one matrix.
  static Triangular of(Matrix lu, Half half, Transpose transpose = Transpose::none) {
    return {lu, half, transpose, half == Half::lower};
  }
};

struct ProductSize {
  Type type;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

// c = alpha op(a) op(b) + beta c, for each matrix of c. With a beta of zero, c is not read.
struct Product {
  Stack a;
  Stack b;
  Stack c;
  Transpose transpose_a = Transpose::none;
  Transpose transpose_b = Transpose::none;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  Workspace workspace{};    // see Device::product_workspace
  bool eliminates = false;  // see `update`

  // c -= a b in an elimination. An error there counts only beside the modulus of the terms, which
  // opens routes that are faster than BLAS's.
  static Product update(Matrix a, Matrix b, Matrix c, Workspace workspace = {}) {
    return {alone(a), alone(b), alone(c), Transpose::none, Transpose::none, -1, 1, workspace, true};
  }
  int64_t depth() const { return transpose_a == Transpose::none ? a.first.columns : a.first.rows; }
  ProductSize size() const { return {c.first.type, c.first.rows, c.first.columns, depth()}; }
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

  // ---- Order ----
  virtual void lend(HostShare /*share*/) {}
  // Keeps the work that follows off enough of the device for another queue to factor a panel there.
  virtual void confine() {}
  // Must come before the call ends, and waits for that work.
  virtual void unconfine() noexcept {}
  virtual void record(Event& event) = 0;
  virtual void wait(Event& event) = 0;
  virtual void finish() = 0;

  // ---- Copies ----
  // One side is pinned host memory. Several threads may call this and `record` at once.
  virtual void transfer(Matrix source, Matrix destination) = 0;
  // Any strides, alignment and element type.
  virtual void copy(Matrix source, Matrix destination) = 0;
  // Between square matrices of any strides, which do not overlap.
  virtual void copy_lower(Stack source, Stack destination, UpperHalf upper) = 0;
  // destination(i, j) = source(order[i], j)
  virtual void gather_rows(Matrix source, const int32_t* order, Matrix destination) = 0;
  // The same in place, for the rows from `top` down. False where that is not the quicker way.
  virtual bool shuffle_rows(Matrix /*a*/, const int32_t* /*order*/, int64_t /*top*/) {
    return false;
  }
  // At most widest_panel interchanges.
  virtual void swap_rows(Matrix a, Pivots pivots) = 0;

  // ---- Entries ----
  virtual void fill(std::byte* data, int64_t bytes, uint8_t value) = 0;
  virtual void set_identity(Matrix a) = 0;
  virtual void conjugate(Matrix a) = 0;
  // Writes the half that is not `given`. Only a triangular matrix need not be square.
  virtual void complete(Matrix a, Half given, Symmetry symmetry) = 0;
  // Row i is multiplied by scales[i]. In these two, `a` has any strides.
  virtual void scale_rows(Matrix a, const double* scales) = 0;
  virtual void measure_columns(Matrix a, ColumnSize* sizes) = 0;
  virtual void measure_factors(Matrix lu, FactorColumn* columns) = 0;

  // ---- Products and triangles, each by the fastest route for its shape ----
  virtual void multiply(const Product& product) = 0;
  // In the type `arithmetic`, which no input is wider than. No result overlaps another product's
  // matrices. They are in the device's memory, or in mapped memory.
  virtual void multiply_list(std::span<const ListedProduct> products, Type arithmetic) = 0;
  // x = t x, for one column. Only a transposed t is sure to be read where x is zero.
  virtual void multiply_column(const Triangular& t, Matrix x) = 0;
  // x = inverse(t) x on the left, or x inverse(t) on the right.
  virtual void solve_triangular(Side side, const Triangular& t, Matrix x) = 0;

  // ---- Factors ----
  // LU with partial pivoting of a panel that is no wider than tall. A zero pivot is left in place.
  virtual void factor_panel(Matrix a, Pivots pivots) = 0;
  // Each matrix is the first columns, at most widest_leaf, of a Hermitian one, and its lower part
  // becomes those of L. A pivot that is not positive stays on the diagonal, and spoils what
  // follows.
  virtual void cholesky_leaves(Stack a) = 0;
  // Eliminates the first widest_leaf unknowns of a single-precision matrix, of which it reads the
  // lower half. It writes their columns of L and rows of U, and updates nothing. Step k takes the
  // largest of their diagonal entries that is left, which is that of row order[k]. The last has no
  // choice, so it is raised if need be to least_pivot of the widest_leaf entries below it.
  virtual void symmetric_leaf(Matrix a, Symmetry symmetry, int32_t* order) = 0;
  // After all of a matrix's leaves: gives each one's order to the L on its left and the U above it.
  // `orders` gets the order of all the rows, and then its inverse.
  virtual void order_by_leaves(Matrix a, const int32_t* in_leaves, int32_t* orders) = 0;
  // LAPACK's getrf on square matrices of order at most widest_in_each. Pivots count from 1.
  virtual void factor_each(Stack a, int32_t* pivots) = 0;
  // Of order 1 to widest_in_stack. The workspace is what Device::stack_workspace asks for, for one
  // system at least.
  virtual void solve_stack(const Systems& systems, Workspace workspace) = 0;
  // For a task that Device::takes.
  virtual void work_on_small(const SmallTask& task) = 0;
  // An empty list with a signal, which takes the place of the queue's last. It has no length if the
  // queue has no such list.
  virtual PlaceList watch_places(int32_t* /*places*/) { return {}; }
  // Waits for the queue, and says whether that list has any.
  virtual bool has_places() { return true; }
  virtual Decompositions& decompositions() = 0;

  // ---- Refinement ----
  // Rounds `a`, of any strides, to single precision. Column j is divided by the power of two above
  // sizes[j].largest. With `scale_rows`, row i is also divided by 2^row_exponents[i]; without,
  // row_exponents[i] is raised to the largest exponent in the row.
  virtual void narrow(Matrix a, const ColumnSize* sizes, int32_t* row_exponents, bool scale_rows,
                      Matrix single) = 0;
  // y = op(a) x and bound = |op(a)| |x|, in double precision. `a` has any strides and either
  // precision; bound is real.
  virtual void multiply_with_bound(Matrix a, Transpose transpose, Matrix x, Matrix y,
                                   Matrix bound) = 0;
  // Also gives the scaled residual, over its unit, in single precision.
  virtual void measure_residual(const Residual& residual, Matrix single, ResidualSize* sizes) = 0;
  // x(i, k) += single(i, k) * sizes[k].unit * scales[i]
  virtual void add_correction(Matrix single, const ResidualSize* sizes, const double* scales,
                              Matrix x) = 0;

  // ---- Code that was compiled while the program ran ----
  // `code` is what Device::prepare gave for a sweep of this rank and alignment. Tracks are in the
  // device's memory or in mapped memory. Several threads may call this at once.
  virtual void evaluate(const Code* code, const formula::Program& program, const Sweep& sweep) = 0;
  // `code` is from Device::load. What the kernel prints has appeared once the queue has finished.
  virtual void launch(const Code& /*code*/, const Launch& /*launch*/,
                      std::span<const formula::Number> /*arguments*/) {
    fail(TOW_ERROR_DEVICE, "a kernel needs a GPU");
  }

  static constexpr int64_t widest_panel = 2048;
  static constexpr int64_t widest_triangle = 128;  // that is best solved without halving it
  static constexpr int64_t widest_leaf = 32;
  static constexpr float least_pivot = 0x1p-7F;  // the best for random real matrices
  static constexpr int64_t widest_in_each = 256;
  static constexpr int64_t widest_in_stack = 512;
};

}  // namespace towline
