#include "core/compressed/entries.hpp"

#include <numeric>

#include "core/base/scalar.hpp"
#include "core/linalg/tiled_product.hpp"

namespace towline {

std::vector<int64_t> positions_of(int64_t begin, int64_t count) {
  std::vector<int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), begin);
  return positions;
}

Entries::Entries(Job& job, const Operator& a, const Ordering& ordering, const Scaling& scaling)
    : job_(job),
      host_(job.task(), on_host),
      a_(a),
      unknowns_(ordering.unknowns),
      scaling_(scaling) {
  if (scaling.empty()) scaling_ = {std::vector(a.rows, 1.0), std::vector(a.rows, 1.0)};
  rows_ = {copy_on_device(job, unknowns_), copy_on_device(job, scaling_.rows)};
  columns_ = {rows_.places, copy_on_device(job, scaling_.columns)};
}

void Entries::fill(const Region& region, Matrix block) {
  const Lines rows = rows_.from(region.top);
  const Lines columns = columns_.from(region.left);
  if (a_.formula) return a_.placed(job_).fill(job_.queue(), rows, columns, block);
  const auto at_rows = std::span(unknowns_).subspan(region.top, region.rows);
  const auto at_columns = std::span(unknowns_).subspan(region.left, region.columns);
  if (std::ranges::is_sorted(at_rows) && std::ranges::is_sorted(at_columns)) {
    a_.fill(job_, at_rows, at_columns, block);
    job_.queue().scale_rows(block, rows.scales);
    return job_.queue().scale_rows(block.transposed(), columns.scales);
  }
  const Matrix arranged = arranged_.matrix(block.type, block.rows, block.columns);
  fill_on_host(positions_of(region.top, region.rows), positions_of(region.left, region.columns),
               arranged);
  transfer(job_, {arranged}, {block, job_.gpu()});
}

Entries::Sorted Entries::sorted(Positions positions) const {
  Sorted result{{}, positions_of(0, std::ssize(positions))};
  const auto unknown_at = [&](int64_t place) { return unknowns_[positions[place]]; };
  std::ranges::sort(result.places, {}, unknown_at);
  result.unknowns.resize(positions.size());
  std::ranges::transform(result.places, result.unknowns.begin(), unknown_at);
  return result;
}

void Entries::fill_on_host(Positions rows, Positions columns, Matrix block) {
  if (block.empty()) return;
  const Sorted down = sorted(rows);
  const Sorted across = sorted(columns);
  const Matrix given = given_.matrix(block.type, block.rows, block.columns);
  if (a_.formula) {
    const std::vector ones(std::max(rows.size(), columns.size()), 1.0);
    a_.placed(host_).fill(host_.queue(), {down.unknowns.data(), ones.data()},
                          {across.unknowns.data(), ones.data()}, given);
    a_.placed(host_).check();
  } else {
    a_.fill(host_, down.unknowns, across.unknowns, given);
  }
  dispatch(block.type, [&]<class T>(T) {
    using Wide = std::conditional_t<is_complex_v<T>, std::complex<double>, double>;
    for (int64_t j = 0; j < block.columns; ++j) {
      const int64_t column = across.places[j];
      for (int64_t i = 0; i < block.rows; ++i) {
        const int64_t row = down.places[i];
        const Wide entry = *given.as<T>(i, j);
        if (!is_finite(entry)) fail_not_finite(down.unknowns[i], across.unknowns[j]);
        *block.as<T>(row, column) =
            static_cast<T>(entry * scaling_.rows[rows[row]] * scaling_.columns[columns[column]]);
      }
    }
  });
}

void Entries::fail_not_finite(int64_t row, int64_t column) const {
  const std::optional<Mirror>& mirror = a_.formula ? a_.formula->mirror : a_.function.mirror;
  if (mirror && (mirror->half == Half::upper) == (row > column)) std::swap(row, column);
  fail(TOW_ERROR_NOT_FINITE, "a holds a NaN or an infinity at row ", job_.place(row), ", column ",
       job_.place(column));
}

void Entries::blame(const Region& region, std::span<const ColumnSize> sizes, Type type) {
  const auto bad = std::ranges::find_if(
      sizes, [](const ColumnSize& size) { return size.first_not_finite >= 0; });
  if (bad == sizes.end()) return;
  check();
  const int64_t row = unknowns_[region.top + bad->first_not_finite];
  const int64_t column = unknowns_[region.left + (bad - sizes.begin())];
  // On the job's device, whose rounding may be the cause.
  const Matrix entry = job_.matrix(type, 1, 1).view;
  a_.fill(job_, {&row, 1}, {&column, 1}, entry);
  if (!is_finite(fetch_numbers(job_, entry)[0])) fail_not_finite(row, column);
}

void Entries::check() {
  if (a_.formula) a_.placed(job_).check();
}

void multiply_exactly(Job& job, const Operator& a, Transpose op, Matrix x, Matrix y) {
  if (a.formula) return a.placed(job).multiply(op, x, y);
  job.finish();
  Job own(job.task(), job.state());  // so that its tiles are given back
  const Source::Compute blocks = a.blocks();
  const Source whole(x.type, a.rows, a.columns, blocks);
  multiply_in_tiles(own, op == Transpose::none ? whole : whole.transposed(), Placed{x, job.gpu()},
                    {y, job.gpu()}, {op == Transpose::conjugate, false});
  own.finish();
}

}  // namespace towline
