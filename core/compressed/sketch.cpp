#include "core/compressed/sketch.hpp"

#include <utility>

#include "core/platform/workers.hpp"

namespace towline {
namespace {

// Each round takes its random columns from a later place in one long run.
constexpr int64_t noise_step = 16;
constexpr int64_t noise_turns = 1021;
// A tile is done when so many of a round's directions are below the cut.
constexpr int64_t oversampling = 5;
// From this share of its order, a rank saves too little.
constexpr double most_rank = 0.4;

}  // namespace

void Compressed::gather(List& list, const AnyMatrix& x, const AnyMatrix& y) const {
  if (dense) return list.push_back(ListedProduct::copy(entries.transposed(), y));
  int64_t first = 0;
  for (const auto& piece : pieces) {
    const int64_t end = first + piece[0].columns;
    list.push_back(ListedProduct::copy(piece[0], x.column_range(first, end)));
    list.push_back(ListedProduct::copy(piece[1], y.column_range(first, end)));
    first = end;
  }
}

Sketcher::Sketcher(Job& job, const Plan& plan)
    : job_(job),
      plan_(plan),
      wide_(double_of(plan.type)),
      leading_(round_up(plan.widest, 32) + (job.on_cpu() ? 8 : 0)) {
  // So many fill an H100 once, in one launch.
  const int64_t most_on_gpu = plan.widest > 1500 ? 24 : 44;
  constexpr int64_t most_bytes = int64_t{5} << 29;
  const int64_t tile_bytes = leading_ * plan.widest * size_of(plan.type);
  const int64_t most =
      std::min<int64_t>(plan.most_at_once, job.on_cpu() ? 2 + job.threads() : most_on_gpu);
  const int64_t wanted = std::min(most * tile_bytes / 2 * 3, most_bytes);
  bytes_ = std::max(std::min(wanted, job.room(6 * wanted) / 6), tile_bytes);
  plan_.most_at_once = std::clamp<int64_t>(bytes_ / tile_bytes, 1, std::max<int64_t>(most, 1));
  slots_.reserve(bytes_);
  noise_ = job.matrix(plan.type, leading_ * width + noise_step * noise_turns, 1).view;
  write_noise(job, noise_);
  thin_ = job.matrix(plan.type, leading_, 2 * width * plan_.most_at_once).view;
  products_ = job.matrix(wide_, width, width * plan_.most_at_once).view;
  mixtures_ = job.matrix(wide_, width, 2 * width * plan_.most_at_once).view;
  host_room_.resize(3 * width * width * plan_.most_at_once);
}

Matrix Sketcher::noise(int64_t rows, int64_t columns) const {
  return Matrix::column_major(noise_.at(rounds_ % noise_turns * noise_step, 0), plan_.type, rows,
                              columns, leading_);
}

Matrix Sketcher::thin(const Slot& slot, int64_t which, int64_t rows, int64_t columns) const {
  return thin_.block(0, (2 * slot.place + which) * width, rows, columns);
}

// These lie in the order of the active slots.
Matrix Sketcher::small(const Matrix& all, const Slot& slot, int64_t rows, int64_t columns,
                       int64_t which) const {
  return all.block(0, (which * std::ssize(active_) + (&slot - active_.data())) * width, rows,
                   columns);
}

std::array<Matrix, 2> Sketcher::take_piece() {
  if (free_pieces_.empty()) {
    const Matrix more = job_.matrix(plan_.type, leading_, 2 * width * plan_.most_at_once).view;
    for (int64_t left = 0; left < more.columns; left += 2 * width) {
      free_pieces_.push_back(more.column_range(left, left + 2 * width));
    }
  }
  const Matrix both = free_pieces_.back();
  free_pieces_.pop_back();
  return {both.column_range(0, width), both.column_range(width, 2 * width)};
}

void Sketcher::run(List& list, Type arithmetic) {
  if (!list.empty()) job_.queue().multiply_list(list, arithmetic);
  list.clear();
}

void Sketcher::on_host(int64_t count, FunctionRef<void(Slot&, Matrix, Matrix)> body) {
  const int64_t columns = width * std::ssize(active_);
  const Matrix given = Matrix::column_major(host_room_.data(), wide_, width, columns);
  const Matrix made = Matrix::column_major(given.at(0, columns), wide_, width, count * columns);
  transfer(job_, {products_.column_range(0, columns), job_.gpu()}, {given});
  platform::parallel_for(std::min(job_.threads(), 8), std::ssize(active_), [&](int64_t index) {
    const Matrix own = made.column_range(index * width, made.columns);
    body(active_[index], given.column_range(index * width, (index + 1) * width), own);
  });
  transfer(job_, {made}, {mixtures_.column_range(0, made.columns), job_.gpu()});
}

void Sketcher::compress(const Sheets& sheets) {
  const int64_t depth = std::max(sheets.right[0].columns, sheets.right[1].columns);
  slot_bytes_ = leading_ * (sheets.width + depth) * size_of(plan_.type);
  capacity_ = std::clamp<int64_t>(bytes_ / slot_bytes_, 1, plan_.most_at_once);
  const int64_t count = std::ssize(sheets.shapes);
  for (int64_t next = 0; next < count || !active_.empty(); ++rounds_) {
    job_.progress().report(static_cast<double>(next - std::ssize(active_)) /
                           static_cast<double>(count));
    admit(sheets, next);
    sketch(sheets);
    project(sheets);
    split(sheets);
    retire(sheets);
    // The first tiles are near neighbours, so it takes many to tell.
    constexpr int64_t telling = 64;
    if (plan_.may_give_up && seen_ >= telling && 5 * dense_ > 4 * seen_) throw DoesNotCompress();
  }
  if (std::exchange(plan_.may_give_up, false) && seen_ >= 3) judge_first_column();
}

// The others will be much like it.
void Sketcher::judge_first_column() const {
  constexpr double worthless = 0.75;
  constexpr double worth_asking = 64 << 20;
  const double share = shares_ / static_cast<double>(seen_);
  const double bytes = share * plan_.dense_bytes;
  const auto room = [&] {
    return static_cast<double>(cpu_device().free_bytes()) +
           (job_.on_cpu() ? 0 : static_cast<double>(job_.room()));
  };
  if (share > worthless || (bytes > worth_asking && bytes > room())) throw DoesNotCompress();
}

void Sketcher::admit(const Sheets& sheets, int64_t& next) {
  std::byte* const room = slots_.reserve(capacity_ * slot_bytes_);
  std::vector<Sheet> fresh;
  for (int64_t place = 0; place < capacity_ && next < std::ssize(sheets.shapes); ++place) {
    if (std::ranges::count(active_, place, &Slot::place) > 0) continue;
    const auto [rows, side] = sheets.shapes[next];
    const Matrix both = Matrix::column_major(room + place * slot_bytes_, plan_.type, rows,
                                             sheets.width + sheets.right[side].columns, leading_);
    fresh.push_back({next++, both.column_range(0, sheets.width),
                     both.column_range(sheets.width, both.columns), side});
    active_.push_back({{fresh.back()}, place, sheets.cut});
  }
  if (!fresh.empty()) sheets.fill(fresh);
}

// An orthonormal basis of tile times noise, into each slot's second thin matrix.
void Sketcher::sketch(const Sheets& sheets) {
  const Matrix random = noise(sheets.width, width);
  const int64_t depth = std::max(sheets.right[0].columns, sheets.right[1].columns);
  const Matrix sums = sums_.matrix(plan_.type, depth, width * std::max<int64_t>(capacity_, 2));
  const auto right_times_noise = [&](size_t side) {
    return sums.block(0, static_cast<int64_t>(side) * width, sheets.right[side].columns, width);
  };
  List list;
  for (size_t side = 0; side < 2; ++side) {
    if (!sheets.right[side].empty())
      list.push_back({sheets.right[side].transposed(), random, right_times_noise(side)});
  }
  run(list, plan_.type);
  const auto image = [&](const Slot& slot) { return thin(slot, 0, slot.entries.rows, width); };
  for (const Slot& slot : active_) list.push_back({slot.entries, random, image(slot)});
  run(list, plan_.type);
  for (const Slot& slot : active_) {
    if (!slot.left.empty())
      list.push_back(ListedProduct::add(-1, slot.left, right_times_noise(slot.side), image(slot)));
  }
  run(list, plan_.type);
  for (const Slot& slot : active_) {
    list.push_back(
        {AnyMatrix(image(slot)).adjoint(), image(slot), small(products_, slot, width, width)});
  }
  run(list, wide_);
  on_host(1, [&](Slot& slot, Matrix products, Matrix mixture) {
    const Gram gram(products, slot.cut, is_double(plan_.type) ? 1e-6 : 1e-5);
    gram.write_basis(mixture, false);
    slot.squares = gram.squares / width;
    slot.spanned = gram.rank();
    slot.done = !gram.out_of_range;
  });
  for (const Slot& slot : active_) {
    if (!std::isfinite(slot.squares)) sheets.refuse_not_finite(slot);
    list.push_back({image(slot), small(mixtures_, slot, width, slot.spanned),
                    thin(slot, 1, slot.entries.rows, slot.spanned)});
  }
  run(list, wide_);
}

// With q for that basis, the tile is about q p^T. This puts p in the first thin matrix.
void Sketcher::project(const Sheets& sheets) {
  const int64_t depth = std::max(sheets.right[0].columns, sheets.right[1].columns);
  const Matrix sums = sums_.matrix(plan_.type, depth, width * capacity_);
  List list;
  List corrections;
  List squares;
  for (const Slot& slot : active_) {
    const AnyMatrix basis = AnyMatrix(thin(slot, 1, slot.entries.rows, slot.spanned)).conjugate();
    const Matrix p = thin(slot, 0, sheets.width, slot.spanned);
    list.push_back({slot.entries.transposed(), basis, p});
    squares.push_back(
        {AnyMatrix(p).adjoint(), p, small(products_, slot, slot.spanned, slot.spanned)});
    if (slot.left.empty()) continue;
    const Matrix own = sums.block(0, slot.place * width, slot.left.columns, slot.spanned);
    list.push_back({slot.left.transposed(), basis, own});
    corrections.push_back(ListedProduct::add(-1, sheets.right[slot.side], own, p));
  }
  run(list, plan_.type);
  run(corrections, plan_.type);
  run(squares, wide_);
}

void Sketcher::decide(Slot& slot, const Matrix& products, const Matrix& mixtures) const {
  Gram gram(products.block(0, 0, slot.spanned, slot.spanned), slot.cut / 4, 1e-7);
  const double strongest = gram.rank() > 0 ? gram.strength(0) : 0;
  slot.size = std::max(slot.size, strongest);
  slot.cut = std::max(slot.cut, 8 * epsilon_of(plan_.type) * slot.size);
  gram.drop_weak(slot.cut);
  gram.write_coefficients(mixtures);
  gram.write_basis(mixtures.column_range(width * std::ssize(active_), mixtures.columns), true);
  const int64_t order = std::min(slot.entries.rows, slot.entries.columns);
  const int64_t found = gram.rank();
  slot.done = found == 0 || (slot.done && (found <= width - oversampling || found == order));
  // No direction is much stronger than the first, so a flat spectrum shows at once.
  const double ahead = slot.squares - static_cast<double>(order) * slot.cut * slot.cut;
  const double least_rank = static_cast<double>(slot.rank) +
                            std::max(static_cast<double>(found), ahead / strongest / strongest);
  slot.dense = !slot.done && least_rank > most_rank * static_cast<double>(order);
  slot.found = slot.dense ? 0 : found;
  slot.done = slot.done || slot.dense;
}

// Cuts q p^T down to a new piece.
void Sketcher::split(const Sheets& sheets) {
  on_host(2,
          [&](Slot& slot, Matrix products, Matrix mixtures) { decide(slot, products, mixtures); });
  List list;
  List removals;
  for (Slot& slot : active_) {
    if (slot.found == 0) continue;
    auto& [x, y] = slot.pieces.emplace_back(take_piece());
    x = x.block(0, 0, slot.entries.rows, slot.found);
    y = y.block(0, 0, sheets.width, slot.found);
    slot.rank += slot.found;
    list.push_back(
        {thin(slot, 1, x.rows, slot.spanned), small(mixtures_, slot, slot.spanned, slot.found), x});
    list.push_back({thin(slot, 0, y.rows, slot.spanned),
                    small(mixtures_, slot, slot.spanned, slot.found, 1), y});
    if (!slot.done || plan_.bounds_errors)
      removals.push_back(ListedProduct::add(-1, x, y.transposed(), slot.entries));
  }
  run(list, wide_);
  run(removals, plan_.type);
}

void Sketcher::retire(const Sheets& sheets) {
  std::vector<Compressed> done;
  std::vector<Matrix> remainders;
  for (const Slot& slot : active_) {
    if (!slot.done) continue;
    Compressed& tile = done.emplace_back(static_cast<const Compressed&>(slot));
    for (const auto& [x, y] : tile.pieces) {
      free_pieces_.push_back({x.data, x.type, leading_, 2 * width, x.row_stride, x.column_stride});
      if (tile.dense)
        job_.queue().multiply(
            {alone(x), alone(y), alone(tile.entries), Transpose::none, Transpose::plain, 1, 1});
    }
    if (tile.dense && !tile.left.empty()) {
      job_.queue().multiply({alone(tile.left), alone(sheets.right[tile.side]), alone(tile.entries),
                             Transpose::none, Transpose::plain, -1, 1});
    }
    // Each piece has rounded what was left of the tile.
    tile.error = 4 * epsilon_of(plan_.type) * tile.size * std::sqrt(static_cast<double>(tile.rank));
    if (tile.dense) tile.rank = tile.entries.rows;
    if (!tile.dense && plan_.bounds_errors) remainders.push_back(tile.entries);
    if (std::min(tile.entries.rows, sheets.width) <= 2 * width) continue;
    ++seen_;
    shares_ +=
        std::min(2 * static_cast<double>(tile.rank) / static_cast<double>(sheets.width), 1.0);
    dense_ += tile.dense ? 1 : 0;
  }
  std::erase_if(active_, [](const Slot& slot) { return slot.done; });
  if (!remainders.empty()) {
    const std::vector<ColumnSize> sizes = sizes_.measure(remainders);
    auto size = sizes.begin();
    for (Compressed& tile : done) {
      double squares = 0;
      for (int64_t j = 0; !tile.dense && j < sheets.width; ++j) squares += square_bound(*size++);
      tile.error += std::sqrt(squares);
    }
  }
  if (!done.empty()) sheets.keep(done);
}

}  // namespace towline
