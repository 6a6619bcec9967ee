#include "capi/src/boundary.hpp"
#include "core/frame/doubts.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/cholesky.hpp"
#include "core/linalg/orthogonal.hpp"
#include "core/linalg/scaling.hpp"
#include "core/transfer/triangles.hpp"

using namespace towline;

namespace {

// LAPACK's types of problem: a v = w b v, a b v = w v, and b a v = w v.
enum class Problem { quotient = 1, ab = 2, ba = 3 };

// The part of the spectrum that is wanted.
struct Subset {
  bool has_limits() const { return low > -HUGE_VAL || high < HUGE_VAL; }

  // Where it begins among all the values, and how many it has. They count as they will be written.
  std::pair<int64_t, int64_t> among(std::span<const double> values, double unit, Type type) const {
    const auto up_to = [&](double limit) {
      return std::ranges::count_if(values, [&](double value) {
        return (is_double(type) ? value * unit : static_cast<float>(value * unit)) <= limit;
      });
    };
    const int64_t begin = std::min((low > -HUGE_VAL ? up_to(low) : 0) + first, std::ssize(values));
    return {begin, std::max<int64_t>(up_to(high) - begin, 0)};
  }

  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  int64_t first = 0;
  std::optional<int64_t> places{};  // all, unless it is set
  Optional count{};
};

// With b = l l^H, the problem becomes an ordinary one for inverse(l) a inverse(l^H), or l^H a l.
Scaled reduce(Job& job, Problem problem, const Scaled& a, const Scaled& b) {
  if (const auto column = first_failure(cholesky_in_place(job, alone(b.view)))) {
    fail_not_positive_definite(job, "b", *column);
  }
  Queue& queue = job.queue();
  if (problem == Problem::quotient) {
    queue.solve_triangular(Side::left, {b.view, Half::lower}, a.view);
    queue.solve_triangular(Side::right, {b.view, Half::lower, Transpose::conjugate}, a.view);
  } else {
    queue.complete(b.view, Half::lower, Symmetry::triangular);
    const Matrix left = product_of(job, b.view, Transpose::conjugate, a.view);
    queue.multiply({alone(left), alone(b.view), alone(a.view)});
  }
  queue.complete(a.view, Half::lower, Symmetry::hermitian);
  const Scaled reduced = Scaled::in_place(job, a.view);
  if (!reduced.finite) fail(TOW_ERROR_OVERFLOW, "the eigenvalues overflow: b is nearly singular");
  if (problem == Problem::quotient) return {a.view, a.unit / b.unit * reduced.unit};
  return {a.view, std::ldexp(reduced.unit, std::ilogb(a.unit) + std::ilogb(b.unit))};
}

// From the reduced problem's vectors to the given one's.
Matrix restore(Job& job, Problem problem, const Scaled& l, Matrix vectors) {
  if (problem == Problem::ba) {
    vectors = product_of(job, l.view, Transpose::none, vectors);
  } else {
    job.queue().solve_triangular(Side::left, {l.view, Half::lower, Transpose::conjugate}, vectors);
  }
  scale(job, vectors, problem == Problem::ba ? std::sqrt(l.unit) : 1 / std::sqrt(l.unit));
  return vectors;
}

// Writes a piece's values and vectors from number `first` on, out of all that its members have.
void write_part(Job& job, const Piece& piece, int64_t first, Matrix all_values,
                const Stack& all_vectors, const Array& values, const Optional& vectors) {
  const int64_t n = all_values.rows;
  const int64_t places = values.shape[values.rank - 1];
  transfer(job, {all_values.row_range(first, first + places), job.gpu()}, piece.columns(values));
  if (!vectors) return;
  if (places == n)
    return unpack(job, all_vectors, piece.all(*vectors), Half::lower, UpperHalf::copied);
  transfer(job, Array::of(all_vectors.block(0, first, n, places), job.gpu()), piece.all(*vectors));
}

// The small route, for a task whose outputs have only their shapes, and are larger than those
// given.
void decompose_small(Job& job, const Piece& piece, SmallTask task, int64_t first, const Array& a,
                     const Array& values, const Optional& vectors) {
  const int64_t n = task.rows();
  const int64_t count = piece.count();
  const auto room = [&](Type type, int64_t columns) {
    return Matrix::column_major(job.allocate(n * columns * size_of(type)).get(), type, n, columns);
  };
  const Matrix found = room(values.type, count);
  const Matrix columns = room(a.type, vectors ? n * count : 0);
  task.in[0] = within_reach(job, piece.all(a)).stack();
  task.out[0] = {found.column_range(0, 1), count, found.column_stride};
  if (vectors) task.out[1] = {columns.column_range(0, n), count, n * columns.column_stride};
  task.doubts = make_doubts(job, count);
  job.queue().work_on_small(task);
  piece.deliver_listed(job, fetch_places(job, task.doubts), [&](int64_t begin, int64_t end) {
    write_part(job, piece.range(begin, end), first, found.column_range(begin, end),
               task.out[1].range(begin, end), values, vectors);
  });
}

// By the back end's library, for matrices that are too large for the small route.
void decompose_together(Job& job, const Piece& piece, Half half, int64_t first, const Array& a,
                        const Array& values, const Optional& vectors) {
  const int64_t count = piece.count();
  const Stack work = pack(job, piece.all(a), half, UpperHalf::adjoint);
  const int64_t n = work.first.rows;
  const Matrix members = Matrix::column_major(work.first.data, a.type, n * n, count);
  if (half == Half::upper) job.queue().conjugate(members);
  const std::vector<ColumnSize> columns =
      measure(job, Matrix::column_major(members.data, a.type, n, n * count));
  std::vector<bool> plain(count);
  for (int64_t k = 0; k < count; ++k) {
    plain[k] = has_one_unit(a.type, std::span(columns).subspan(k * n, n));
    if (!plain[k]) job.queue().fill(work[k].data, work.stride, 0);
  }
  const std::vector<double> units = scale_each_column(job, members);
  const Matrix found = Matrix::column_major(job.allocate(n * count * size_of(values.type)).get(),
                                            values.type, n, count);
  const std::vector<bool> converged = job.queue().decompositions().hermitian_eigen_each(
      work, found, vectors.has_value(), lender_of(job));
  scale_rows(job, found.transposed(), units);
  piece.deliver(
      job, [&](int64_t k) { return !plain[k] || !converged[k]; },
      [&](int64_t begin, int64_t end) {
        write_part(job, piece.range(begin, end), first, found.column_range(begin, end),
                   work.range(begin, end), values, vectors);
      });
}

void eigh(Call& call, const Array& a, const Optional& b, const Array& values,
          const Optional& vectors, Problem problem = Problem::quotient, const Subset& subset = {}) {
  const Sizes size = Sizes::of_square(a);
  const int64_t n = size.rows;
  const int64_t places = subset.places.value_or(n);
  if (subset.first > n - places) {
    fail(TOW_ERROR_SHAPE, "a has ", n, " eigenvalues, so it has not ", places, " from number ",
         subset.first + call.index_base, " on");
  }
  Operation operation(call, "eigh");
  operation.reads(a);
  if (b) {
    if (Sizes::of_square(*b).rows != n) {
      fail(TOW_ERROR_SHAPE, "b is ", b->describe_shape(), ", but a is ", a.describe_shape());
    }
    require_alike(*b, a);
    operation.reads(*b);
  }
  operation.writes(values, real_of(a.type), {places});
  operation.writes(vectors, a.type, {n, places});
  const Optional& count = subset.count;
  operation.writes(count, count && count->type == Type::int32 ? Type::int32 : Type::int64, {});

  const Half half = call.half(Half::lower);
  const auto crossover = vectors ? Crossovers::vectors : Crossovers::values_alone;
  const auto each = [&](Job& job, const Piece& at) {
    if (n == 0 && count) store(job, {0}, 1, at[*count]);
    if (n == 0) return;
    Scaled work = Scaled::load_half(job, at[a], half, Symmetry::hermitian);
    const Scaled metric = b ? Scaled::load_half(job, at[*b], half, Symmetry::hermitian) : Scaled{};
    if (b) work = reduce(job, problem, work, metric);
    const Matrix found = job.matrix(real_of(work.view.type), n, 1).view;
    if (!job.queue().decompositions().hermitian_eigen(work.view, found, vectors.has_value(),
                                                      lender_of(job))) {
      fail(TOW_ERROR_NO_CONVERGENCE, "the eigenvalues of a did not converge");
    }
    const std::vector<double> all = fetch_reals(job, found);
    const auto [begin, within] = subset.among(all, work.unit, values.type);
    const int64_t end = begin + std::min(within, places);
    if (count) store(job, {static_cast<double>(within)}, 1, at[*count]);
    if (end == begin) return;
    if (vectors) {
      const Matrix part = work.view.column_range(begin, end);
      Array columns = at[*vectors];
      columns.shape[1] = end - begin;
      store(job, b ? restore(job, problem, metric, part) : part, columns);
    }
    Array entries = at[values];
    entries.shape[0] = end - begin;
    store(job, {all.begin() + begin, all.begin() + end}, work.unit, entries);
  };
  if (b || count) return operation.run(size.reach(crossover), Work(each));
  SmallTask task{
      .work = SmallWork::eigen, .upper = half == Half::upper, .other_half = UpperHalf::adjoint};
  const SmallBatch small(operation, "batched eigh", task, {a}, {values, vectors});
  Routes routes{each, {}, small.batch()};
  const auto together = [&](Job& job, const Piece& piece) {
    decompose_together(job, piece, half, subset.first, a, values, vectors);
  };
  // What cuSOLVER asks for is not documented, and has been less than this.
  const auto workspace = [&](const Device&) { return 5 * a.last(2).bytes() + (1 << 20); };
  if (n > 32 && n <= Queue::widest_in_stack && operation.shape().count() >= 4)
    routes.batch = Batch{"batched eigh", together, workspace};
  const auto in_part = [&](Job& job, const Piece& piece) {
    decompose_small(job, piece, task, subset.first, a, values, vectors);
  };
  const auto room_for_all = [&](const Device&) { return 2 * a.last(2).bytes() + 4; };
  if (routes.small && places < n) {
    task.in[0] = alone(operation.member_of(a));
    task.out[0] = alone(Matrix::column_major(nullptr, values.type, n, 1));
    if (vectors) task.out[1] = task.in[0];
    routes.small.emplace("batched eigh", in_part, room_for_all, 1 << 30, &task);
  }
  operation.run(size.reach(crossover) || small.gains_from_gpu(), routes);
}

}  // namespace

