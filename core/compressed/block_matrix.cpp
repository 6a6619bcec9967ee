#include "core/compressed/block_matrix.hpp"

namespace towline {

BlockMatrix::Part BlockMatrix::Part::transposed() const {
  const Region turned{at.left, at.top, at.columns, at.rows};
  return dense ? Part{turned, x.transposed()} : Part{turned, y, x, false};
}

void BlockMatrix::add(const Part& part, std::optional<Symmetry> symmetry) {
  parts.push_back(part);
  if (!symmetry || part.at.top == part.at.left) return;
  Part& image = parts.emplace_back(part.transposed());
  for (AnyMatrix* const each : {&image.x, &image.y})
    *each = each->conjugate(symmetry == Symmetry::hermitian);
}

void BlockMatrix::sort() {
  std::ranges::sort(parts, {},
                    [](const Part& part) { return std::pair(part.at.top, part.at.left); });
}

void BlockMatrix::fill(Queue& queue, const Region& region, Matrix block) const {
  const bool upright = block.runs_down_columns();
  List list;
  const auto top_of = [](const Part& part) { return part.at.top; };
  for (auto next = std::ranges::lower_bound(parts, region.top, {}, top_of);
       next != parts.end() && next->at.top < region.bottom(); ++next) {
    const Region& at = next->at;
    if (at.left < region.left || at.left >= region.right()) continue;
    const Matrix place =
        block.block(at.top - region.top, at.left - region.left, at.rows, at.columns);
    const Part part = upright ? *next : next->transposed();
    const Matrix c = upright ? place : place.transposed();
    list.push_back(part.dense ? ListedProduct::copy(part.x, c)
                              : ListedProduct{part.x, part.y.transposed(), c});
  }
  queue.multiply_list(list, wider_of(type, block.type));
}

// In waves, within which no two parts add to the same rows.
void BlockMatrix::multiply(Job& job, Reused& room, Transpose op, Matrix x, Matrix y) const {
  std::vector<std::vector<Part>> waves;
  std::vector<int32_t> taken(y.rows);
  for (const Part& stored : parts) {
    Part part = op == Transpose::none ? stored : stored.transposed();
    if (part.x.view.empty()) continue;
    for (AnyMatrix* const each : {&part.x, &part.y})
      *each = each->conjugate(op == Transpose::conjugate);
    const auto rows = std::span(taken).subspan(part.at.top, part.at.rows);
    const int32_t wave = std::ranges::max(rows);
    std::ranges::fill(rows, wave + 1);
    waves.resize(std::max<size_t>(waves.size(), wave + 1));
    waves[wave].push_back(part);
  }
  Queue& queue = job.queue();
  queue.multiply_list(std::array{ListedProduct{{}, {}, y}}, type);
  for (const std::vector<Part>& wave : waves) {
    int64_t ranks = 0;
    for (const Part& part : wave) ranks += part.y.columns();
    const Matrix sums = room.matrix(type, ranks, x.columns);
    List inward;
    List outward;
    int64_t top = 0;
    for (const Part& part : wave) {
      Matrix given = x.row_range(part.at.left, part.at.right());
      if (!part.dense) {
        inward.push_back({part.y.transposed(), given, sums.row_range(top, top + part.y.columns())});
        given = inward.back().c.view;
        top += given.rows;
      }
      outward.push_back(
          ListedProduct::add(1, part.x, given, y.row_range(part.at.top, part.at.bottom())));
    }
    queue.multiply_list(inward, type);
    queue.multiply_list(outward, type);
  }
}

}  // namespace towline
