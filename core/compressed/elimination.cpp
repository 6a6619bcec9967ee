// Tile (i, c) of the Schur complement is a(i, c) less the sum over k < c of L(i, k) U(k, c). The
// right factors of those terms are the same for all i, so the sum is `left` times one `right`, and
// a sketch takes it as it is. Forming it would cost many times more.
#include "core/compressed/elimination.hpp"

#include "core/compressed/diagonal.hpp"
#include "core/compressed/sketch.hpp"
#include "core/linalg/scaling.hpp"

namespace towline {
namespace {

constexpr double half_rounding = 0x1p-11;
constexpr double least_cut_for_halves = 1e-6;

class TileElimination {
 public:
  TileElimination(Job& job, const Ordering& ordering, const EliminationPlan& plan, TileLu& lu,
                  Sketcher& sketcher)
      : job_(job),
        ordering_(ordering),
        plan_(plan),
        lu_(lu),
        sketcher_(sketcher),
        widest_(ordering.widest()),
        factorer_(job, plan.type, widest_),
        diagonal_room_(job.matrix(plan.type, widest_, widest_).view) {
    for (Waiting& each : waiting_)
      each.room = job.matrix(plan.type, widest_, widest_ + Sketcher::width).view;
  }

  void step(int64_t c) {
    c_ = c;
    for (size_t side = 0; side < sides(); ++side) gather_right(side);
    factor_diagonal();
    compress_others();
    for (size_t side = 0; side < 2; ++side) divide_waiting(side);
  }

 private:
  // Right factors that are still to be divided by the diagonal tile's U, or on side 1 by its L.
  struct Waiting {
    Matrix room;
    int64_t columns = 0;
    List stores;
  };
  struct Place {
    size_t side;
    int64_t tile;
  };

  size_t sides() const { return plan_.symmetry ? 1 : 2; }
  const Cluster& column() const { return ordering_.clusters[c_]; }
  Region region_of(const Place& place) const {
    const Cluster& other = ordering_.clusters[place.tile];
    return place.side == 0 ? other.with(column()) : column().with(other);
  }
  static Matrix upright(const Place& place, const Matrix& entries) {
    return place.side == 0 ? entries : entries.transposed();
  }

  void gather_right(size_t side) {
    int64_t ranks = 0;
    for (int64_t k = 0; k < c_; ++k) ranks += lu_.tile(1 - side, c_, k).rank();
    right_[side] = right_rooms_[side].matrix(plan_.type, column().size(), ranks);
    List list;
    for (int64_t k = 0, left = 0; k < c_; ++k) {
      const AnyMatrix& x = lu_.tile(1 - side, c_, k).x;
      list.push_back(ListedProduct::copy(x, right_[side].column_range(left, left + x.columns())));
      left += x.columns();
    }
    job_.queue().multiply_list(list, plan_.type);
  }

  void form_left(std::span<const std::pair<Place, Matrix>> wanted) {
    int64_t numbers = 0;
    for (const auto& [place, left] : wanted) {
      for (int64_t k = 0; k < c_; ++k) {
        numbers +=
            lu_.tile(place.side, place.tile, k).rank() * lu_.tile(1 - place.side, c_, k).rank();
      }
    }
    std::byte* room = cores_.reserve(numbers * size_of(plan_.type));
    List cores;
    List lefts;
    for (const auto& [place, left] : wanted) {
      for (int64_t k = 0, first = 0; k < c_; ++k) {
        const LowRank& own = lu_.tile(place.side, place.tile, k);
        const LowRank& other = lu_.tile(1 - place.side, c_, k);
        const Matrix core = Matrix::column_major(room, plan_.type, own.rank(), other.rank());
        cores.push_back({own.y.transposed(), other.y, core});
        lefts.push_back({own.x, core, left.column_range(first, first + other.rank())});
        room += core.bytes();
        first += other.rank();
      }
    }
    job_.queue().multiply_list(cores, plan_.type);
    job_.queue().multiply_list(lefts, plan_.type);
  }