tow_status tow_eigh(tow_context context, const tow_array* a, const tow_array* b,
                    const tow_array* eigenvalues, const tow_array* eigenvectors,
                    const tow_options* options) {
  return guarded_call("eigh", context, options, [&](Call& call) {
    eigh(call, read_array(a, "a"), read_optional(b, "b"), read_array(eigenvalues, "eigenvalues"),
         read_array(eigenvectors, "eigenvectors"));
  });
}

tow_status tow_eigvalsh(tow_context context, const tow_array* a, const tow_array* b,
                        const tow_array* eigenvalues, const tow_options* options) {
  return guarded_call("eigvalsh", context, options, [&](Call& call) {
    eigh(call, read_array(a, "a"), read_optional(b, "b"), read_array(eigenvalues, "eigenvalues"),
         {});
  });
}

tow_status tow_eigh_subset(tow_context context, const tow_array* a, const tow_array* b,
                           int32_t type, double low, double high, int64_t first,
                           const tow_array* eigenvalues, const tow_array* eigenvectors,
                           const tow_array* count, const tow_options* options) {
  return guarded_call("eigh", context, options, [&](Call& call) {
    require_range(type, 1, b != nullptr ? 3 : 1, b != nullptr ? "type" : "without b, type");
    require_range(first, call.index_base, INT32_MAX, "first");
    if (!(low < high))
      fail(TOW_ERROR_ARGUMENT, "low is ", low, ", which is not below high, ", high);
    const Array values = read_array(eigenvalues, "eigenvalues");
    const Subset subset{low, high, first - call.index_base,
                        values.rank > 0 ? values.shape[values.rank - 1] : 1,
                        read_optional(count, "count")};
    if (subset.has_limits() && !subset.count)
      fail(TOW_ERROR_ARGUMENT, "count is null, but low and high decide how many values there are");
    eigh(call, read_array(a, "a"), read_optional(b, "b"), values,
         read_optional(eigenvectors, "eigenvectors"), static_cast<Problem>(type), subset);
  });
}
