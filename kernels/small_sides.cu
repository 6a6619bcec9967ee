// Many columns of x in registers. The lanes that share a column are dealt its rows in turn.
#include "kernels/small_sides.cuh"

namespace towline::kernels {
namespace {

constexpr int columns_ahead = 8;  // that are on their way to the cache
constexpr int rows_each = widest_for_many_sides / 32;
template <class T>
constexpr int columns_each = sizeof(T) == 16 ? 4 : 8;

template <class T>
class Sides {
 public:
  static constexpr int width = columns_each<T>;
  static constexpr int blocks_at_once = 1;

  __device__ Sides(const SmallTask& task, int lanes, int left)
      : task_(task),
        n_(task.rows()),
        lanes_(lanes),
        lane_(threadIdx.x % lanes),
        rows_((n_ - lane_ + lanes - 1) / lanes),
        left_(left) {}

  // Row i is b's row order[i].
  __device__ void load(const int* order) {
    each_entry(task_.in[1], order,
               [](T& own, const T* entry) { own = entry != nullptr ? *entry : T{}; });
  }
  __device__ void store(const int* order) {
    each_entry(task_.out[0], order, [](const T& own, T* entry) {
      if (entry != nullptr) *entry = own;
    });
  }

  __device__ int zero_columns() const {
    int zeros = 0;
#pragma unroll
    for (int c = 0; c < width; ++c) {
      Real<T> size = 0;
#pragma unroll
      for (int r = 0; r < rows_each; ++r) size += magnitude(x_[r][c]);
      zeros |= zero_bit(size, lanes_, c);
    }
    return zeros;
  }

  // The rows turn by one place after each of their blocks. So the loop stays rolled, and in the
  // cache for instructions.
  template <bool Lower>
  __device__ void solve(const Entries<T>& t) {
    constexpr int way = Lower ? 1 : -1;
#pragma unroll 1
    for (int k = 0; k < columns_ahead; ++k) prefetch(t, Lower ? k : n_ - 1 - k);
    conjugate_if(t.conjugated);
#pragma unroll 1
    for (int step = 0; step < rows_each; ++step) {
      const int r = Lower ? step : rows_each - 1 - step;
      const int count = min(n_ - r * lanes_, lanes_);
      // Each column is read while the one before is used.
      T even[rows_each]{};
      T odd[rows_each]{};
      int owner = Lower ? 0 : count - 1;
      if (count > 0) read_column<Lower>(t, r, owner, even);
#pragma unroll 1
      for (int left = count; left > 0; left -= 2, owner += 2 * way) {
        if (left > 1) read_column<Lower>(t, r, owner + way, odd);
        eliminate<Lower>(t, r, owner, even);
        if (left == 1) break;
        if (left > 2) read_column<Lower>(t, r, owner + 2 * way, even);
        eliminate<Lower>(t, r, owner + way, odd);
      }
      turn_rows<Lower>();
    }
    conjugate_if(t.conjugated);
  }

 private:
  __device__ int row(int r) const { return r * lanes_ + lane_; }

  template <class Body>
  __device__ void each_entry(const Stack& operand, const int* order, const Body& body) {
#pragma unroll
    for (int r = 0; r < rows_each; ++r) {
      const int i = row(r) < n_ && order != nullptr ? order[row(r)] : row(r);
#pragma unroll
      for (int c = 0; c < width; ++c) body(x_[r][c], entry_of<T>(operand, i, left_ + c));
    }
  }

  __device__ void prefetch(const Entries<T>& t, int k) const {
    if (k < 0 || k >= n_ || static_cast<int>(threadIdx.x) >= n_) return;
    asm volatile("prefetch.global.L1 [%0];" ::"l"(t.data + k * t.across + threadIdx.x * t.down));
  }

  __device__ void conjugate_if(bool wanted) {
    if (!wanted) return;
#pragma unroll
    for (int e = 0; e < rows_each * width; ++e)
      x_[e / width][e % width] = kernels::conjugate_if(true, x_[e / width][e % width]);
  }

  // The row that is so many blocks beyond the one in hand.
  template <bool Lower>
  __device__ T (&beyond(int i)) [width] { return x_[Lower ? i : rows_each - 1 - i]; }

  template <bool Lower>
  __device__ void turn_rows() {
#pragma unroll
    for (int c = 0; c < width; ++c) {
      const T finished = beyond<Lower>(0)[c];
#pragma unroll
      for (int i = 1; i < rows_each; ++i) beyond<Lower>(i - 1)[c] = beyond<Lower>(i)[c];
      beyond<Lower>(rows_each - 1)[c] = finished;
    }
  }

  // The lane's part, beyond the diagonal, of the column whose unknown is `owner`'s row r. Places
  // past the triangle's end are left as they are.
  template <bool Lower>
  __device__ void read_column(const Entries<T>& t, int r, int owner, T (&column)[rows_each]) const {
    const int k = r * lanes_ + owner;
    prefetch(t, k + (Lower ? columns_ahead : -columns_ahead));
    const int present = Lower ? rows_ - r : r + 1;
    const std::byte* entry = t.data + k * t.across + row(r) * t.down;
    column[0] = T{};
#pragma unroll
    for (int i = 0; i < rows_each; ++i, entry += (Lower ? lanes_ : -lanes_) * t.down) {
      if (i < present && (i > 0 || (Lower ? lane_ > owner : lane_ < owner)))
        column[i] = *reinterpret_cast<const T*>(entry);
    }
  }

  template <bool Lower>
  __device__ void eliminate(const Entries<T>& t, int r, int owner, const T (&column)[rows_each]) {
    if (t.inverses != nullptr && lane_ == owner) {
      const T inverse = t.inverses[row(r)];
#pragma unroll
      for (T& own : beyond<Lower>(0)) own = own * inverse;
    }
    T unknowns[width];
#pragma unroll
    for (int c = 0; c < width; ++c)
      unknowns[c] = from_lane(beyond<Lower>(0)[c], threadIdx.x % 32 - lane_ + owner);
#pragma unroll
    for (int i = 0; i < rows_each; ++i) {
      if (i > 0 && (Lower ? (r + i) * lanes_ >= n_ : i > r)) break;
#pragma unroll
      for (int c = 0; c < width; ++c)
        beyond<Lower>(i)[c] = minus_product(beyond<Lower>(i)[c], column[i], unknowns[c]);
    }
  }

  const SmallTask& task_;
  int n_;
  int lanes_;
  int lane_;
  int rows_;  // that this lane has
  int left_;
  T x_[rows_each][width];
};

}  // namespace

void substitute_many_sides(const Stream& stream, const SmallTask& task) {
  const int64_t lanes = power_of_two_within(2 * divide_up(task.rows(), rows_each) - 1);
  dispatch<Complex>(task.in[0].first.type, [&]<class T>(T) {
    const int64_t wanted = lanes * divide_up(task.in[1].first.columns, columns_each<T>);
    launch(stream, many_sides<T, Sides<T>>,
           {blocks_for(task.in[0].count, 1),
            32 * blocks_for(std::min<int64_t>(wanted, most_for_sides), 32)},
           task, to_int(lanes));
  });
}

}  // namespace towline::kernels