  void form_diagonal() {
    diagonal_ = diagonal_room_.block(0, 0, column().size(), column().size());
    plan_.fill(column().with(column()), diagonal_);
    if (right_[0].empty()) return;
    const Matrix left = sketcher_.spare(diagonal_.rows, right_[0].columns);
    form_left(std::array{std::pair(Place{0, c_}, left)});
    job_.queue().multiply({alone(left), alone(right_[0]), alone(diagonal_), Transpose::none,
                           Transpose::plain, -1, 1});
  }

  [[noreturn]] void break_down() const {
    if (!is_double(plan_.type)) throw NeedsDouble();
    throw DoesNotCompress();
  }

  void factor_diagonal() {
    constexpr double singular = 1e-14;
    form_diagonal();
    DiagonalLu found = factorer_.factor(diagonal_);
    const auto is_within = [&](double rounding) { return found.least * rounding > found.size; };
    if (!is_double(plan_.type) && !is_within(plan_.most_rounding / epsilon_of(plan_.type)))
      break_down();
    if (!is_within(1 / singular)) {
      // The factors are then those of a matrix nearby, and refinement makes up for it.
      form_diagonal();
      const ListedProduct moved =
          ListedProduct::add(plan_.shift, sketcher_.noise(diagonal_.rows, 1), sketcher_.noise(1, 1),
                             alone(diagonal_).diagonals());
      job_.queue().multiply_list({&moved, 1}, plan_.type);
      found = factorer_.factor(diagonal_);
      lu_.shifted = true;
      if (found.least == 0) break_down();
    }
    cut_ = plan_.tightness * std::min(found.least, 1.0);
    lu_.error += 2 * cut_ + 4 * epsilon_of(plan_.type) * found.size;
    send(job_, found.orders, lu_.orders_at(column().begin));
    const bool halved =
        found.largest < AnyMatrix::largest_half && half_rounding / 2 * found.size <= cut_;
    lu_.diagonal[c_] =
        lu_.store.take(job_, plan_.type, diagonal_.rows, diagonal_.rows, halved, Read::seldom);
    convert(job_.queue(), diagonal_, lu_.diagonal[c_]);
  }

  void compress_others() {
    // The nearest take the most rounds, so they go first.
    std::vector<Place> places;
    for (int64_t i = c_ + 1; i < ordering_.tiles; ++i) {
      for (size_t side = 0; side < sides(); ++side) places.push_back({side, i});
    }
    std::ranges::sort(places, {}, [&](const Place& place) {
      return std::tuple(ordering_.clusters[place.tile].gap_to(column()), place.tile, place.side);
    });
    const auto fill = [&](std::span<const Sheet> sheets) {
      std::vector<std::pair<Place, Matrix>> wanted;
      for (const Sheet& sheet : sheets) {
        const Place& place = wanted.emplace_back(places[sheet.number], sheet.left).first;
        plan_.fill(region_of(place), upright(place, sheet.entries));
      }
      form_left(wanted);
    };
    const auto keep_all = [&](std::span<const Compressed> tiles) {
      for (const Compressed& tile : tiles) keep(places[tile.number], tile);
      run_copies();
    };
    const auto refuse = [&](const Sheet& sheet) {
      const Place& place = places[sheet.number];
      plan_.blame(region_of(place), cores_.measure(upright(place, sheet.entries)));
      break_down();
    };
    Sheets sheets{column().size(), {}, right_, cut_, fill, keep_all, refuse};
    for (const Place& place : places)
      sheets.shapes.push_back({ordering_.clusters[place.tile].size(), place.side});
    sketcher_.compress(sheets);
  }

  void run_copies() {
    job_.queue().multiply_list(copies_, plan_.type);
    copies_.clear();
  }

  // The x of every dense tile.
  AnyMatrix identity(int64_t order) {
    if (identity_.view.empty()) {
      identity_ = lu_.store.take(job_, plan_.type, widest_, widest_, false, Read::often);
      const Matrix ones = cores_.matrix(plan_.type, widest_, widest_);
      job_.queue().set_identity(ones);
      convert(job_.queue(), ones, identity_);
    }
    return identity_.with(identity_.view.block(0, 0, order, order));
  }

