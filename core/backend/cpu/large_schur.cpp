// The QR algorithm with many shifts and early deflation, after Braman, Byers and Mathias. One
// thread works in a window on the diagonal, and all then apply its transformation to the rest.
#include "core/backend/cpu/large.hpp"
#include "core/backend/cpu/openblas.hpp"
#include "core/backend/cpu/wide.hpp"
#include "core/base/scalar.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

using blas::Routine;

struct Range {
  int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

// 1 - tau v v^H, on lines of three neighbouring entries, or of two.
template <class T>
struct Reflector {
  template <int Length>
  void on_lines(T* first, int64_t along, int64_t apart, int64_t count) const {
    const std::array weights{conjugate(v[1]), conjugate(v[2])};
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      T* const x = first + i * apart;
      T sum = x[0] + times(weights[0], x[along]);
      if constexpr (Length == 3) sum += times(weights[1], x[2 * along]);
      sum = times(sum, tau);
      x[0] -= sum;
      x[along] -= times(sum, v[1]);
      if constexpr (Length == 3) x[2 * along] -= times(sum, v[2]);
    }
  }
  // a becomes the adjoint times a.
  void from_left(Matrix a) const {
    const Reflector adjoint{v, conjugate(tau)};
    a.rows == 3 ? adjoint.on_lines<3>(a.as<T>(), 1, a.leading(), a.columns)
                : adjoint.on_lines<2>(a.as<T>(), 1, a.leading(), a.columns);
  }
  void from_right(Matrix a) const {
    const Reflector transpose{{v[0], conjugate(v[1]), conjugate(v[2])}, tau};
    a.columns == 3 ? transpose.on_lines<3>(a.as<T>(), a.leading(), 1, a.rows)
                   : transpose.on_lines<2>(a.as<T>(), a.leading(), 1, a.rows);
  }

  std::array<T, 3> v{};
  T tau{};
};

template <class T>
class Schur {
 public:
  Schur(const Large& large, Matrix h, Matrix values, Matrix z)
      : large_(large),
        h_(h),
        z_(z),
        n_(h.rows),
        bulges_(std::clamp<int64_t>(n_ / 64, 12, 64)),
        // As LAPACK has them: complex, or a column for each part.
        values_(is_complex_v<T> ? values : large.borrow(h.type, n_, 2)),
        room_(large.borrow(h.type, 6 * bulges_, 6 * bulges_)),
        work_(large.borrow(h.type, 3 * bulges_ + 1, 12 * bulges_)) {}

  bool find() {
    constexpr int most_idle = 5;
    int idle = 0;
    for (int64_t end = n_; end > 0;) {
      large_.beat();
      block_ = {end - 1, end};
      while (block_.begin > 0 && !splits_at(block_.begin)) --block_.begin;
      if (idle == most_idle && !leave_to_lapack()) return false;
      const auto [found, shifts] = idle == most_idle ? std::pair(block_.size(), 0) : deflate();
      block_.end = end -= found;
      idle = found > 0 ? 0 : idle + 1;
      // Where many have come off, more will without a sweep.
      if (found < bulges_ / 2 && block_.size() > 2 * bulges_) sweep(pair_up(shifts));
    }
    return true;
  }

  std::complex<Real<T>> value(int64_t k) const {
    if constexpr (is_complex_v<T>) {
      return *values_.as<T>(k);
    } else {
      return {*values_.as<T>(k), *values_.as<T>(k, 1)};
    }
  }

 private:
  using R = Real<T>;
  using Shifts = std::array<std::complex<R>, 2>;

  T& h(int64_t i, int64_t j) const { return *h_.as<T>(i, j); }

  // Makes the entry left of the diagonal zero if it is negligible, by Ahues and Tisseur's test.
  bool splits_at(int64_t k) const {
    constexpr R epsilon = std::numeric_limits<R>::epsilon();
    constexpr R least = std::numeric_limits<R>::min() / epsilon;
    const R below = magnitude(h(k, k - 1));
    if (below > least) {
      if (below > epsilon * (magnitude(h(k - 1, k - 1)) + magnitude(h(k, k)))) return false;
      const auto [small, large] = std::minmax({below, magnitude(h(k - 1, k))});
      const auto [near, far] =
          std::minmax({magnitude(h(k, k)), magnitude(h(k - 1, k - 1) - h(k, k))});
      const R sum = large + far;
      if (small * (large / sum) > std::max(least, epsilon * (near * (far / sum)))) return false;
    }
    h(k, k - 1) = T{};
    return true;
  }

