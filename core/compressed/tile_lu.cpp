#include "core/compressed/tile_lu.hpp"

namespace towline {

TileLu::TileLu(Job& job, Type element, const Ordering& ordering)
    : type(element),
      store(job, std::ssize(ordering.unknowns) * ordering.widest() * size_of(element)),
      diagonal(ordering.tiles),
      orders(job.allocate(2 * std::ssize(ordering.unknowns) * int64_t{sizeof(int32_t)})) {
  for (auto& side : sides) side.resize(ordering.tiles * (ordering.tiles - 1) / 2);
}

TileSolver::TileSolver(Job& job, const TileLu& lu, const Ordering& ordering, int64_t most_columns)
    : job_(job),
      lu_(lu),
      ordering_(ordering),
      work_(job.matrix(lu.type, std::ssize(ordering.unknowns), most_columns).view) {}

void TileSolver::solve_diagonal(int64_t k, Half half, Transpose op, Matrix x) {
  const AnyMatrix& stored = lu_.diagonal[k];
  Matrix factors = stored.view;
  if (stored.halved || lu_.store.segments()[lu_.store.segment_of(stored)].gpu != job_.gpu()) {
    factors = diagonal_.matrix(lu_.type, factors.rows, factors.rows);
    convert(job_.queue(), stored, factors);
  }
  Triangular triangle = Triangular::of(factors, half, op);
  triangle.rough = stored.halved;
  job_.queue().solve_triangular(Side::left, triangle, x);
}

void TileSolver::reorder(const Cluster& tile, bool undo, Matrix x) {
  const Matrix gathered = passing_.matrix(x.type, x.rows, x.columns);
  job_.queue().gather_rows(x, lu_.orders_at(tile.begin) + (undo ? tile.size() : 0), gathered);
  job_.queue().copy(gathered, x);
}

void TileSolver::eliminate(int64_t k, size_t side, bool after, Matrix x) {
  const int64_t first = after ? k + 1 : 0;
  const int64_t end = after ? ordering_.tiles : k;
  const auto tile_for = [&](int64_t i) {
    const LowRank& tile = after ? lu_.tile(side, i, k) : lu_.tile(side, k, i);
    return after ? tile : LowRank{tile.y, tile.x};
  };
  const auto rows_of_tile = [&](int64_t i) {
    return x.row_range(ordering_.clusters[i].begin, ordering_.clusters[i].end);
  };
  int64_t ranks = 0;
  for (int64_t i = first; i < end; ++i) ranks += tile_for(i).rank();
  if (ranks == 0) return;
  const Matrix sums = passing_.matrix(x.type, ranks, x.columns);
  List inward;
  List outward;
  for (int64_t i = first, top = 0; i < end; ++i) {
    const LowRank tile = tile_for(i);
    if (tile.rank() == 0) continue;
    const Matrix own = sums.row_range(top, top + tile.rank());
    inward.push_back({tile.y.transposed(), rows_of_tile(k), own});
    outward.push_back(ListedProduct::add(-1, tile.x, own, rows_of_tile(i)));
    top += tile.rank();
  }
  job_.queue().multiply_list(inward, x.type);
  job_.queue().multiply_list(outward, x.type);
}

void TileSolver::operator()(Transpose op, Matrix x) {
  const bool plain = op == Transpose::none;
  const bool conjugated = op == Transpose::conjugate;
  const Transpose each = plain ? Transpose::none : Transpose::plain;
  const Matrix work = work_.column_range(0, x.columns);
  const Progress::Stage standstill(job_.progress(), 0, 0);
  convert(job_.queue(), AnyMatrix(x).conjugate(conjugated), work);
  for (int64_t k = 0; k < ordering_.tiles; ++k) {
    const Cluster& tile = ordering_.clusters[k];
    const Matrix own = work.row_range(tile.begin, tile.end);
    if (plain) reorder(tile, false, own);
    solve_diagonal(k, plain ? Half::lower : Half::upper, each, own);
    eliminate(k, plain ? 0 : 1, true, work);
  }
  job_.keep_pace(job_.queue(), 0);
  for (int64_t k = ordering_.tiles; k-- > 0;) {
    const Cluster& tile = ordering_.clusters[k];
    const Matrix own = work.row_range(tile.begin, tile.end);
    solve_diagonal(k, plain ? Half::upper : Half::lower, each, own);
    if (!plain) reorder(tile, true, own);
    eliminate(k, plain ? 1 : 0, false, work);
  }
  convert(job_.queue(), AnyMatrix(work).conjugate(conjugated), x);
}

}  // namespace towline