  void keep(const Place& place, const Compressed& tile) {
    const bool halved = cut_ >= least_cut_for_halves && tile.size <= 4 &&
                        half_rounding * tile.size <= cut_ && !tile.dense;
    const auto take = [&](int64_t rows) {
      return lu_.store.take(job_, plan_.type, rows, tile.rank, halved, Read::often);
    };
    const AnyMatrix x = tile.dense ? identity(tile.rank) : take(tile.entries.rows);
    // A symmetric matrix's tile stands on both sides.
    for (size_t side = place.side; side < (plan_.symmetry ? 2 : place.side + 1); ++side) {
      Waiting& waiting = waiting_[side];
      if (waiting.columns + tile.rank > waiting.room.columns) divide_waiting(side);
      const Matrix y = waiting.room.block(0, waiting.columns, column().size(), tile.rank);
      const bool is_image = side != place.side;
      const bool conjugated = is_image && plan_.symmetry == Symmetry::hermitian;
      const size_t first = copies_.size();
      tile.gather(copies_, is_image ? x.row_range(0, 0) : x, y);
      for (size_t k = first; k < copies_.size(); ++k)
        copies_[k].addend = copies_[k].addend.conjugate(conjugated);
      const LowRank& kept =
          lu_.tile(side, place.tile, c_) = {x.conjugate(conjugated), take(y.rows)};
      waiting.stores.push_back(ListedProduct::copy(y, kept.y));
      waiting.columns += tile.rank;
    }
  }

  void divide_waiting(size_t side) {
    Waiting& waiting = waiting_[side];
    if (waiting.columns == 0) return;
    run_copies();
    Queue& queue = job_.queue();
    const Matrix y = waiting.room.block(0, 0, column().size(), waiting.columns);
    const Progress::Stage standstill(job_.progress(), 0, 0);
    if (side == 0) {
      queue.solve_triangular(Side::left, Triangular::of(diagonal_, Half::upper, Transpose::plain),
                             y);
    } else {
      const Matrix gathered = cores_.matrix(y.type, y.rows, y.columns);
      queue.gather_rows(y, lu_.orders_at(column().begin), gathered);
      queue.solve_triangular(Side::left, Triangular::of(diagonal_, Half::lower), gathered);
      queue.copy(gathered, y);
    }
    queue.multiply_list(waiting.stores, plan_.type);
    waiting.stores.clear();
    waiting.columns = 0;
  }

  Job& job_;
  const Ordering& ordering_;
  const EliminationPlan& plan_;
  TileLu& lu_;
  Sketcher& sketcher_;
  int64_t widest_;
  DiagonalFactorer factorer_;
  Matrix diagonal_room_;
  std::array<Waiting, 2> waiting_;
  std::array<Reused, 2> right_rooms_{Reused(job_), Reused(job_)};
  Reused cores_{job_};
  AnyMatrix identity_;
  List copies_;

  int64_t c_ = 0;
  Matrix diagonal_;
  double cut_ = 0;
  std::array<Matrix, 2> right_{};
};

}  // namespace

TileLu eliminate_in_tiles(Job& job, const Ordering& ordering, const EliminationPlan& plan) {
  const int64_t p = ordering.tiles;
  const double halves = std::pow(ordering.unknowns.size(), 2) *
                        static_cast<double>(size_of(single_of(plan.type))) / 2;
  Sketcher sketcher(job,
                    {plan.type, ordering.widest(), 2 * (p - 1), false, plan.may_give_up, halves});
  TileLu lu(job, plan.type, ordering);
  TileElimination elimination(job, ordering, plan, lu, sketcher);
  const auto before = [&](int64_t c) {
    return 1 - std::pow(static_cast<double>(p - c) / static_cast<double>(p), 2);
  };
  for (int64_t c = 0; c < p; ++c) {
    const Progress::Stage stage(job.progress(), before(c), before(c + 1));
    elimination.step(c);
  }
  return lu;
}

}  // namespace towline