  // Calls body with where LAPACK is to put the values from this place on.
  template <class Body>
  void with_values(int64_t first, const Body& body) const {
    if constexpr (is_complex_v<T>) {
      body(values_.at(first, 0));
    } else {
      body(values_.at(first, 0), values_.at(first, 1));
    }
  }

  // It has remedies for the rare block on which these shifts make no headway.
  bool leave_to_lapack() const {
    static constinit Routine laqr0("laqr0");
    const int whole = z_.empty() ? 0 : 1;
    const Matrix work = large_.borrow(h_.type, n_, 11);
    int info = 0;
    with_values(0, [&](auto... values) {
      laqr0(h_.type, whole, whole, rows_of(h_), to_int(block_.begin + 1), to_int(block_.end),
            h_.data, leading_of(h_), values..., 1, rows_of(h_), z_.data, leading_of(z_), work.data,
            11 * rows_of(work), &info);
    });
    clear_below_hessenberg(large_, h_);  // which it has used as a workspace
    return info == 0;
  }

  Matrix start_window(Range window) {
    const Matrix u = Matrix::column_major(room_.data, h_.type, window.size(), window.size());
    large_.queue().set_identity(u);
    return u;
  }

  // Gives how many values have come off the block's end, and how many shifts precede them.
  std::pair<int64_t, int> deflate() {
    static constinit Routine laqr3("laqr3");
    const int width = to_int(std::min(block_.size(), 3 * bulges_));
    const Range window{std::max(block_.begin, block_.end - width - 1), block_.end};
    const Matrix u = start_window(window);
    const auto part = [&](int k) { return work_.at(0, 3 * bulges_ * k); };
    const int order = rows_of(u);
    const int leading = leading_of(work_);
    int shifts = 0;
    int found = 0;
    with_values(window.begin, [&](auto... values) {
      laqr3(h_.type, 1, 1, order, 1, order, width, &h(window.begin, window.begin), leading_of(h_),
            1, order, u.data, order, &shifts, &found, values..., part(0), leading, width, part(1),
            leading, width, part(2), leading, part(3), leading * width);
    });
    filled_.assign(order, {0, order});
    if (order > 1) spread(window, u);
    return {found, shifts};
  }

  // The last are the best. In a real matrix, each pair is real or conjugate.
  std::vector<Shifts> pair_up(int shifts) const {
    std::vector<Shifts> pairs;
    int64_t waiting = -1;
    for (int64_t k = block_.end - 1; k >= block_.end - shifts && std::ssize(pairs) < bulges_; --k) {
      if (!is_complex_v<T> && value(k).imag() != 0) {
        if (value(k).imag() < 0) pairs.push_back({value(k), std::conj(value(k))});
      } else if (waiting >= 0) {
        pairs.push_back({value(k), value(std::exchange(waiting, -1))});
      } else {
        waiting = k;
      }
    }
    return pairs;
  }

  // Each pair makes a bulge, and they go down the diagonal three columns apart.
  void sweep(const std::vector<Shifts>& pairs) {
    const int64_t chain = 3 * (std::ssize(pairs) - 1);
    const Range columns{block_.begin - 1, block_.end - 2};
    const int64_t advance = 3 * bulges_;
    for (int64_t lead = columns.begin; !pairs.empty() && lead - chain < columns.end;
         lead += advance) {
      large_.beat();
      const Range window{std::max(lead - chain + 1, block_.begin),
                         std::min(lead + advance + 3, block_.end)};
      const Matrix u = start_window(window);
      filled_.clear();
      for (int64_t j = 0; j < u.columns; ++j) filled_.push_back({j, j + 1});
      with_widest_vectors([&] {
        const blas::Visit visit;
        for (int64_t m = 0; m < std::ssize(pairs); ++m) {
          const int64_t end = std::min(lead - 3 * m + advance, columns.end);
          for (int64_t k = std::max(lead - 3 * m, columns.begin); k < end; ++k)
            chase(reflector_for(visit, k, pairs[m]), k + 1, window, u);
        }
      });
      spread(window, u);
    }
  }

  // The one that clears a bulge out of column k, or before the block, starts one.
  Reflector<T> reflector_for(const blas::Visit& visit, int64_t k, const Shifts& shifts) const {
    static constinit Routine laqr1("laqr1");
    static constinit Routine larfg("larfg");
    const int length = to_int(std::min<int64_t>(block_.end - k - 1, 3));
    Reflector<T> made;
    const auto start = [&](const auto*... parts) {
      laqr1(visit, h_.type, 3, &h(k + 1, k + 1), leading_of(h_), parts..., made.v.data());
    };
    if (k >= block_.begin) {
      for (int i = 0; i < length; ++i) made.v[i] = std::exchange(h(k + 1 + i, k), T{});
    } else if constexpr (is_complex_v<T>) {
      start(shifts.data(), &shifts[1]);
    } else {
      const auto* const parts = reinterpret_cast<const R*>(shifts.data());
      start(parts, parts + 1, parts + 2, parts + 3);
    }
    larfg(visit, h_.type, length, made.v.data(), &made.v[1], 1, &made.tau);
    if (k >= block_.begin) h(k + 1, k) = made.v[0];
    return made;
  }

