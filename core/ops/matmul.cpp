#include <cstring>
#include <utility>

#include "capi/src/boundary.hpp"
#include "core/frame/choice.hpp"
#include "core/frame/operation.hpp"
#include "core/linalg/tiled_product.hpp"
#include "core/transfer/tiles.hpp"

using namespace towline;

namespace {

// In all three matrices. Planning their tiles would take longer than the product.
constexpr int64_t most_tiny_entries = 1024;

// op(array), as one side of a product.
struct Multiplicand {
  Array array;
  Transpose transpose;
};

std::complex<double> read_number(const Optional& given, double otherwise, Type type) {
  if (!given) return otherwise;
  require_shape(*given, {});
  if (given->gpu != on_host) fail(TOW_ERROR_ARGUMENT, given->name, " must be in host memory");
  const auto number = dispatch_any(given->type, [&](auto value) {
    std::memcpy(&value, given->data, sizeof value);
    return static_cast<std::complex<double>>(value);
  });
  if (number.imag() != 0 && !is_complex(type)) {
    fail(TOW_ERROR_TYPE, given->name, " is complex, but a is ", name_of(type));
  }
  // What rounds to zero must count as zero here as it does in BLAS.
  return is_double(type) ? number : std::complex<double>(std::complex<float>(number));
}

Array transposed(Array array) {
  std::swap(array.shape[array.rank - 1], array.shape[array.rank - 2]);
  std::swap(array.strides[array.rank - 1], array.strides[array.rank - 2]);
  return array;
}

// With an axis of length 1 before the last `later` axes.
Array with_axis(Array array, int later) {
  if (array.rank == TOW_MAX_RANK) fail(TOW_ERROR_SHAPE, array.name, " has too many axes");
  const int place = array.rank++ - later;
  for (auto* const list : {&array.shape, &array.strides}) {
    std::shift_right(list->begin() + place, list->begin() + array.rank, 1);
  }
  array.shape[place] = 1;
  array.strides[place] = 0;
  return array;
}

int64_t rows_of(const Array& matrices) { return matrices.shape[matrices.rank - 2]; }
int64_t columns_of(const Array& matrices) { return matrices.shape[matrices.rank - 1]; }

// A vector is a row on the left, and a column on the right.
Array as_matrices(const Multiplicand& given, Side side) {
  const Array& array = given.array;
  if (array.rank == 0) {
    fail(TOW_ERROR_SHAPE, array.name, " is a scalar, but it must be a vector or a matrix");
  }
  if (array.rank == 1) return with_axis(array, side == Side::left ? 1 : 0);
  return given.transpose == Transpose::none ? array : transposed(array);
}

std::string describe(const Multiplicand& given) {
  return text(given.array.name, " is ", given.array.describe_shape(),
              given.transpose != Transpose::none && given.array.rank > 1 ? ", transposed" : "");
}

// Whether BLAS can take a stack of matrices, or their conjugates, in this GPU's memory as they lie.
bool lies_ready(const Array& stack, bool conjugate, int gpu) {
  const Track track = Track::of(stack, stack.rank, 2);
  return stack.count() == 0 ||
         (stack.gpu == gpu && BlasForm::of(stack.last(2).matrix(), conjugate) &&
          track.is_aligned(stack.type) && std::ranges::min(track.strides) >= 0);
}

// Room for a piece without gaps, with each matrix in its present order. A repeat stays one.
Array room_for_blas(Job& job, const Array& piece) {
  const Matrix first = piece.last(2).matrix();
  const int64_t stride = piece.strides[0] == 0 ? 0 : first.bytes();
  std::byte* const data = job.allocate((piece.shape[0] - 1) * stride + first.bytes()).get();
  return Array::of({packed_at(data, first), piece.shape[0], stride}, job.gpu());
}

std::pair<Stack, Transpose> bring(Job& job, const Array& piece, bool conjugate) {
  Stack stack = piece.stack();
  if (!lies_ready(piece, conjugate, job.gpu())) {
    const Array copy = room_for_blas(job, piece);
    transfer(job, piece, copy);
    stack = copy.stack();
    if (const Matrix& first = stack.first; !BlasForm::of(first, conjugate)) {
      job.queue().conjugate(Matrix::column_major(first.data, first.type, first.rows,
                                                 copy.distinct().count() / first.rows));
      conjugate = false;
    }
  }
  const BlasForm form = BlasForm::of(stack.first, conjugate).value();
  return {{form.stored, stack.count, piece.count() > 0 ? stack.stride : 0}, form.transpose};
}

void multiply_batch(Job& job, const Array& left, const Array& right, const Array& sum,
                    const Terms& terms) {
  const auto [a, on_a] = bring(job, left, terms.conjugate_a);
  const auto [b, on_b] = bring(job, right, terms.conjugate_b);
  const bool in_place = lies_ready(sum, false, job.gpu()) && suits_blas(sum.stack().first);
  const Array c = in_place ? sum : room_for_blas(job, sum);
  if (terms.beta != 0.0) transfer(job, sum, c);
  job.before_writing(c.extent());
  job.queue().multiply({a, b, c.stack(), on_a, on_b, terms.alpha, terms.beta});
  transfer(job, c, sum);
}

// c = alpha a b + beta c, for arrays that have been checked.
void multiply(Call& call, const Array& a, const Array& b, const Array& c, const Terms& terms) {
  Operation operation(call, "matmul");
  for (const Array* const input : {&a, &b}) {
    operation.reads(*input);
    operation.keeps_apart(*input);
  }
  operation.writes(c, c.type, {rows_of(c), columns_of(c)});
  if (terms.beta != 0.0) call.exposed_inputs.push_back(c.extent());

  const bool idle = c.count() == 0 || (terms.alpha == 0.0 && terms.beta == 1.0);
  const auto together = [&](Job& job, const Piece& piece) {
    if (!idle) multiply_batch(job, piece.all(a), piece.all(b), piece.all(c), terms);
  };
  const bool is_tiny = a.count() + b.count() + c.count() <= most_tiny_entries;
  const auto each = [&](Job& job, const Piece& at) {
    if (is_tiny && job.on_cpu()) return together(job, at);
    if (!idle) multiply_in_tiles(job, place_of(at[a]), place_of(at[b]), place_of(at[c]), terms);
  };
  constexpr int64_t largest_batch = 32 << 20;  // that must be copied
  const int64_t bytes = a.last(2).bytes() + b.last(2).bytes() + c.last(2).bytes() + 1;
  const bool ready = c.gpu != on_host && lies_ready(a, terms.conjugate_a, c.gpu) &&
                     lies_ready(b, terms.conjugate_b, c.gpu) && lies_ready(c, false, c.gpu);
  const auto workspace = [&](const Device&) { return ready || c.gpu == on_host ? 0 : bytes; };
  Routes routes{each};
  if (operation.shape().count() > 1) {
    const int64_t most = ready && bytes <= largest_batch ? 1 << 22 : largest_batch / bytes;
    routes.batch = Batch{"batched matmul", together, workspace, most};
  }
  const auto count = [](const Array& array) { return static_cast<double>(array.count()); };
  const double work = count(c) * static_cast<double>(columns_of(a)) * (is_complex(c.type) ? 4 : 1);
  operation.run(Crossovers().product(work, count(a) + count(b) + count(c)), routes);
}

// c = a b for tiny matrices on the host that BLAS takes as they lie, and says whether they were.
// The frame's checks and its walk would take several times as long as such a product.
bool multiply_at_once(Call& call, const Array& a, const Array& b, const Array& c) {
  const auto is_plain = [&](const Array& each) {
    return each.rank == 2 && each.gpu == on_host && each.type == c.type &&
           each.count() <= most_tiny_entries / 3;
  };
  if (!is_plain(a) || !is_plain(b) || !is_plain(c) || !is_floating(c.type) || c.read_only ||
      call.status || call.assume_a != TOW_ASSUME_GENERAL) {
    return false;
  }
  call.device_option = call.device();  // which may have read the environment
  if (call.device_option->kind == DeviceRequest::Kind::cuda) return false;
  const Matrix given = c.matrix();
  const bool flipped = !given.runs_down_columns();
  const Matrix left = flipped ? b.matrix().transposed() : a.matrix();
  const Matrix right = flipped ? a.matrix().transposed() : b.matrix();
  const Matrix sum = flipped ? given.transposed() : given;
  if (left.empty() || right.empty() || left.columns != right.rows || left.rows != sum.rows ||
      right.columns != sum.columns || !suits_blas(sum) || sum.extent().overlaps(left.extent()) ||
      sum.extent().overlaps(right.extent())) {
    return false;
  }
  const auto first = BlasForm::of(left, false);
  const auto second = BlasForm::of(right, false);
  if (!first || !second) return false;
  run_on_best_device(call, {}, false, [&](Job& job) {
    job.outcome().method = "matmul";
    job.queue().multiply({alone(first->stored), alone(second->stored), alone(sum), first->transpose,
                          second->transpose});
  });
  return true;
}

void matmul(Call& call, const Optional& alpha, const Multiplicand& a, const Multiplicand& b,
            const Optional& beta, const Array& c) {
  const bool is_bare =
      !alpha && !beta && a.transpose == Transpose::none && b.transpose == Transpose::none;
  if (is_bare && multiply_at_once(call, a.array, b.array, c)) return;
  Operation shapes(call, "");
  shapes.refuses_assumptions();
  require_floating(a.array);
  require_alike(b.array, a.array);
  require_alike(c, a.array);
  Array left = as_matrices(a, Side::left);
  Array right = as_matrices(b, Side::right);
  if (columns_of(left) != rows_of(right)) {
    fail(TOW_ERROR_SHAPE, describe(a), ", and ", describe(b), ": rows of ", columns_of(left),
         " do not match columns of ", rows_of(right));
  }
  shapes.reads(left);
  shapes.reads(right);
  Array wanted = shapes.shape();
  wanted.name = "the product";
  if (a.array.rank > 1) wanted = with_axes(wanted, {rows_of(left)});
  if (b.array.rank > 1) wanted = with_axes(wanted, {columns_of(right)});
  require_shape(c, wanted);
  // It gets the axes that vectors leave out.
  Array sum = b.array.rank > 1 ? c : with_axis(c, 0);
  if (a.array.rank == 1) sum = with_axis(sum, 1);
  if (call.status) fail(TOW_ERROR_ARGUMENT, "a product has no status for each matrix");
  Terms terms{is_complex(c.type) && a.transpose == Transpose::conjugate,
              is_complex(c.type) && b.transpose == Transpose::conjugate,
              read_number(alpha, 1, c.type), read_number(beta, 0, c.type)};

  if (terms.alpha == 0.0 || columns_of(left) == 0) {
    // As in BLAS, a and b are then not read.
    left.shape[left.rank - 1] = right.shape[right.rank - 2] = 0;
    terms.alpha = 0;
  }
  if (!sum.last(2).matrix().runs_down_columns()) {
    left = transposed(std::exchange(right, transposed(left)));
    sum = transposed(sum);
    std::swap(terms.conjugate_a, terms.conjugate_b);
  }
  multiply(call, left, right, sum, terms);
}

}  // namespace

tow_status tow_matmul(tow_context context, tow_transpose transpose_a, tow_transpose transpose_b,
                      const tow_array* alpha, const tow_array* a, const tow_array* b,
                      const tow_array* beta, const tow_array* c, const tow_options* options) {
  return guarded_call("matmul", context, options, [&](Call& call) {
    matmul(call, read_optional(alpha, "alpha"),
           {read_array(a, "a"), read_transpose(transpose_a, "transpose_a")},
           {read_array(b, "b"), read_transpose(transpose_b, "transpose_b")},
           read_optional(beta, "beta"), read_array(c, "c"));
  });
}
