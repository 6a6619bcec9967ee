#include "core/compressed/copying.hpp"

#include "core/compressed/cross.hpp"
#include "core/compressed/diagonal.hpp"
#include "core/compressed/sketch.hpp"

namespace towline {
namespace {

class Copying {
 public:
  Copying(Job& job, const CopyPlan& plan, BlockMatrix& copy)
      : job_(job), plan_(plan), copy_(copy) {}

  // With the tiles that this sees.
  Layout lay_out(const Operator& a, const Ordering& ordering) {
    DiagonalFactorer factorer(job_, plan_.type, ordering.widest());
    const auto tiles = std::span(ordering.clusters).first(ordering.tiles);
    const auto is_in = [](const Cluster& tile, int64_t begin, int64_t end) {
      return tile.begin >= begin && tile.begin < end;
    };
    return Layout::of(
        job_, a, plan_.type, plan_.symmetry.has_value(), ordering,
        [&](const Region& region, Matrix block) {
          for (const Cluster& down : tiles) {
            for (size_t j = 0; is_in(down, region.top, region.bottom()) && j < tiles.size(); ++j) {
              if (!is_in(tiles[j], region.left, region.right())) continue;
              const Region at = down.with(tiles[j]);
              keep_dense(
                  at, block.block(at.top - region.top, at.left - region.left, at.rows, at.columns));
            }
          }
          const bool tells = region.top == 0 || region.top == tiles[(tiles.size() - 1) / 2].begin;
          if (tells && region.top == region.left)
            least_ = std::min(least_, factorer.factor(block).least);
        });
  }

  // Every tile passes through the device, which measures what is dropped of it.
  void sketch_others(Entries& entries, const Ordering& ordering) {
    const int64_t p = ordering.tiles - 1;
    if (p < 2) return;
    // What is left of a tile has a Frobenius norm of a few cuts.
    const double cut = allowed() / 8 / static_cast<double>(p);
    const double bytes = std::pow(ordering.unknowns.size(), 2) *
                         static_cast<double>(size_of(plan_.type)) / (plan_.symmetry ? 2 : 1);
    Sketcher sketcher(job_, {plan_.type, ordering.widest(), p - 1, true, plan_.may_give_up, bytes});
    for (int64_t j = 0; j < p; ++j) {
      const Progress::Stage stage(job_.progress(), share_before(j, p), share_before(j + 1, p));
      std::vector<Region> regions;
      for (int64_t i = plan_.symmetry ? j + 1 : 0; i < p; ++i) {
        if (i != j) regions.push_back(ordering.clusters[i].with(ordering.clusters[j]));
      }
      const auto fill = [&](std::span<const Sheet> sheets) {
        for (const Sheet& sheet : sheets) entries.fill(regions[sheet.number], sheet.entries);
      };
      const auto keep = [&](std::span<const Compressed> tiles) {
        for (const Compressed& tile : tiles) keep_sketched(regions[tile.number], tile);
      };
      const auto refuse = [&](const Sheet& sheet) {
        entries.blame(regions[sheet.number], Reused(job_).measure(sheet.entries), plan_.type);
        throw DoesNotCompress();
      };
      Sheets sheets{ordering.clusters[j].size(), {}, {}, cut, fill, keep, refuse};
      for (const Region& region : regions) sheets.shapes.push_back({region.rows, 0});
      sketcher.compress(sheets);
    }
  }