  // The reflector is for the rows and columns from `first`.
  void chase(const Reflector<T>& reflector, int64_t first, Range window, Matrix u) {
    const int64_t length = std::min<int64_t>(block_.end - first, 3);
    reflector.from_left(h_.block(first, first, length, window.end - first));
    const int64_t bottom = std::min(first + 4, block_.end);
    reflector.from_right(h_.block(window.begin, first, bottom - window.begin, length));
    const int64_t left = first - window.begin;
    const Range rows = filled_in({left, left + length});
    std::fill_n(&filled_[left], length, rows);
    reflector.from_right(u.block(rows.begin, left, rows.size(), length));
  }

  Range filled_in(Range columns) const {
    Range rows = filled_[columns.begin];
    for (int64_t j = columns.begin + 1; j < columns.end; ++j)
      rows = {std::min(rows.begin, filled_[j].begin), std::max(rows.end, filled_[j].end)};
    return rows;
  }

  // a becomes a u, or u^H a. In strips, which leave out u's corners of zeros.
  void transform(Matrix a, Matrix u, Side side) const {
    constexpr int64_t strip = 48;
    std::vector<T> room(a.rows * a.columns);
    const Matrix old = Matrix::column_major(room.data(), a.type, a.rows, a.columns);
    copy_on_host(a, old);
    for (int64_t left = 0; left < u.columns; left += strip) {
      const int64_t right = std::min(left + strip, u.columns);
      const auto [top, bottom] = filled_in({left, right});
      const Stack part = alone(u.block(top, left, bottom - top, right - left));
      if (side == Side::left) {
        blas::multiply({part, alone(old.row_range(top, bottom)), alone(a.row_range(left, right)),
                        Transpose::conjugate});
      } else {
        blas::multiply(
            {alone(old.column_range(top, bottom)), part, alone(a.column_range(left, right))});
      }
    }
  }

  // Applies to the rest what has been done in the window. The values alone need only the block.
  void spread(Range window, Matrix u) const {
    const Range reach = z_.empty() ? block_ : Range{0, n_};
    const int64_t each = std::clamp<int64_t>(round_up(n_ / (2 * large_.threads()), 16), 48, 256);
    std::vector<std::pair<Matrix, Side>> parts;
    const auto add = [&](Matrix a, Range lines, Side side) {
      for (int64_t begin = lines.begin; begin < lines.end; begin += each) {
        const int64_t count = std::min(each, lines.end - begin);
        parts.emplace_back(side == Side::left ? a.block(window.begin, begin, u.rows, count)
                                              : a.block(begin, window.begin, count, u.rows),
                           side);
      }
    };
    add(h_, {window.end, reach.end}, Side::left);
    add(h_, {reach.begin, window.begin}, Side::right);
    add(z_, {0, z_.empty() ? 0 : n_}, Side::right);
    platform::parallel_for(large_.threads(), std::ssize(parts),
                           [&](int64_t k) { transform(parts[k].first, u, parts[k].second); });
  }

  const Large& large_;
  Matrix h_;
  Matrix z_;
  int64_t n_;
  int64_t bulges_;  // in a sweep
  Matrix values_;
  Matrix room_;  // for a window's transformation
  Matrix work_;
  Range block_{};              // the last that has not split
  std::vector<Range> filled_;  // the rows of each column of the transformation that are not zero
};

}  // namespace

void clear_below_hessenberg(const Large& large, Matrix h) {
  for (int64_t j = 0; j + 2 < h.rows; ++j)
    large.queue().fill(h.at(j + 2, j), (h.rows - j - 2) * size_of(h.type), 0);
}

bool make_schur(const Large& large, Matrix h, Matrix values, Matrix z) {
  return dispatch(h.type, [&]<class T>(T) {
    Schur<T> schur(large, h, values, z);
    if (!schur.find()) return false;
    for (int64_t k = 0; k < h.rows; ++k) *values.as<std::complex<Real<T>>>(k) = schur.value(k);
    return true;
  });
}

}  // namespace towline::cpu
