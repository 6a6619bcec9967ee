#include "core/ops/matmul.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/backend/algebra.hpp"
#include "core/ops/batch.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/stand_in.hpp"
#include "core/ops/system.hpp"
#include "core/ops/tiled_product.hpp"
#include "core/runtime/choice.hpp"
#include "core/runtime/flow.hpp"
#include "core/runtime/pieces.hpp"

namespace towline::ops {
namespace {

template <class T>
std::complex<double> number_at(const std::byte* data) {
  T value;
  std::memcpy(&value, data, sizeof value);
  return {static_cast<double>(std::real(value)), static_cast<double>(std::imag(value))};
}

std::complex<double> read_number(const std::optional<Array>& given, double otherwise, Type type) {
  if (!given) return otherwise;
  if (given->rank != 0) {
    fail(TOW_ERROR_SHAPE, given->name, " is ", given->describe_shape(),
         ", but it must be a scalar");
  }
  if (given->gpu != on_host) fail(TOW_ERROR_ARGUMENT, given->name, " must be in host memory");
  if (given->type == Type::int32) return number_at<int32_t>(given->data);
  if (given->type == Type::int64) return number_at<int64_t>(given->data);
  const auto number = dispatch(given->type, [&]<class T>(T) { return number_at<T>(given->data); });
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

// Blocks of one matrix that lie above one another are apart, although their extents overlap.
bool may_overlap(const Array& input, const Array& c) {
  if (!input.extent().overlaps(c.extent())) return false;
  if (input.rank != 2 || c.rank != 2) return true;
  const auto upright = [](const Matrix& m) { return m.runs_down_columns() ? m : m.transposed(); };
  const Matrix one = upright(input.matrix());
  const Matrix other = upright(c.matrix());
  const int64_t size = size_of(c.type);
  const int64_t pitch = other.column_stride;
  if (one.row_stride != size || other.row_stride != size || one.column_stride != pitch) return true;
  if (pitch <= 0) return true;
  const int64_t offset = ((one.data - other.data) % pitch + pitch) % pitch;
  return offset < other.rows * size || offset + one.rows * size > pitch;
}

// Measured on an H100 beside 16 cores. Each element that crosses the bus must bring enough work.
bool is_product_worth_a_gpu(const Array& a, const Array& b, const Array& c) {
  const double work = static_cast<double>(c.count()) * static_cast<double>(columns_of(a)) *
                      (is_complex(c.type) ? 4 : 1);
  const auto elements = static_cast<double>(a.count()) + static_cast<double>(b.count()) +
                        static_cast<double>(c.count());
  return work >= 0x1p26 && work >= 32 * elements;
}

class Multiplication {
 public:
  Multiplication(Job& job, const Runs& runs, const Terms& terms, bool spends_input)
      : job_(job), runs_(runs), terms_(terms), spends_input_(spends_input) {}

  void run() {
    const Run first = runs_[0];
    const bool in_place = lies_ready(first.a, terms_.conjugate_a) &&
                          lies_ready(first.b, terms_.conjugate_b) && lies_ready(first.x, false) &&
                          suits_blas(first.x.view.first);
    const int64_t each =
        first.a.view.first.bytes() + first.b.view.first.bytes() + first.x.view.first.bytes();
    constexpr int64_t largest_in_batch = 32 << 20;
    if (runs_.count() * first.count() == 1 || each > largest_in_batch) return one_by_one();
    if (job_.gpu() == on_host) {
      // Pieces that stay in the cache, and are worth waking a thread for.
      return in_batches({&job_.station()}, job_.threads(), divide_up(256 << 10, each));
    }
    if (in_place) return in_batches({&job_.station()}, 1, 1 << 22);
    const bool resident = std::max({first.a.gpu, first.b.gpu, first.x.gpu}) != on_host;
    const std::vector<Station*> stations = stations_for_pieces(job_, !resident);
    const int lanes = lanes_for(job_, std::ssize(stations));
    const int64_t wanted = std::min(largest_in_batch, each * first.count());
    const int64_t most = std::min(room_for(job_, 2 * lanes * wanted) / 2 / lanes, wanted) / each;
    most > 0 ? in_batches(stations, lanes, most) : one_by_one();
  }

 private:
  void note_writing(Job& job) const { job.call().input_spent |= spends_input_; }

  void one_by_one() {
    const auto multiply = [&](Job& job, const Run& one) {
      multiply_in_tiles(job, {one.a.view.first, one.a.gpu}, {one.b.view.first, one.b.gpu},
                        {one.x.view.first, one.x.gpu}, terms_, [&] { note_writing(job); });
    };
    const int64_t count = runs_.count_pieces(1);
    if (count == 1) return multiply(job_, runs_[0]);
    run_pieces(job_.call(), 1, count, [&](Call& part, int64_t index) {
      Job job(part, job_.station());
      multiply(job, runs_.piece(1, index));
      job.finish();
      if (index > 0 || *part.outcome.method == '\0') return;
      job_.call().outcome.method = part.outcome.method;
      job_.call().outcome.explain(part.outcome.reason);
    });
  }

  void in_batches(const std::vector<Station*>& stations, int lanes, int64_t most) {
    job_.call().outcome.method = "batched matmul";
    run_pieces(job_.call(), lanes, runs_.count_pieces(most), [&](Call& part, int64_t index) {
      Job job(part, *stations[index % stations.size()]);
      multiply_batch(job, runs_.piece(most, index));
      job.finish();
    });
  }

  bool lies_ready(const PlacedStack& stack, bool conjugate) const {
    const Matrix& first = stack.view.first;
    return first.empty() ||
           (stack.gpu == job_.gpu() && BlasForm::of(first, conjugate) && stack.view.stride >= 0 &&
            stack.view.stride % size_of(first.type) == 0);
  }

  // Room for the stack without gaps, with each matrix in its present order.
  static PlacedStack packed_like(Job& job, const Stack& stack) {
    const Matrix& from = stack.first;
    const int64_t count = stack.stride == 0 ? 1 : stack.count;
    std::byte* const data = job.allocate(count * from.bytes()).get();
    return {{packed_at(data, from), count, from.bytes()}, job.gpu()};
  }

  std::pair<Stack, Transpose> bring(Job& job, const PlacedStack& given, bool conjugate) const {
    Stack stack = given.view;
    if (stack.first.empty()) stack.stride = 0;
    if (!lies_ready(given, conjugate)) {
      const PlacedStack copy = packed_like(job, stack);
      copy_apart(job, given.range(0, copy.view.count).array(), copy.array());
      stack = {copy.view.first, stack.count, stack.stride == 0 ? 0 : copy.view.stride};
      if (const Matrix& first = stack.first; !BlasForm::of(first, conjugate)) {
        job.queue().algebra().conjugate(Matrix::column_major(first.data, first.type, first.rows,
                                                             first.columns * copy.view.count));
        conjugate = false;
      }
    }
    const BlasForm form = BlasForm::of(stack.first, conjugate).value();
    return {{form.stored, stack.count, stack.stride}, form.transpose};
  }

  void multiply_batch(Job& job, const Run& run) const {
    const auto [a, on_a] = bring(job, run.a, terms_.conjugate_a);
    const auto [b, on_b] = bring(job, run.b, terms_.conjugate_b);
    const bool in_place = lies_ready(run.x, false) && suits_blas(run.x.view.first);
    const PlacedStack c = in_place ? run.x : packed_like(job, run.x.view);
    if (!in_place && terms_.beta != 0.0) copy_apart(job, run.x.array(), c.array());
    if (in_place) note_writing(job);
    job.queue().algebra().multiply({a, b, c.view, on_a, on_b, terms_.alpha, terms_.beta});
    note_writing(job);
    if (!in_place) copy_apart(job, c.array(), run.x.array());
  }

  Job& job_;
  const Runs& runs_;
  Terms terms_;
  bool spends_input_;
};

void check_types(const Array& a, const Array& b, const Array& c) {
  if (!is_floating(a.type)) {
    fail(TOW_ERROR_TYPE, "a is ", name_of(a.type),
         ", but it must be real or complex floating point");
  }
  for (const Array* const array : {&b, &c}) {
    if (array->type == a.type) continue;
    fail(TOW_ERROR_TYPE, array->name, " is ", name_of(array->type), ", but a is ", name_of(a.type));
  }
}

// c with the axes that vectors leave out.
Array checked_product(const BatchShape& shape, const Array& a, const Array& b, Array c,
                      bool has_rows, bool has_columns) {
  Array wanted = shape.with({});
  if (has_rows) wanted.shape[wanted.rank++] = rows_of(a);
  if (has_columns) wanted.shape[wanted.rank++] = columns_of(b);
  if (!c.same_shape(wanted)) {
    fail(TOW_ERROR_SHAPE, "c is ", c.describe_shape(), ", but the product is ",
         wanted.describe_shape());
  }
  check_output(c);
  if (!has_columns) c = with_axis(c, 0);
  return has_rows ? c : with_axis(c, 1);
}

}  // namespace

void matmul(Call& call, const std::optional<Array>& alpha, const Multiplicand& a,
            const Multiplicand& b, const std::optional<Array>& beta, const Array& c) {
  check_types(a.array, b.array, c);
  Array left = as_matrices(a, Side::left);
  Array right = as_matrices(b, Side::right);
  if (columns_of(left) != rows_of(right)) {
    fail(TOW_ERROR_SHAPE, describe(a), ", and ", describe(b), ": rows of ", columns_of(left),
         " do not match columns of ", rows_of(right));
  }
  const BatchShape shape = BatchShape::broadcast({{left, 2}, {right, 2}});
  Array sum = checked_product(shape, left, right, c, a.array.rank > 1, b.array.rank > 1);
  if (call.status) fail(TOW_ERROR_ARGUMENT, "a product has no status for each matrix");
  Terms terms{is_complex(c.type) && a.transpose == Transpose::conjugate,
              is_complex(c.type) && b.transpose == Transpose::conjugate,
              read_number(alpha, 1, c.type), read_number(beta, 0, c.type)};

  if (terms.alpha == 0.0 || columns_of(left) == 0) {
    // As in BLAS, a and b are then not read.
    left.shape[left.rank - 1] = right.shape[right.rank - 2] = 0;
    terms.alpha = 0;
  }
  if (!Stacked{sum, 2}.first().runs_down_columns()) {
    left = transposed(std::exchange(right, transposed(left)));
    sum = transposed(sum);
    std::swap(terms.conjugate_a, terms.conjugate_b);
  }
  run_on_best_device(call, {&a.array, &b.array, &c}, is_product_worth_a_gpu(left, right, sum),
                     [&](Job& job) {
                       call.outcome.method = "matmul";
                       if (sum.count() == 0 || (terms.alpha == 0.0 && terms.beta == 1.0)) return;
                       // An input that c would overwrite is copied first, within its own kind of
                       // memory.
                       std::optional<Job> host;
                       bool overlapped = false;
                       const auto apart = [&](const Array& input) {
                         if (!may_overlap(input, sum)) return input;
                         overlapped = true;
                         if (input.gpu == on_host && !host) host.emplace(call, Station::cpu());
                         return StandIns(input.gpu == on_host ? *host : job).make_compact(input);
                       };
                       const std::array inputs{apart(left), apart(right)};
                       if (overlapped) job.finish();
                       const Runs runs(shape, {inputs[0], 2}, {inputs[1], 2}, {sum, 2}, INT64_MAX);
                       Multiplication(job, runs, terms, overlapped || terms.beta != 0.0).run();
                       job.finish();
                     });
}

}  // namespace towline::ops
