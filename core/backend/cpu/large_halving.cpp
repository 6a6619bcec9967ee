// Divide and conquer on two diagonals. LAPACK solves the leaves, deflates, and finds each root of a
// secular equation; the threads share the leaves, the roots and the products.
#include <numeric>

#include "core/backend/cpu/large.hpp"
#include "core/backend/cpu/openblas.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

using blas::Routine;

constexpr int widest_leaf = 200;

struct Part {
  int first;
  int size;
  bool is_last;  // of its block
};

// Each part that is halved comes after its halves. With a `gap`, a row between them is in neither.
struct Tree {
  // Blocks that nothing joins stay apart, since a join costs the smaller one its accuracy.
  Tree(int order, int gap, FunctionRef<bool(int)> ends_at) {
    for (int first = 0, last = 0; last < order; ++last) {
      if (last + 1 < order && !ends_at(last)) continue;
      add({first, last + 1 - first, true}, gap);
      first = last + 1;
    }
  }

  void add(Part part, int gap) {
    if (part.size <= widest_leaf) return leaves.push_back(part);
    add({part.first, part.size / 2, false}, gap);
    add({part.first + part.size / 2 + gap, part.size - part.size / 2 - gap, part.is_last}, gap);
    joins.push_back(part);
  }

  std::vector<Part> leaves;
  std::vector<Part> joins;
};

// Whether body(k, &info) leaves each info zero.
bool all_succeed(const Large& large, int64_t count, int64_t at_once,
                 FunctionRef<void(int, int*)> body) {
  std::atomic<bool> failed{false};
  const int64_t between_beats = 16 * at_once * large.threads();
  for (int64_t first = 0; first < count; first += between_beats) {
    large.beat();
    const int64_t end = std::min(first + between_beats, count);
    platform::parallel_for(large.threads(), divide_up(end - first, at_once), [&](int64_t range) {
      for (int64_t k = first + range * at_once; k < std::min(first + (range + 1) * at_once, end);
           ++k) {
        int info = 0;
        body(static_cast<int>(k), &info);
        if (info != 0) failed = true;
      }
    });
  }
  return !failed;
}

// Writes the places of the values in ascending order, counted from 1.
template <class R>
void list_ascending(const R* values, int count, int* places) {
  std::iota(places, places + count, 1);
  std::ranges::sort(places, places + count, {}, [&](int k) { return std::pair(values[k - 1], k); });
}

// What a join needs beside the matrices. Its lists are LAPACK's, and count from 1.
template <class R>
struct Join {
  explicit Join(int size)
      : poles(size),
        z(size + 1),
        fitted(size),
        ascending(size),
        grouped(size),
        kinds(size),
        unused(2 * size_t(size)) {}

  // Gu and Eisenstat's z, of which the roots that were found are the exact ones. That keeps the
  // vectors orthogonal. factor(i, j) is root j's share of the square of entry i.
  template <class Factor>
  void fit(const Large& large, const Factor& factor) {
    constexpr int rows = 64;
    platform::parallel_for(large.threads(), divide_up(roots, rows), [&](int64_t range) {
      const int begin = static_cast<int>(range) * rows;
      const int end = std::min(begin + rows, roots);
      std::fill(&fitted[begin], fitted.data() + end, R{1});
      for (int j = 0; j < roots; ++j) {
        for (int i = begin; i < end; ++i) fitted[i] *= factor(i, j);
      }
      for (int i = begin; i < end; ++i)
        fitted[i] = std::copysign(std::sqrt(std::abs(fitted[i])), z[i]);
    });
  }

  // Writes the vector with these entries at length 1, in the order of the deflated vectors.
  template <class Entry>
  void write(const Entry& entry, R* column) const {
    std::vector<R> entries(roots);
    for (int i = 0; i < roots; ++i) entries[i] = entry(i);
    const R scale =
        1 / std::abs(std::ranges::max(entries, {}, [](R each) { return std::abs(each); }));
    double square = 0;
    for (const R each : entries) square += static_cast<double>(each * scale) * (each * scale);
    const auto factor = static_cast<R>(scale / std::sqrt(square));
    for (int i = 0; i < roots; ++i) column[i] = entries[grouped[i] - 1] * factor;
  }

  int roots = 0;  // that are left after deflation
  std::vector<R> poles;
  std::vector<R> z;
  std::vector<R> fitted;
  std::vector<int> ascending;
  std::vector<int> grouped;
  std::vector<int> kinds;  // how many vectors lie in the upper half, in both, and so on
  std::vector<int> unused;
};

Matrix packed(Matrix room, int64_t rows, int64_t columns, int64_t offset = 0) {
  return Matrix::column_major(room.at(offset, 0), room.type, rows, columns);
}

