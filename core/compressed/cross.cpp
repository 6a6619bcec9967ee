// A round asks for a few columns, eliminates in them, the longest first, and asks for the rows
// of the pivots. It ends when new columns have nothing left.
#include "core/compressed/cross.hpp"

#include <numeric>

#include "core/base/scalar.hpp"
#include "core/linalg/rcond_estimate.hpp"

namespace towline {
namespace {

template <class T>
double squares_of(std::span<const T> column) {
  const auto* const parts = reinterpret_cast<const Real<T>*>(column.data());
  const size_t count = column.size_bytes() / sizeof(Real<T>);
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < count; ++i) sum += static_cast<double>(parts[i]) * parts[i];
  return sum;
}

// If the squares of `columns` sum to over `enough`, takes pivots out of them until that sum is well
// below, so that the next columns may pass. Gives the pivots' rows, and writes their columns, over
// the pivots, into x.
template <class T>
std::vector<int64_t> eliminate(const Matrix& columns, double enough, const Matrix& x) {
  constexpr double well_below = 0.01;
  const auto column = [&](int64_t j) { return std::span(columns.as<T>(0, j), columns.rows); };
  std::vector<double> squares(columns.columns);
  for (int64_t j = 0; j < columns.columns; ++j) squares[j] = squares_of<T>(column(j));
  std::vector<int64_t> rows;
  while (std::reduce(squares.begin(), squares.end()) > (rows.empty() ? 1 : well_below) * enough) {
    const auto longest = std::ranges::max_element(squares);
    const std::span<T> chosen = column(longest - squares.begin());
    *longest = 0;
    T* const multipliers = x.as<T>(0, std::ssize(rows));
    const int64_t row =
        rows.emplace_back(std::ranges::max_element(chosen, {}, magnitude<T>) - chosen.begin());
    const T inverse = T{1} / chosen[row];
    for (int64_t i = 0; i < x.rows; ++i) multipliers[i] = times(chosen[i], inverse);
    multipliers[row] = 1;
    for (int64_t j = 0; j < columns.columns; ++j) {
      if (squares[j] == 0) continue;
      const std::span<T> other = column(j);
      const T factor = other[row];
      for (int64_t i = 0; i < x.rows; ++i) other[i] -= times(multipliers[i], factor);
      squares[j] = squares_of<T>(other);
    }
  }
  return rows;
}

}  // namespace

void CrossApproximation::remainder(const std::vector<int64_t>& places, bool turned, Matrix lines) {
  std::vector<int64_t> positions = places;
  for (int64_t& position : positions) position += turned ? region_.top : region_.left;
  if (turned) {
    entries_.fill_on_host(positions, positions_of(region_.left, region_.columns),
                          lines.transposed());
  } else {
    entries_.fill_on_host(positions_of(region_.top, region_.rows), positions, lines);
  }
  if (rank_ == 0) return;
  const Matrix weights = rooms_[3].matrix(type_, lines.columns, rank_);
  for (int64_t k = 0; k < lines.columns; ++k) {
    copy_on_host((turned ? x_ : y_).block(places[k], 0, 1, rank_), weights.row_range(k, k + 1));
  }
  host_.queue().multiply({alone((turned ? y_ : x_).column_range(0, rank_)), alone(weights),
                          alone(lines), Transpose::none, Transpose::plain, -1, 1});
}

// Half are where the latest rows were largest, which finds a part that stands out. The others are
// random, one from each stretch.
std::vector<int64_t> CrossApproximation::choose_columns(int64_t count, int64_t latest) {
  std::vector<int64_t> places;
  const auto choose = [&](int64_t place) {
    while (asked_[place]) place = (place + 1) % y_.rows;
    asked_[places.emplace_back(place)] = true;
  };
  for (int64_t k = rank_ - std::min(latest, count / 2); k < rank_; ++k) {
    choose(dispatch(type_, [&]<class T>(T) {
      const std::span<const T> row(y_.as<T>(0, k), y_.rows);
      const auto size = [&](const T& entry) {
        return asked_[&entry - row.data()] ? 0 : magnitude(entry);
      };
      return std::ranges::max_element(row, {}, size) - row.begin();
    }));
  }
  const int64_t stretches = count - std::ssize(places);
  for (int64_t k = 0; k < stretches; ++k) {
    const double share = std::abs(probe_entry(draws_++)) - 0.5;
    const auto offset = static_cast<int64_t>(share * static_cast<double>(y_.rows));
    choose(std::min((k * y_.rows + offset) / stretches, y_.rows - 1));
  }
  return places;
}

std::optional<std::array<Matrix, 2>> CrossApproximation::of(const Region& region) {
  const int64_t order = std::min(region.rows, region.columns);
  const int64_t count = order > 512 ? 12 : 8;
  const int64_t most = order / 2;
  region_ = region;
  x_ = rooms_[0].matrix(type_, region.rows, most);
  y_ = rooms_[1].matrix(type_, region.columns, most);
  rank_ = 0;
  asked_.assign(region.columns, false);
  for (int64_t latest = 0, asked = count; asked <= most; asked += count) {
    const Matrix columns = rooms_[2].matrix(type_, region.rows, count);
    remainder(choose_columns(count, latest), false, columns);
    const Matrix x = x_.column_range(rank_, rank_ + count);
    const double enough = error_ * error_ * static_cast<double>(region.rows * count);
    const std::vector<int64_t> rows =
        dispatch(type_, [&]<class T>(T) { return eliminate<T>(columns, enough, x); });
    latest = std::ssize(rows);
    if (latest == 0) return std::array{x_.column_range(0, rank_), y_.column_range(0, rank_)};
    const Matrix y = y_.column_range(rank_, rank_ + latest);
    remainder(rows, true, y);
    // Among the pivots' rows, x is a unit lower triangle.
    const Matrix triangle = rooms_[4].matrix(type_, latest, latest);
    for (int64_t k = 0; k < latest; ++k)
      copy_on_host(x.block(rows[k], 0, 1, latest), triangle.row_range(k, k + 1));
    host_.queue().solve_triangular(Side::right,
                                   Triangular::of(triangle, Half::lower, Transpose::plain), y);
    rank_ += latest;
  }
  return std::nullopt;
}

}  // namespace towline
