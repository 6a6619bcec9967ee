// Sizes are held as their logarithms to base 2. An unknown's row is scaled by 2^(size + tilt), and
// its column by 2^(size - tilt).
#include "core/compressed/layout.hpp"

#include <atomic>

#include "core/base/scalar.hpp"
#include "core/compressed/entries.hpp"
#include "core/linalg/faults.hpp"
#include "core/platform/workers.hpp"

namespace towline {
namespace {

constexpr float nothing = -HUGE_VALF;

// To within a tenth.
float rough_log2(double size) {
  if (size == 0) return nothing;
  return static_cast<float>(static_cast<double>(std::bit_cast<uint64_t>(size)) * 0x1p-52 - 1023);
}

float median_of(std::span<float> values) {
  if (values.empty()) return 0;
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

class Equilibration {
 public:
  Equilibration(Job& job, const Operator& a, Type type, bool symmetric, Layout& layout)
      : job_(job),
        type_(type),
        symmetric_(symmetric),
        layout_(layout),
        ordering_(layout.ordering),
        entries_(job, a, ordering_, {}),
        n_(a.rows),
        landmarks_(ordering_.tiles > 1 ? ordering_.clusters[ordering_.tiles - 1] : Cluster{n_, n_}),
        tilts_(n_),
        sizes_(n_),
        largest_sizes_(n_, HUGE_VALF) {}

  void run(FunctionRef<void(const Region&, Matrix)> seen) {
    const Cluster others{0, landmarks_.begin};
    const Matrix columns = job_.matrix(type_, n_, landmarks_.size()).view;
    const Matrix rows = job_.matrix(type_, others.size(), symmetric_ ? 0 : landmarks_.size()).view;
    const Matrix room = job_.matrix(type_, ordering_.widest(), ordering_.widest()).view;
    if (landmarks_.size() > 0) {
      read_landmarks(columns, rows);
      if (!symmetric_) find_tilts();
    }
    for (int64_t k = ordering_.tiles; k-- > 0;) {
      job_.progress().report(1 - static_cast<double>(k + 1) / static_cast<double>(ordering_.tiles));
      const Cluster& tile = ordering_.clusters[k];
      const Matrix block = room.block(0, 0, tile.size(), tile.size());
      const bool is_last = tile.begin == landmarks_.begin;
      is_last ? job_.queue().copy(columns.row_range(tile.begin, n_), block)
              : entries_.fill(tile.with(tile), block);
      find_sizes(tile, block);
      seen(tile.with(tile), block);
      if (is_last) limit_sizes();
    }
    entries_.check();
    layout_.scaling = {scales({0, n_}, 1), scales({0, n_}, -1)};
    if (landmarks_.size() == 0) return;
    const auto finish = [&](const Cluster& down, const Cluster& across, Matrix block) {
      room_.scale_rows(block, scales(down, 1));
      room_.scale_rows(block.transposed(), scales(across, -1));
      seen(down.with(across), block);
    };
    const Matrix above = columns.row_range(0, others.size());
    finish(others, landmarks_, above);
    layout_.scaled_norm = std::max(layout_.scaled_norm, one_norm(room_.measure(above)));
    if (!symmetric_) finish(landmarks_, others, rows.transposed());
  }

 private:
  void each_run_of_unknowns(FunctionRef<void(int64_t, int64_t)> body) const {
    constexpr int64_t length = 8192;
    platform::parallel_for(job_.threads(), divide_up(n_, length), [&](int64_t run) {
      body(run * length, std::min((run + 1) * length, n_));
    });
  }

  // Each unknown's entries in the landmarks' columns, and then in their rows.
  float& in_column(int64_t i, int64_t k) { return logs_[2 * (i * landmarks_.size() + k)]; }
  float& in_row(int64_t i, int64_t k) { return logs_[2 * (i * landmarks_.size() + k) + 1]; }

  void read_landmarks(Matrix columns, Matrix rows) {
    const auto read = [&](const Region& region, Matrix block) {
      entries_.fill(region, block);
      const std::vector<ColumnSize> sizes = room_.measure(block);
      entries_.blame(region, sizes, type_);
      layout_.norm = std::max(layout_.norm, one_norm(sizes));
    };
    read(Cluster{0, n_}.with(landmarks_), columns);
    if (!symmetric_) read(landmarks_.with({0, rows.rows}), rows.transposed());
    Job host(job_.task(), on_host);
    const Matrix both = host.matrix(type_, n_, columns.columns + rows.columns).view;
    transfer(job_, {columns, job_.gpu()}, {both.column_range(0, columns.columns)});
    transfer(job_, {rows, job_.gpu()}, {both.block(0, columns.columns, rows.rows, rows.columns)});
    logs_.resize(2 * n_ * columns.columns);
    dispatch(type_, [&]<class T>(T) {
      const auto log_at = [&](int64_t i, int64_t j) {
        return rough_log2(largest_part(*both.as<T>(i, j)));
      };
      each_run_of_unknowns([&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          for (int64_t k = 0; k < columns.columns; ++k) {
            in_column(i, k) = log_at(i, k);
            in_row(i, k) = symmetric_      ? in_column(i, k)
                           : i < rows.rows ? log_at(i, columns.columns + k)
                                           : log_at(rows.rows + k, i - rows.rows);
          }
        }
      });
    });
  }

  // Each landmark has a say in an unknown's tilt. Where they disagree, entries differ from their
  // mirror images by their nature, and nothing is tilted.
  void find_tilts() {
    constexpr float agreement = 2;
    constexpr float worth_tilting = 1.5;
    std::vector<float> known(landmarks_.size());
    std::atomic<int64_t> majority = 0;
    const auto decide = [&](int64_t begin, int64_t end) {
      std::vector<float> says;
      int64_t votes = 0;
      for (int64_t i = begin; i < end; ++i) {
        says.clear();
        for (int64_t k = 0; k < landmarks_.size(); ++k) {
          const float say = (in_row(i, k) - in_column(i, k)) / 2 + known[k];
          if (std::isfinite(say)) says.push_back(say);
        }
        tilts_[i] = says.empty() ? NAN : median_of(says);
        for (const float say : says) votes += std::abs(say - tilts_[i]) <= agreement ? 1 : -3;
      }
      majority += votes;
    };
    for (int turn = 0; turn < 2; ++turn) {
      decide(landmarks_.begin, n_);
      for (int64_t k = 0; k < landmarks_.size(); ++k) {
        known[k] = std::isnan(tilts_[landmarks_.begin + k]) ? 0 : tilts_[landmarks_.begin + k];
      }
    }
    each_run_of_unknowns(decide);
    const float usual = median_of(known);
    for (float& tilt : tilts_) {
      tilt = majority > 0 && std::abs(tilt - usual) > worth_tilting ? tilt - usual : 0;
    }
  }

  // A row may be small or zero on its diagonal tile, and large elsewhere.
  void limit_sizes() {
    each_run_of_unknowns([&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        float largest = nothing;
        for (int64_t k = 0; k < landmarks_.size(); ++k) {
          const float tilt = tilts_[i] - tilts_[landmarks_.begin + k];
          const float entry = std::max(in_column(i, k) + tilt, in_row(i, k) - tilt);
          largest = std::max(largest, entry + sizes_[landmarks_.begin + k]);
        }
        largest_sizes_[i] = 2 - largest;
      }
    });
  }