void multiply(const Large& large, Matrix a, Matrix b, Matrix c, Transpose on_a = Transpose::none) {
  if (!b.empty()) return large.queue().multiply({alone(a), alone(b), alone(c), on_a});
  for (int64_t j = 0; j < c.columns; ++j)
    large.queue().fill(c.at(0, j), c.rows * size_of(c.type), 0);
}

template <class R>
bool join_symmetric(const Large& large, R* d, R coupling, Matrix q,
                    const std::array<Matrix, 2>& room) {
  static constinit Routine laed2("laed2");
  static constinit Routine laed4("laed4");
  const int n = rows_of(q);
  const int half = n / 2;
  Join<R> join(n);
  for (int j = 0; j < n; ++j) join.z[j] = *q.as<R>(j < half ? half - 1 : half, j);
  list_ascending(d, half, join.ascending.data());
  list_ascending(d + half, n - half, &join.ascending[half]);
  std::vector<R> whole_z = join.z;
  int unused = 0;
  laed2(q.type, &join.roots, n, half, d, q.data, leading_of(q), join.ascending.data(), &coupling,
        whole_z.data(), join.poles.data(), join.z.data(), room[0].data, join.unused.data(),
        join.grouped.data(), &join.unused[n], join.kinds.data(), &unused);
  const int k = join.roots;
  if (k == 0) return true;
  // Each column is the poles less one root. With one or two of them, it is already the vector.
  const Matrix gaps = packed(room[1], k, k);
  if (!all_succeed(large, k, 8, [&](int j, int* info) {
        laed4(q.type, k, j + 1, join.poles.data(), join.z.data(), gaps.at(0, j), &coupling, d + j,
              info);
      })) {
    return false;
  }
  join.fit(large, [&](int i, int j) {
    return *gaps.as<R>(i, j) / (i == j ? 1 : join.poles[i] - join.poles[j]);
  });
  all_succeed(large, k, 32, [&](int j, int* /*info*/) {
    R* const own = gaps.as<R>(0, j);
    join.write([&](int i) { return k > 2 ? join.fitted[i] / own[i] : own[i]; }, own);
  });
  const int upper = join.kinds[0] + join.kinds[1];
  multiply(large, packed(room[0], half, upper), gaps.row_range(0, upper), q.block(0, 0, half, k));
  multiply(large, packed(room[0], n - half, k - join.kinds[0], int64_t{half} * upper),
           gaps.row_range(join.kinds[0], k), q.block(half, 0, n - half, k));
  return true;
}

// vt may have a row and a column more than u.
template <class R>
bool join_upper(const Large& large, R* d, R beside, Matrix u, Matrix vt,
                const std::array<Matrix, 4>& room) {
  static constinit Routine lasd2("lasd2");
  static constinit Routine lasd4("lasd4");
  const int n = rows_of(u);
  const int half = n / 2;
  R unit = std::abs(beside);
  for (int i = 0; i < n; ++i) unit = std::max(unit, std::abs(d[i]));
  if (unit == 0) return true;
  for (int i = 0; i < n; ++i) d[i] /= unit;
  R middle = std::exchange(d[half], 0);
  beside /= unit;
  Join<R> join(n);
  list_ascending(d, half, join.ascending.data());
  list_ascending(d + half + 1, n - half - 1, &join.ascending[half + 1]);
  const Matrix old_u = packed(room[0], n, n);
  const Matrix old_vt = packed(room[1], vt.rows, vt.rows);
  int unused = 0;
  lasd2(u.type, half, n - half - 1, rows_of(vt) - n, &join.roots, d, join.z.data(), &middle,
        &beside, u.data, leading_of(u), vt.data, leading_of(vt), join.poles.data(), old_u.data, n,
        old_vt.data, rows_of(vt), join.unused.data(), &join.unused[n], join.grouped.data(),
        join.ascending.data(), join.kinds.data(), &unused);
  const int k = join.roots;
  join.grouped[0] = 1;
  const R square = std::inner_product(join.z.begin(), join.z.begin() + k, join.z.begin(), R{0});
  for (int i = 0; i < k; ++i) join.z[i] /= std::sqrt(square);
  // Each column is the poles less one root, and plus it. They become the two vectors.
  const Matrix left = packed(room[2], k, k);
  const Matrix right = packed(room[3], k, k);
  if (!all_succeed(large, k, 8, [&](int j, int* info) {
        lasd4(u.type, k, j + 1, join.poles.data(), join.z.data(), left.at(0, j), &square, d + j,
              right.at(0, j), info);
      })) {
    return false;
  }
  const std::vector<R>& poles = join.poles;
  join.fit(large, [&](int i, int j) {
    const R both = *left.as<R>(i, j) * *right.as<R>(i, j);
    const int other = j < i ? j : j + 1;
    return other == k ? both : both / (poles[i] - poles[other]) / (poles[i] + poles[other]);
  });
  all_succeed(large, k, 32, [&](int j, int* /*info*/) {
    R* const of_u = left.as<R>(0, j);
    R* const of_v = right.as<R>(0, j);
    // With one root, LAPACK gives ones for both.
    for (int i = 0; i < k; ++i) of_v[i] = (k > 1 ? 1 : -1) * join.fitted[i] / of_u[i] / of_v[i];
    join.write([&](int i) { return i == 0 ? -1 : poles[i] * of_v[i]; }, of_u);
    join.write([&](int i) { return of_v[i]; }, of_v);
  });
  multiply(large, old_u.column_range(0, k), left, u.column_range(0, k));
  multiply(large, right, old_vt.row_range(0, k), vt.row_range(0, k), Transpose::plain);
  for (int i = 0; i < n; ++i) d[i] *= unit;
  return true;
}

