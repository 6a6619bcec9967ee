#include "copy.hpp"

#include <algorithm>
#include <cstring>

#include "towline_addon.h"

namespace towline::lapack {
namespace {

// Two huge pages, so that threads seldom fault on the same one.
constexpr int64_t piece_bytes = 4 << 20;

void copy_columns(const Matrix& from, const Matrix& to, int64_t begin, int64_t end) {
  for (int64_t j = begin; j < end; ++j) {
    const auto [top, bottom] = from.rows_in_column(j);
    std::memcpy(to.at(top, j), from.at(top, j), (bottom - top) * size_of(from.type));
  }
}

}  // namespace

bool host_has_room(int64_t bytes) {
  constexpr int64_t not_worth_asking = 256 << 20;
  if (bytes < not_worth_asking) return true;
  // Starting a GPU takes host memory too.
  constexpr int64_t margin = 1 << 30;
  return bytes + margin <= tow_addon_free_memory();
}

Copy::Copy(const Matrix& original, tow_buffer buffer, int threads) noexcept
    : original_(original), copy_(original), buffer_(buffer) {
  tow_array array{};
  tow_buffer_view(buffer, &array);
  copy_.data = array.data;
  copy_.leading = copy_.rows;
  constexpr int64_t enough_threads = 12;
  const int64_t pieces = copy_.rows * copy_.columns * size_of(copy_.type) / piece_bytes;
  try {
    for (int64_t i = 1; i < std::min<int64_t>({threads, enough_threads, pieces}); ++i) {
      helpers_.emplace_back([this] { fill(); });
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): finished() does their share
  }
}

Copy::~Copy() {
  next_column_ = copy_.columns;
  finished();
  tow_free(buffer_);
}

void Copy::fill() noexcept {
  const int64_t width = piece_bytes / (copy_.rows * size_of(copy_.type)) + 1;
  for (int64_t begin = 0; (begin = next_column_.fetch_add(width)) < copy_.columns;) {
    copy_columns(original_, copy_, begin, std::min(begin + width, copy_.columns));
  }
}

const Matrix& Copy::finished() noexcept {
  fill();
  for (std::thread& helper : helpers_) helper.join();
  helpers_.clear();
  return copy_;
}

void Copy::restore() noexcept { copy_columns(finished(), original_, 0, copy_.columns); }

}  // namespace towline::lapack