  std::vector<double> scales(const Cluster& some, float side) const {
    std::vector<double> result(some.size());
    for (int64_t i = some.begin; i < some.end; ++i) {
      result[i - some.begin] = std::exp2(static_cast<double>(sizes_[i] + side * tilts_[i]));
    }
    return result;
  }

  // Ruiz's iteration, with one scale for a row and its column.
  void find_sizes(const Cluster& tile, Matrix block) {
    constexpr int most_steps = 16;
    constexpr float near_enough = 0.4;
    const int64_t b = tile.size();
    const std::array views{block, block.transposed()};
    std::vector<ColumnSize> found = room_.measure(views);
    entries_.blame(tile.with(tile), std::span(found).first(b), type_);
    layout_.norm = std::max(layout_.norm, one_norm(std::span(found).first(b)));
    Scaling applied{std::vector(b, 1.0), std::vector(b, 1.0)};
    const auto apply = [&] {
      Scaling wanted{scales(tile, 1), scales(tile, -1)};
      if (wanted.rows == applied.rows && wanted.columns == applied.columns) return;
      for (int64_t i = 0; i < b; ++i) {
        applied.rows[i] = wanted.rows[i] / applied.rows[i];
        applied.columns[i] = wanted.columns[i] / applied.columns[i];
      }
      room_.scale_rows(views[0], applied.rows);
      room_.scale_rows(views[1], applied.columns);
      applied = std::move(wanted);
      found = room_.measure(views);
    };
    apply();
    for (int step = 0; step < most_steps; ++step) {
      std::vector<float> next(sizes_.begin() + tile.begin, sizes_.begin() + tile.end);
      bool settled = true;
      for (int64_t i = 0; i < b; ++i) {
        const auto largest =
            static_cast<float>(std::log2(std::max(found[i].largest, found[b + i].largest)));
        const float size = std::min(next[i] - largest / 2, largest_sizes_[tile.begin + i]);
        if (!std::isfinite(size)) continue;
        settled = settled && std::abs(size - next[i]) < near_enough;
        next[i] = size;
      }
      if (settled) break;
      std::ranges::copy(next, sizes_.begin() + tile.begin);
      apply();
    }
    layout_.scaled_norm = std::max(layout_.scaled_norm, one_norm(std::span(found).first(b)));
  }

  Job& job_;
  Type type_;
  bool symmetric_;
  Layout& layout_;
  const Ordering& ordering_;
  Entries entries_;
  int64_t n_;
  Cluster landmarks_;
  std::vector<float> logs_;
  std::vector<float> tilts_;
  std::vector<float> sizes_;
  std::vector<float> largest_sizes_;
  Reused room_{job_};
};

}  // namespace

Layout Layout::of(Job& job, const Operator& a, Type type, bool symmetric, Ordering ordering,
                  FunctionRef<void(const Region&, Matrix)> seen) {
  Layout layout{std::move(ordering)};
  Equilibration(job, a, type, symmetric, layout).run(seen);
  return layout;
}

}  // namespace towline