Matrix square_of(Matrix a, int first, int size) { return a.block(first, first, size, size); }

template <class R>
bool halve_symmetric(const Large& large, R* d, R* e, Matrix q) {
  static constinit Routine stedc("stedc");
  const Tree tree(rows_of(q), 0, [&](int k) {
    return std::abs(e[k]) <= std::numeric_limits<R>::epsilon() / 2 * std::sqrt(std::abs(d[k])) *
                                 std::sqrt(std::abs(d[k + 1]));
  });
  const auto middle = [](Part part) { return part.first + part.size / 2; };
  for (const Part part : tree.joins) {
    for (const int k : {middle(part) - 1, middle(part)}) d[k] -= std::abs(e[middle(part) - 1]);
  }
  const auto solve_leaf = [&](int k, int* info) {
    const auto [first, size, is_last] = tree.leaves[k];
    std::vector<R> work(1 + size * (4 + size));
    std::vector<int> integers(3 + 5 * size);
    stedc(q.type, "I", size, d + first, e + first, q.at(first, first), leading_of(q), work.data(),
          to_int(std::ssize(work)), integers.data(), to_int(std::ssize(integers)), info);
  };
  const std::array room{large.borrow(q.type, q.rows, q.rows), large.borrow(q.type, q.rows, q.rows)};
  return all_succeed(large, std::ssize(tree.leaves), 1, solve_leaf) &&
         std::ranges::all_of(tree.joins, [&](Part part) {
           return join_symmetric(large, d + part.first, e[middle(part) - 1],
                                 square_of(q, part.first, part.size), room);
         });
}

template <class R>
bool halve_upper(const Large& large, R* d, R* e, Matrix u, Matrix vt) {
  static constinit Routine lasd0("lasd0");
  constexpr int lapacks_leaf = 25;
  const R least = R{0.45F} * std::numeric_limits<R>::epsilon();
  const Tree tree(rows_of(u), 1, [&](int k) { return std::abs(e[k]) < least; });
  // As in LAPACK: a zero on the diagonal would leave a secular equation without a pole.
  for (int i = 0; i < u.rows; ++i) {
    const bool is_joined =
        (i > 0 && std::abs(e[i - 1]) >= least) || (i + 1 < u.rows && std::abs(e[i]) >= least);
    if (is_joined) d[i] = std::copysign(std::max(std::abs(d[i]), least), d[i]);
  }
  const auto solve_leaf = [&](int k, int* info) {
    const auto [first, size, is_last] = tree.leaves[k];
    std::vector<R> work((size + 1) * (3 * size + 5));
    std::vector<int> integers(8 * size_t(size));
    lasd0(u.type, size, is_last ? 0 : 1, d + first, e + first, u.at(first, first), leading_of(u),
          vt.at(first, first), leading_of(vt), lapacks_leaf, integers.data(), work.data(), info);
  };
  std::array<Matrix, 4> room;
  for (Matrix& each : room) each = large.borrow(u.type, u.rows, u.rows);
  return all_succeed(large, std::ssize(tree.leaves), 1, solve_leaf) &&
         std::ranges::all_of(tree.joins, [&](Part part) {
           return join_upper(large, d + part.first, e[part.first + part.size / 2],
                             square_of(u, part.first, part.size),
                             square_of(vt, part.first, part.size + (part.is_last ? 0 : 1)), room);
         });
}

}  // namespace

bool diagonalise_symmetric(const Large& large, const TwoDiagonals& t, Matrix vectors) {
  large.queue().set_identity(vectors);
  return is_double(vectors.type)
             ? halve_symmetric(large, t.d.as<double>(), t.e.as<double>(), vectors)
             : halve_symmetric(large, t.d.as<float>(), t.e.as<float>(), vectors);
}

bool diagonalise_upper(const Large& large, const TwoDiagonals& b, Matrix u, Matrix vt) {
  large.queue().set_identity(u);
  large.queue().set_identity(vt);
  return is_double(u.type) ? halve_upper(large, b.d.as<double>(), b.e.as<double>(), u, vt)
                           : halve_upper(large, b.d.as<float>(), b.e.as<float>(), u, vt);
}

}  // namespace towline::cpu
