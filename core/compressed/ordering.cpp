// A k-d tree: each run of points is cut across the longest side of its box.
#include "core/compressed/ordering.hpp"

#include <cmath>

namespace towline {
namespace {

constexpr int64_t most_kept_together = 32;

struct Unknown {
  std::array<double, 3> point;
  int64_t number;
};

class Tree {
 public:
  explicit Tree(const Operator& a) : unknowns_(a.rows) {
    for (int64_t i = 0; i < a.rows; ++i) {
      unknowns_[i] = {a.points.empty() ? std::array{static_cast<double>(i), 0.0, 0.0} : a.points[i],
                      i};
    }
  }

  // Moves them to the end, and says where they begin.
  int64_t set_landmarks_apart() {
    constexpr int64_t count = 8;
    constexpr double golden = 0.6180339887498949;
    const int64_t n = std::ssize(unknowns_);
    int64_t begin = n;
    for (int64_t k = 1; k <= count && n - begin < count; ++k) {
      const double share = std::fmod(static_cast<double>(k) * golden, 1.0);
      const auto point = unknowns_[static_cast<int64_t>(share * static_cast<double>(begin))].point;
      const int64_t least = begin - most_kept_together;
      for (int64_t i = begin; i-- > 0 && begin > least;) {
        if (unknowns_[i].point == point) std::swap(unknowns_[i], unknowns_[--begin]);
      }
    }
    return begin;
  }

  Cluster cluster(int64_t begin, int64_t end) const {
    Cluster result{begin, end, unknowns_[begin].point, unknowns_[begin].point};
    for (int64_t i = begin; i < end; ++i) {
      for (size_t axis = 0; axis < 3; ++axis) {
        result.low[axis] = std::min(result.low[axis], unknowns_[i].point[axis]);
        result.high[axis] = std::max(result.high[axis], unknowns_[i].point[axis]);
      }
    }
    return result;
  }

  void split(const Cluster& whole, int64_t parts, std::vector<Cluster>& clusters) {
    if (parts == 1) return clusters.push_back(whole);
    const int64_t border = cut(whole, whole.begin + whole.size() * (parts / 2) / parts);
    split(cluster(whole.begin, border), parts / 2, clusters);
    split(cluster(border, whole.end), parts - parts / 2, clusters);
  }

  void write_numbers(const Cluster& leaf, std::vector<int64_t>& numbers) const {
    for (int64_t i = leaf.begin; i < leaf.end; ++i) numbers[i] = unknowns_[i].number;
    std::sort(numbers.begin() + leaf.begin, numbers.begin() + leaf.end);
  }

 private:
  // Gives the border, which moves down a little if it would part equal points.
  int64_t cut(const Cluster& whole, int64_t border) {
    size_t axis = 0;
    for (size_t other = 1; other < 3; ++other) {
      if (whole.high[other] - whole.low[other] > whole.high[axis] - whole.low[axis]) axis = other;
    }
    const auto first = unknowns_.begin() + whole.begin;
    const auto middle = unknowns_.begin() + border;
    std::nth_element(first, middle, unknowns_.begin() + whole.end,
                     [&](const Unknown& a, const Unknown& b) {
                       if (a.point[axis] != b.point[axis]) return a.point[axis] < b.point[axis];
                       return std::tie(a.point, a.number) < std::tie(b.point, b.number);
                     });
    const auto differs = [&](const Unknown& each) { return each.point != middle->point; };
    const int64_t equal = std::count_if(first, middle, std::not_fn(differs));
    if (equal == 0 || equal > std::min(most_kept_together, (middle - first) / 4)) return border;
    std::partition(first, middle, differs);
    return border - equal;
  }

  std::vector<Unknown> unknowns_;
};

}  // namespace

double Cluster::diameter() const {
  return std::hypot(high[0] - low[0], high[1] - low[1], high[2] - low[2]);
}

double Cluster::gap_to(const Cluster& other) const {
  const auto along = [&](size_t axis) {
    return std::max({low[axis] - other.high[axis], other.low[axis] - high[axis], 0.0});
  };
  return std::hypot(along(0), along(1), along(2));
}

Ordering Ordering::of(const Operator& a, int64_t tile, int64_t leaf) {
  const int64_t n = a.rows;
  Tree tree(a);
  Ordering ordering{std::vector<int64_t>(n), {}};
  std::vector<Cluster>& clusters = ordering.clusters;
  const int64_t others =
      n > std::max(tile, 2 * most_kept_together) ? tree.set_landmarks_apart() : n;
  tree.split(tree.cluster(0, others), divide_up(others, tile), clusters);
  if (others < n) clusters.push_back(tree.cluster(others, n));
  ordering.tiles = std::ssize(clusters);
  for (size_t k = 0; k < clusters.size(); ++k) {
    const Cluster whole = clusters[k];
    if (whole.size() <= leaf) {
      tree.write_numbers(whole, ordering.unknowns);
    } else {
      clusters[k].halves = std::ssize(clusters);
      tree.split(whole, 2, clusters);
    }
  }
  return ordering;
}

int64_t Ordering::widest() const { return std::ranges::max(clusters, {}, &Cluster::size).size(); }

}  // namespace towline