  // Clusters that are apart are sampled, and others are halved until they are, or are small.
  void sample_others(Entries& entries, const Ordering& ordering) {
    constexpr double apart = 0.03;  // diameters
    const int64_t p = ordering.tiles - 1;
    const auto n = static_cast<double>(ordering.unknowns.size());
    const double each = allowed() / std::sqrt(n);
    copy_.error = 2 * allowed();  // as for a random matrix of such entries
    Job host(job_.task(), on_host);
    CrossApproximation cross(host, entries, plan_.type,
                             std::max(each, epsilon_of(plan_.type) / std::sqrt(n)));
    Reused room(host);
    double dense = 0;
    double seen = 0;
    for (int64_t j = 0; j < p; ++j) {
      std::vector<std::pair<int64_t, int64_t>> pending;
      for (int64_t i = plan_.symmetry ? j + 1 : 0; i < p; ++i) {
        if (i != j) pending.emplace_back(i, j);
      }
      const Progress::Stage stage(job_.progress(), share_before(j, p), share_before(j, p));
      while (!pending.empty()) {
        job_.progress().report(0);
        const Cluster& down = ordering.clusters[pending.back().first];
        const Cluster& across = ordering.clusters[pending.back().second];
        pending.pop_back();
        const Region at = down.with(across);
        const bool is_far =
            down.gap_to(across) > apart * std::min(down.diameter(), across.diameter());
        if (const auto found = is_far ? cross.of(at) : std::nullopt) {
          copy_.add({at, put((*found)[0]), put((*found)[1]), false}, plan_.symmetry);
        } else if (!is_far && down.halves > 0 && across.halves > 0) {
          for (int k = 0; k < 4; ++k)
            pending.emplace_back(down.halves + k / 2, across.halves + k % 2);
          continue;
        } else {
          const Matrix block = room.matrix(plan_.type, at.rows, at.columns);
          entries.fill_on_host(positions_of(at.top, at.rows), positions_of(at.left, at.columns),
                               block);
          copy_.add({at, put(block)}, plan_.symmetry);
          dense += static_cast<double>(at.rows * at.columns);
        }
        seen += static_cast<double>(at.rows * at.columns);
        const double telling = 8 * std::pow(static_cast<double>(ordering.widest()), 2);
        if (plan_.may_give_up && seen > telling && dense > 0.8 * seen) throw DoesNotCompress();
      }
    }
  }

 private:
  // The error that a solution, which is at most about b over `least_`, can bear.
  double allowed() const { return std::min(plan_.tolerance, 1e-3) * least_; }

  double share_before(int64_t column, int64_t columns) const {
    const double left = 1 - static_cast<double>(column) / static_cast<double>(columns);
    return 1 - (plan_.symmetry ? left * left : left);
  }

  AnyMatrix put(const Matrix& a) { return copy_.store.put(job_, a, Read::seldom); }
  AnyMatrix take(int64_t rows, int64_t columns) {
    return copy_.store.take(job_, plan_.type, rows, columns, false, Read::seldom);
  }

  void keep_dense(const Region& at, const Matrix& block) {
    const AnyMatrix x = take(at.rows, at.columns);
    convert(job_.queue(), block, x);
    copy_.add({at, x}, plan_.symmetry);
  }

  void keep_sketched(const Region& at, const Compressed& tile) {
    copy_.error = std::hypot(copy_.error, tile.error, plan_.symmetry ? tile.error : 0);
    if (tile.dense) return keep_dense(at, tile.entries);
    const BlockMatrix::Part part{at, take(at.rows, tile.rank), take(at.columns, tile.rank), false};
    List copies;
    tile.gather(copies, part.x, part.y);
    job_.queue().multiply_list(copies, plan_.type);
    copy_.add(part, plan_.symmetry);
  }

  Job& job_;
  const CopyPlan& plan_;
  BlockMatrix& copy_;
  double least_ = 1;  // singular value of some tiles on the diagonal
};

}  // namespace

std::pair<Layout, BlockMatrix> copy_compressed(Job& job, const Operator& a,
                                               const Ordering& ordering, const CopyPlan& plan) {
  BlockMatrix copy(job, plan.type, a.rows * ordering.widest() * size_of(plan.type));
  copy.sampled = plan.sampled;
  Copying copying(job, plan, copy);
  const double first_share = 1 / static_cast<double>(ordering.tiles);
  std::optional<Progress::Stage> stage(std::in_place, job.progress(), 0, first_share);
  Layout layout = copying.lay_out(a, ordering);
  stage.emplace(job.progress(), first_share, 1);
  Entries entries(job, a, ordering, layout.scaling);
  plan.sampled ? copying.sample_others(entries, ordering)
               : copying.sketch_others(entries, ordering);
  entries.check();
  copy.sort();
  return {std::move(layout), std::move(copy)};
}

}  // namespace towline
