#include "core/transfer/operator.hpp"

#include <cstring>
#include <numeric>

#include "core/base/scalar.hpp"
#include "core/transfer/copy.hpp"

namespace towline {
namespace {

using Indices = std::span<const int64_t>;

// Calls body(place, count) for each stretch of indices without gaps.
void each_run(Indices indices, FunctionRef<void(int64_t, int64_t)> body) {
  for (int64_t first = 0, end = 1; first < std::ssize(indices); ++end) {
    if (end < std::ssize(indices) && indices[end] == indices[end - 1] + 1) continue;
    body(first, end - first);
    first = end;
  }
}

void ask(Job& job, const Operator& a, Indices rows, Indices columns, Matrix block) {
  // Enough to keep a fill's own threads busy, and to repay a call into an interpreter.
  constexpr int64_t most_entries = 1 << 20;
  const int64_t height = std::min(block.rows, most_entries);
  const int64_t width = std::min(block.columns, most_entries / height);
  Job host(job.task(), on_host);
  std::byte* const room = host.allocate(height * width * size_of(a.type)).get();
  const auto counted = [&](Indices all, int64_t first, int64_t most) {
    const Indices some = all.subspan(first, std::min(most, std::ssize(all) - first));
    std::vector<int64_t> indices(some.begin(), some.end());
    for (int64_t& index : indices) index += a.function.index_base;
    return indices;
  };
  for (int64_t left = 0; left < block.columns; left += width) {
    for (int64_t top = 0; top < block.rows; top += height) {
      job.progress().report(0);
      const std::vector<int64_t> i = counted(rows, top, height);
      const std::vector<int64_t> j = counted(columns, left, width);
      const Matrix given = Matrix::column_major(room, a.type, std::ssize(i), std::ssize(j));
      // An entry that the function leaves unwritten is then a NaN.
      std::memset(room, 0xFF, given.bytes());
      const int32_t code =
          a.function.fill(given.rows, i.data(), given.columns, j.data(), room, a.function.data);
      if (code != 0) fail(TOW_ERROR_CANCELLED, "the operator's function failed with code ", code);
      const Placed place{block.block(top, left, given.rows, given.columns), job.gpu()};
      if (block.type != a.type) {
        convert(job, {given}, place);
      } else {
        transfer(job, {given}, place);
      }
    }
  }
}

// Writes the entries whose column is not before their row, of a matrix on the host. They come from
// strips that reach little beyond the triangle that is read.
void ask_above_diagonal(Job& host, const Operator& a, Mirror mirror, bool conjugated, Indices rows,
                        Indices columns, Matrix block) {
  const int64_t height = std::min<int64_t>(block.rows, 256);
  const bool upper = mirror.half == Half::upper;
  const Matrix room = upper ? host.matrix(block.type, height, block.columns).view
                            : host.matrix(block.type, block.columns, height).view.transposed();
  for (int64_t top = 0; top < block.rows; top += height) {
    const Indices some = rows.subspan(top, std::min(height, block.rows - top));
    const int64_t left = std::ranges::lower_bound(columns, some[0]) - columns.begin();
    const Matrix strip = room.block(0, 0, std::ssize(some), block.columns - left);
    if (strip.empty()) return;
    upper ? ask(host, a, some, columns.subspan(left), strip)
          : ask(host, a, columns.subspan(left), some, strip.transposed());
    dispatch(block.type, [&]<class T>(T) {
      for (int64_t j = left; j < block.columns; ++j) {
        for (int64_t i = 0; i < strip.rows && some[i] <= columns[j]; ++i) {
          T entry = *strip.as<T>(i, j - left);
          if (mirror.hermitian && some[i] == columns[j]) entry = std::real(entry);
          *block.as<T>(top + i, j) =
              mirror.hermitian && upper == conjugated ? conjugate(entry) : entry;
        }
      }
    });
  }
}

void ask_mirrored(Job& job, const Operator& a, Mirror mirror, Indices rows, Indices columns,
                  Matrix block) {
  Job host(job.task(), on_host);
  const Matrix whole = host.matrix(block.type, block.rows, block.columns).view;
  ask_above_diagonal(host, a, mirror, false, rows, columns, whole);
  if (std::ranges::equal(rows, columns)) {
    host.queue().complete(whole, Half::upper,
                          mirror.hermitian ? Symmetry::hermitian : Symmetry::symmetric);
  } else {
    ask_above_diagonal(host, a, mirror, true, columns, rows, whole.transposed());
  }
  transfer(job, {whole}, {block, job.gpu()});
}

}  // namespace

Operator Operator::mirrored(Mirror mirror) const {
  Operator whole = *this;
  (whole.formula ? whole.formula->mirror : whole.function.mirror) = mirror;
  return whole;
}

void Operator::fill(Job& job, Indices at_rows, Indices at_columns, Matrix block) const {
  if (block.empty()) return;
  if (function.mirror)
    return ask_mirrored(job, *this, *function.mirror, at_rows, at_columns, block);
  if (!formula) return ask(job, *this, at_rows, at_columns, block);
  PlacedMatrix& entries = placed(job);
  each_run(at_columns, [&](int64_t j, int64_t width) {
    job.progress().report(0);
    each_run(at_rows, [&](int64_t i, int64_t height) {
      entries.fill(job.queue(), at_rows[i], at_columns[j], block.block(i, j, height, width));
    });
  });
  entries.check();
}

Source::Compute Operator::blocks() const {
  return [this](Job& job, int64_t top, int64_t left, Matrix block) {
    std::vector<int64_t> at_rows(block.rows);
    std::vector<int64_t> at_columns(block.columns);
    std::iota(at_rows.begin(), at_rows.end(), top);
    std::iota(at_columns.begin(), at_columns.end(), left);
    fill(job, at_rows, at_columns, block);
  };
}

}  // namespace towline
