#include "core/transfer/formula_matrix.hpp"

#include <cmath>

#include "core/backend/tuning.hpp"
#include "core/formula/facts.hpp"
#include "core/formula/rewrite.hpp"
#include "core/transfer/copy.hpp"

namespace towline {
namespace {

using formula::Slot;

void require_room_for(Type entries, Type type) {
  if (is_complex(type) || !is_complex(entries)) return;
  fail(TOW_ERROR_TYPE, "the entries are ", name_of(entries), ", which ", name_of(type),
       " cannot hold; take their real() or abs()");
}

// The last array is the matrix itself.
std::span<Array> inputs_of(formula::Bound& bound) {
  return std::span(bound.arrays).first(bound.arrays.size() - 1);
}

std::vector<Array> columns_of(Matrix a, int gpu) {
  std::vector<Array> columns(a.columns);
  for (int64_t j = 0; j < a.columns; ++j) {
    columns[j] = {"", a.at(0, j), a.type, 1, gpu, false, {a.rows}, {size_of(a.type)}};
  }
  return columns;
}

}  // namespace

FormulaMatrix::FormulaMatrix(Task& task, std::string_view text,
                             std::span<const formula::Argument> arguments, int64_t rows,
                             int64_t columns) {
  const auto storage = std::make_shared<Storage>();
  std::vector<formula::Argument> named(arguments.begin(), arguments.end());
  storage->names.reserve(named.size());
  for (Array& each : named) each.name = storage->names.emplace_back(each.name).c_str();
  formula::Program program = formula::parse(text, named, nullptr, task.index_base);
  for (const Slot& slot : program.slots) {
    if (slot.role != Slot::Role::write || slot.source == Slot::result) continue;
    fail(TOW_ERROR_COMPILE, "the formula assigns to ", named[slot.source].name, ", which was given",
         "; the entries of a matrix are its last expression");
  }
  program.relaxed = true;
  const std::array shape{rows, columns};
  check_shape("the matrix", Type::complex128, 2, shape.data());
  Array matrix =
      Array::contiguous(nullptr, program.slots.back().type, 2, shape.data(), TOW_COLUMN_MAJOR);
  matrix.name = "the matrix";
  bound_ = formula::Bound::of(std::move(program), named, &matrix, task.index_base);
  for (Array& array : inputs_of(bound_)) {
    const int64_t numbers = divide_up(array.distinct().bytes(), sizeof(formula::Number));
    Job job(task, array.gpu);
    array = copy_to(job, array, storage->arrays.emplace_back(numbers).data(), on_host);
  }
  for (formula::Argument& each : named) {
    const auto read = std::ranges::find(inputs_of(bound_), each.name, &Array::name);
    const bool is_read = read != inputs_of(bound_).end();
    // The parser has taken the values of numbers.
    std::byte* const data = is_read ? read->data : storage->arrays.emplace_back(1)[0].bytes.data();
    if (!is_read && each.gpu == on_host && each.count() == 1 && !each.shape_only) {
      std::copy_n(each.data, size_of(each.type), data);
    }
    each.data = data;
    each.gpu = on_host;
    each.strides = is_read ? read->strides : Axes{};
  }
  storage->text = text;
  storage->arguments = std::move(named);
  storage_ = storage;
  Job job(task, on_host);
  learn_contents(job, bound_, HUGE_VAL);
  cost_ = formula::Facts(bound_).cost();
}

Type FormulaMatrix::type() const {
  const Type type = bound_.program.slots.back().type;
  return is_floating(type) ? type : Type::float64;
}

int64_t FormulaMatrix::bytes() const {
  size_t total = 0;
  for (const auto& array : storage_->arrays) total += std::span(array).size_bytes();
  return static_cast<int64_t>(total);
}

PlacedMatrix::PlacedMatrix(Job& job, const FormulaMatrix& matrix)
    : job_(job),
      matrix_(matrix),
      run_(job, matrix_.bound_),
      products_(job, matrix_.bound_),
      entries_(matrix.bound_) {
  if (entries_.shape.count() == 0) return;
  for (Array& array : inputs_of(entries_)) {
    if (!is_within_reach(job, array)) array = run_.copy_of(array);
  }
  run_.run_early_sums(entries_, false);
  if (const std::optional<Mirror>& mirror = matrix.mirror) {
    entries_ = formula::mirrored(entries_, mirror->half == Half::upper, mirror->hermitian);
  }
  filler_for(matrix.type());  // which clears the findings, before any other queue can add one
  job.finish();
}

PlacedMatrix::Filler& PlacedMatrix::filler_for(Type type, bool listed) {
  const std::pair key(type, listed);
  if (const auto found = fillers_.find(key); found != fillers_.end()) return found->second;
  require_room_for(matrix_.type(), type);
  formula::Bound bound = (listed ? formula::gathered : formula::converted)(entries_, type);
  run_.schedule(bound);
  return fillers_[key] = {std::move(bound)};
}

void PlacedMatrix::fill(Queue& queue, int64_t row, int64_t column, Matrix block) {
  if (block.empty()) return;
  Filler& filler = filler_for(block.type);
  std::vector<Track> tracks = filler.bound.tracks();
  for (Track& track : tracks) track.start += row * track.strides[0] + column * track.strides[1];
  run(queue, filler, std::move(tracks), block);
}

void PlacedMatrix::fill(Queue& queue, Lines rows, Lines columns, Matrix block) {
  if (block.empty()) return;
  Filler& filler = filler_for(block.type, true);
  size_t place = entries_.arrays.size();
  for (const void* const list : std::initializer_list<const void*>{rows.places, columns.places,
                                                                   rows.scales, columns.scales}) {
    filler.bound.arrays[place++].data = static_cast<std::byte*>(const_cast<void*>(list));
  }
  run(queue, filler, filler.bound.tracks(), block);
}

void PlacedMatrix::run(Queue& queue, Filler& filler, std::vector<Track> tracks, Matrix block) {
  auto& [bound, code] = filler;
  // The axes are never merged, so that one kernel serves all blocks.
  Sweep sweep{2, {block.rows, block.columns}, std::move(tracks)};
  sweep.tracks.back() = {reinterpret_cast<intptr_t>(block.data),
                         {block.row_stride, block.column_stride}};
  if (!block.runs_down_columns()) sweep.bring_forward(1);
  if (code == nullptr) code = run_.prepare(bound.program, sweep);
  const int64_t length = run_.piece_length(bound.program);
  for (int64_t index = 0; index < sweep.count_pieces(length); ++index) {
    queue.evaluate(code, bound.program, sweep.piece(length, index));
  }
}

void PlacedMatrix::multiply(Transpose transpose, Matrix x, Matrix y) {
  // Sums keep each entry in a register, but need a kernel of their own for each number of columns.
  // That repays only an entry that takes about as long to work out as to store and read again.
  constexpr int64_t most_columns_in_sums = 4;
  constexpr double most_nanoseconds_in_sums = 40;
  require_room_for(matrix_.type(), x.type);
  if (y.empty()) return;
  if (x.empty()) {
    for (int64_t j = 0; j < y.columns; ++j) job_.queue().fill(y.at(0, j), y.bytes() / y.columns, 0);
  } else if (x.columns <= most_columns_in_sums && matrix_.cost() <= most_nanoseconds_in_sums) {
    multiply_as_sums(transpose, x, y);
  } else {
    multiply_in_tiles(transpose, x, y);
  }
  check();
}

void PlacedMatrix::multiply_as_sums(Transpose transpose, Matrix x, Matrix y) {
  formula::Bound product =
      formula::product_of(entries_, transpose != Transpose::none, transpose == Transpose::conjugate,
                          columns_of(x, job_.gpu()), columns_of(y, job_.gpu()));
  products_.expect(formula::Facts(product).work());
  products_.recycle();
  products_.run(std::move(product));
  products_.check();
}

void PlacedMatrix::multiply_in_tiles(Transpose transpose, Matrix x, Matrix y) {
  // A tile is long along y, which gives all of the device a part of the product. It takes no more
  // than a moment to fill, so that progress is reported.
  const int64_t size = size_of(x.type);
  const int64_t usual_bytes = int64_t{job_.on_cpu() ? 16 : 512} << 20;
  const int64_t entries = tuning.slab > 0
                              ? tuning.slab * tuning.slab
                              : std::min(job_.task().room(usual_bytes) / size,
                                         4 * run_.piece_length(filler_for(x.type).bound.program));
  const int64_t most_height = std::clamp<int64_t>(entries / 256, 1, 32768);
  const int64_t height = divide_up(y.rows, divide_up(y.rows, most_height));
  const int64_t depth = std::clamp<int64_t>(entries / height, 1, x.rows);
  std::byte* const room = job_.transfer_buffer(height * depth * size);
  const bool plain = transpose == Transpose::none;
  const int64_t deep = divide_up(x.rows, depth);
  const int64_t tiles = divide_up(y.rows, height) * deep;
  for (int64_t index = 0; index < tiles; ++index) {
    const int64_t top = index / deep * height;
    const int64_t first = index % deep * depth;
    const Matrix sum = y.row_range(top, std::min(top + height, y.rows));
    const Matrix part = x.row_range(first, std::min(first + depth, x.rows));
    const Matrix tile = plain ? Matrix::column_major(room, x.type, sum.rows, part.rows)
                              : Matrix::column_major(room, x.type, part.rows, sum.rows);
    fill(job_.queue(), plain ? top : first, plain ? first : top, tile);
    job_.queue().multiply({alone(tile), alone(part), alone(sum), transpose, Transpose::none, 1,
                           first == 0 ? 0.0 : 1.0});
    job_.keep_pace(job_.queue(), static_cast<double>(index) / static_cast<double>(tiles));
  }
}

}  // namespace towline
