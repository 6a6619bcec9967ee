// The norms, and the rank, which like three of them is one number from the singular values.
#include <numeric>

#include "capi/src/boundary.hpp"
#include "core/base/overlap.hpp"
#include "core/frame/choice.hpp"
#include "core/frame/doubts.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/norms.hpp"
#include "core/linalg/orthogonal.hpp"
#include "core/linalg/scaling.hpp"

using namespace towline;

namespace {

// The singular values of a piece's members, one member after another.
struct Spectra {
  std::span<const double> operator[](int64_t member) const {
    return std::span(values).subspan(member * each, each);
  }

  std::vector<double> values;
  int64_t each;
  double unit;  // by which they have been divided
  bool single;
};

// Gives a number for each member, or NaN where rounding in single precision may have decided it.
using Answer = FunctionRef<Numbers(Job&, const Piece&, const Spectra&)>;

void from_singular_values(Operation& operation, const Call& call, const Array& a,
                          const Array& result, Answer answer) {
  const Sizes size = Sizes::of(a, call.symmetry().has_value());
  const int64_t k = size.least();
  const bool wide = size.rows < size.columns;
  const auto each = [&](Job& job, const Piece& at) {
    const Scaled tall = Scaled::load_tall(job, at[a], call.half(Half::lower), call.symmetry());
    const Spectra found{Singular::of(job, tall.view, Singular::Vectors::none).s, k, tall.unit,
                        !is_double(tall.view.type)};
    const Numbers number = answer(job, at, found);
    if (std::isnan(number[0].real())) throw NeedsDouble();
    send_numbers(job, number, place_of(at[result]));
  };
  SmallTask model = reading_as_asked(call, SmallWork::singular);
  model.in[0] = alone(wide ? operation.member_of(a).transposed() : operation.member_of(a));
  const auto together = [&](Job& job, const Piece& piece) {
    const int64_t count = piece.count();
    const Stack given = within_reach(job, piece.all(a)).stack();
    const Type real = real_of(a.type);
    const Matrix values =
        Matrix::column_major(job.allocate(k * count * size_of(real)).get(), real, k, count);
    job.queue().fill(values.data, values.bytes(), 0);
    SmallTask task = model;
    task.in[0] = wide ? given.transposed() : given;
    task.out[0] = {values.column_range(0, 1), count, values.column_stride};
    task.doubts = make_doubts(job, count);
    job.queue().work_on_small(task);
    Numbers numbers = answer(job, piece, {fetch_reals(job, values), k, 1, !is_double(a.type)});
    for (const int64_t member : fetch_places(job, task.doubts)) numbers[member] = NAN;
    const auto is_doubted = [&](int64_t member) { return std::isnan(numbers[member].real()); };
    piece.deliver(job, is_doubted, [&](int64_t begin, int64_t end) {
      Numbers part(numbers.begin() + begin, numbers.begin() + end);
      std::ranges::replace_if(part, [](auto number) { return std::isnan(number.real()); }, 0.0);
      send_numbers(job, part, piece.range(begin, end).columns(result));
    });
  };
  const auto workspace = [&](const Device&) { return (k + 1) * size_of(real_of(a.type)); };
  const SmallBatch small(operation, "batched svd", model, {{{a, wide}}}, {});
  Routes routes{each};
  if (operation.shape().rank > 0 && k > 0)
    routes.small.emplace("batched svd", together, workspace, 1 << 20, &model);
  operation.run(size.reach(Crossovers::values_alone) || small.gains_from_gpu(), routes);
}

// One pass over the entries never repays their way to a GPU, and no member can fail.
void from_entries(Call& call, const Array& x, const Array& result, FunctionRef<void(Job&)> work) {
  Operation operation(call, "");
  Array members = x;
  members.rank = result.rank;
  operation.refuses_assumptions();
  operation.reads(members, 0);
  operation.writes(result, real_of(x.type), {});
  if (may_overlap(result, x)) call.exposed_inputs.push_back(x.extent());
  const Optional& status = call.status;
  if (status) {
    require_type(*status, status->type == Type::int32, "int32");
    require_shape(*status, operation.shape(), ", with a place for each norm");
    require_writable(*status);
  }
  run_on_best_device(call, std::array{&x, &result, status ? &*status : nullptr}, false,
                     [&](Job& job) {
                       job.outcome().method = "sums";
                       work(job);
                       if (!status) return;
                       std::vector<int32_t> codes(status->count(), TOW_OK);
                       transfer(job, operation.shape().packed_at(codes.data()), *status);
                     });
}

void vector_norm(Call& call, const Array& x, double p, const Array& result) {
  require_floating(x);
  if (std::isnan(p)) fail(TOW_ERROR_ARGUMENT, "p is NaN");
  if (result.rank > std::min(x.rank, TOW_MAX_RANK - 1)) {
    fail(TOW_ERROR_SHAPE, "result is ", result.describe_shape(), ", but it must have fewer axes ",
         "than x, which is ", x.describe_shape());
  }
  if (p == -HUGE_VAL &&
      std::count(x.shape.begin() + result.rank, x.shape.begin() + x.rank, 0) > 0) {
    fail(TOW_ERROR_SHAPE, "x is ", x.describe_shape(), ", so it has no smallest entry");
  }
  from_entries(call, x, result, [&](Job& job) { vector_norms(job, x, p, result); });
}

void spectral_norm(Call& call, const Array& a, tow_norm norm, const Array& result) {
  Operation operation(call, "svd");
  operation.reads(a);
  operation.writes(result, real_of(a.type), {});
  const auto answer = [&](Job&, const Piece& piece, const Spectra& found) {
    Numbers norms(piece.count());
    for (int64_t i = 0; found.each > 0 && i < piece.count(); ++i) {
      const std::span<const double> s = found[i];
      const double value = norm == TOW_NORM_2         ? s.front()
                           : norm == TOW_NORM_MINUS_2 ? s.back()
                                                      : std::accumulate(s.rbegin(), s.rend(), 0.0);
      const bool is_rounding = found.single && value < rounding_level(Type::float32, 0) * s[0];
      norms[i] = is_rounding ? NAN : value * found.unit;
    }
    return norms;
  };
  from_singular_values(operation, call, a, result, answer);
}

void matrix_norm(Call& call, const Array& a, tow_norm norm, const Array& result) {
  if (norm == 0 || norm < TOW_NORM_MINUS_INFINITY || norm > TOW_NORM_NUCLEAR) {
    fail(TOW_ERROR_ARGUMENT, "norm is ", norm, ", which is no TOW_NORM_ constant");
  }
  const Sizes size = Sizes::of(a);
  if ((size.rows == 0 && norm < TOW_NORM_MINUS_1) ||
      (size.columns == 0 && norm < 0 && norm != TOW_NORM_MINUS_INFINITY)) {
    fail(TOW_ERROR_SHAPE, "a is ", a.describe_shape(), ", so it has no smallest ",
         norm == TOW_NORM_MINUS_2 ? "singular value" : "sum");
  }
  if (std::abs(norm) == TOW_NORM_2 || norm == TOW_NORM_NUCLEAR)
    return spectral_norm(call, a, norm, result);
  Array stack = a;
  stack.name = "";
  stack.rank -= 2;
  require_shape(result, stack);
  from_entries(call, a, result, [&](Job& job) {
    if (norm == TOW_NORM_FROBENIUS) return vector_norms(job, a, 2, result);
    Array lines = a;
    if (std::abs(norm) == TOW_NORM_1) {
      std::swap(lines.shape[a.rank - 1], lines.shape[a.rank - 2]);
      std::swap(lines.strides[a.rank - 1], lines.strides[a.rank - 2]);
    }
    Array sums =
        Array::contiguous(nullptr, Type::float64, a.rank - 1, lines.shape.data(), TOW_ROW_MAJOR);
    sums.data = job.allocate(sums.bytes()).get();
    sums.gpu = job.gpu();
    vector_norms(job, lines, 1, sums);
    vector_norms(job, sums, norm < 0 ? -HUGE_VAL : HUGE_VAL, result);
  });
}

void matrix_rank(Call& call, const Array& a, const Optional& absolute, const Optional& relative,
                 const Array& rank) {
  const Sizes size = Sizes::of(a);
  const int64_t length = std::max(size.rows, size.columns);
  Operation operation(call, "svd");
  operation.reads(a);
  operation.reads_real(absolute);
  operation.reads_real(relative);
  operation.writes(rank, rank.type == Type::int32 ? Type::int32 : Type::int64, {});
  const auto answer = [&](Job& job, const Piece& piece, const Spectra& found) {
    const auto limits = [&](const Optional& given, double otherwise) {
      if (!given) return Numbers(piece.count(), otherwise);
      Numbers all = fetch_numbers(job, piece.columns(*given));
      if (std::ranges::any_of(all, [](auto limit) { return std::isnan(limit.real()); }))
        fail(TOW_ERROR_ARGUMENT, "the ", given->name, " tolerance is NaN");
      return all;
    };
    const Numbers floors = limits(absolute, -HUGE_VAL);
    const Numbers shares = limits(relative, epsilon_of(a.type) * static_cast<double>(length));
    Numbers ranks(piece.count());
    for (int64_t i = 0; found.each > 0 && i < piece.count(); ++i) {
      const std::span<const double> s = found[i];
      double limit = floors[i].real() / found.unit;
      if (relative || !absolute) limit = std::max(limit, shares[i].real() * s[0]);
      const double rounding = found.single ? rounding_level(Type::float32, length) * s[0] : 0;
      const auto above = [&](double level) {
        return static_cast<double>(std::ranges::count_if(s, [&](double v) { return v > level; }));
      };
      ranks[i] = above(limit - rounding) == above(limit + rounding) ? above(limit) : NAN;
    }
    return ranks;
  };
  from_singular_values(operation, call, a, rank, answer);
}

}  // namespace

tow_status tow_vector_norm(tow_context context, const tow_array* x, double p,
                           const tow_array* result, const tow_options* options) {
  return guarded_call("vector_norm", context, options, [&](Call& call) {
    vector_norm(call, read_array(x, "x"), p, read_array(result, "result"));
  });
}

tow_status tow_matrix_norm(tow_context context, const tow_array* a, tow_norm norm,
                           const tow_array* result, const tow_options* options) {
  return guarded_call("matrix_norm", context, options, [&](Call& call) {
    matrix_norm(call, read_array(a, "a"), norm, read_array(result, "result"));
  });
}

tow_status tow_matrix_rank(tow_context context, const tow_array* a, const tow_array* absolute,
                           const tow_array* relative, const tow_array* rank,
                           const tow_options* options) {
  return guarded_call("matrix_rank", context, options, [&](Call& call) {
    matrix_rank(call, read_array(a, "a"), read_optional(absolute, "absolute"),
                read_optional(relative, "relative"), read_array(rank, "rank"));
  });
}
