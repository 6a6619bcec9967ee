// Triangular solves: a small triangle with many columns, and a large one with a few.
#include "kernels/launch.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 256;

// A warp holds `Each` whole columns. The triangle passes through shared memory in strips, and the
// next strip is on its way while one is in use.
template <class T, int Each>
__global__ __launch_bounds__(threads) void unit_lower(Columns<T> l, Columns<T> b) {
  constexpr int order = widest_unit_lower;
  constexpr int parts = order / 32;
  constexpr int strip_width = 16;
  constexpr int fetched = order * strip_width / threads;
  __shared__ T strip[strip_width][order];
  await_earlier_kernels();
  const int lane = threadIdx.x % 32;
  const int left = (blockIdx.x * threads + threadIdx.x) / 32 * Each;
  const auto inside = [&](int p, int c) { return 32 * p + lane < b.rows && left + c < b.columns; };
  T next[fetched];
  const auto fetch = [&](int start) {
#pragma unroll
    for (int i = 0; i < fetched; ++i) {
      const int row = threadIdx.x % order;
      const int column = start + threadIdx.x / order * fetched + i;
      next[i] = column < row && row < l.rows ? l(row, column) : T{};
    }
  };
  fetch(0);
  T x[parts][Each];
#pragma unroll
  for (int p = 0; p < parts; ++p) {
#pragma unroll
    for (int c = 0; c < Each; ++c) x[p][c] = inside(p, c) ? b(32 * p + lane, left + c) : T{};
  }

#pragma unroll
  for (int part = 0; part < parts; ++part) {
#pragma unroll 1
    for (int start = 32 * part; start < min(32 * part + 32, l.rows); start += strip_width) {
      __syncthreads();
#pragma unroll
      for (int i = 0; i < fetched; ++i) {
        strip[threadIdx.x / order * fetched + i][threadIdx.x % order] = next[i];
      }
      __syncthreads();
      fetch(start + strip_width);
#pragma unroll 8
      for (int k = 0; k < strip_width; ++k) {
#pragma unroll
        for (int c = 0; c < Each; ++c) {
          const T solved = from_lane(x[part][c], start % 32 + k);
#pragma unroll
          for (int p = part; p < parts; ++p) {
            x[p][c] = minus_product(x[p][c], strip[k][32 * p + lane], solved);
          }
        }
      }
    }
  }
#pragma unroll
  for (int p = 0; p < parts; ++p) {
#pragma unroll
    for (int c = 0; c < Each; ++c) {
      if (inside(p, c)) b(32 * p + lane, left + c) = x[p][c];
    }
  }
}

// Forward substitution. A block owns a band of rows: it streams through the band while the unknowns
// arrive from the blocks before it, solves its own square, and posts its unknowns in turn.
template <class T>
class Band {
 public:
  static constexpr int height = 64;
  static constexpr int sides = substitution_columns;
  static constexpr int slices = threads / height;

  struct Shared {
    T square[height * (height - 1) / 2];  // below the diagonal, column after column
    Divisor<T> divisors[height];
    T known[2][sides][height];
    T sums[slices][sides][height];
    int index;
  };

  __device__ Band(Shared& shared, const Strided<T>& t, TriangleShape shape, Mailbox mailbox)
      : shared_(shared), t_(t), shape_(shape), mailbox_(mailbox), top_(shared.index * height) {
    // Neighbouring lanes read neighbouring elements.
    const bool down = llabs(t.row_stride) <= llabs(t.column_stride);
    row_ = down ? threadIdx.x % height : threadIdx.x / slices;
    slice_ = down ? threadIdx.x / height : threadIdx.x % slices;
  }

  __device__ void load_square() const {
#pragma unroll
    for (int i = 0; i < height / slices; ++i) {
      const int column = slice_ + slices * i;
      if (column < row_) shared_.square[place(row_, column)] = entry(top_ + column);
    }
    if (slice_ == 0 && !shape_.unit) {
      const T pivot = entry(top_ + row_);
      shared_.divisors[row_] = Divisor<T>::of(pivot, size_key(pivot));
    }
  }

  __device__ void subtract_known(const Strided<T>& x) const {
    T sums[sides];
#pragma unroll
    for (int c = 0; c < sides; ++c) {
      sums[c] = slice_ == 0 && top_ + row_ < x.rows && c < x.columns ? x(top_ + row_, c) : T{};
    }
    for (int band = 0; band < shared_.index; ++band) {
      T tile[height / slices];
#pragma unroll
      for (int i = 0; i < height / slices; ++i)
        tile[i] = entry(band * height + slice_ + slices * i);
      auto& known = shared_.known[band % 2];
      uint32_t words[divide_up(band_words, threads)];
      collect(mailbox_.tag, words, [&](int i) {
        const int word = threadIdx.x + i * threads;
        return word < band_words ? mailbox_.words + int64_t{band} * band_words + word : nullptr;
      });
#pragma unroll
      for (int i = 0; i * threads < band_words; ++i) {
        const int word = threadIdx.x + i * threads;
        if (word < band_words) reinterpret_cast<uint32_t*>(known)[word] = words[i];
      }
      __syncthreads();
#pragma unroll
      for (int c = 0; c < sides; ++c) {
        // A short sum of its own keeps the rounding error from growing with the order.
        T part{};
#pragma unroll
        for (int i = 0; i < height / slices; ++i) {
          part = minus_product(part, tile[i], known[c][slice_ + slices * i]);
        }
        sums[c] = sums[c] + part;
      }
    }
#pragma unroll
    for (int c = 0; c < sides; ++c) shared_.sums[slice_][c][row_] = sums[c];
    __syncthreads();
  }

  // A warp for each side.
  template <bool Unit>
  __device__ void solve_square(const Strided<T>& x) const {
    const int lane = threadIdx.x % 32;
    const int side = threadIdx.x / 32;
    const int rows = min(static_cast<int>(x.rows) - top_, height);
    T values[2]{};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int s = 0; s < slices; ++s) {
        values[half] = values[half] + shared_.sums[s][side][32 * half + lane];
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = 32 * half + lane;
      const Divisor<T> divisor = Unit ? Divisor<T>{} : shared_.divisors[row];
      const auto unknown = [&] { return Unit ? values[half] : divisor.divide(values[half]); };
#pragma unroll
      for (int k = 32 * half; k < 32 * half + 32; ++k) {
        const T solved = from_lane(unknown(), k % 32);
#pragma unroll
        for (int h = half; h < 2; ++h) {
          const bool below = 32 * h + lane > k;
          const T factor = shared_.square[below ? place(32 * h + lane, k) : 0];
          if (below) values[h] = minus_product(values[h], factor, solved);
        }
      }
      const T result = unknown();
      uint32_t words[words_in<T>];
      memcpy(words, &result, sizeof result);
#pragma unroll
      for (int w = 0; w < words_in<T>; ++w) {
        post(mailbox_.words + int64_t{shared_.index} * band_words +
                 (side * height + row) * words_in<T> + w,
             mailbox_.tag, words[w]);
      }
      if (row < rows && side < x.columns) x(top_ + row, side) = result;
    }
  }

 private:
  static constexpr int band_words = sides * height * words_in<T>;

  static __device__ int place(int row, int column) {
    return column * (2 * height - 3 - column) / 2 + row - 1;
  }
  __device__ T entry(int column) const {
    return top_ + row_ < t_.rows ? conjugate_if(shape_.conjugated, t_(top_ + row_, column)) : T{};
  }

  Shared& shared_;
  const Strided<T>& t_;
  TriangleShape shape_;
  Mailbox mailbox_;
  int top_;
  int row_;
  int slice_;
};

template <class T>
__global__ __launch_bounds__(threads, 2) void forward(const __grid_constant__ Strided<T> t,
                                                      TriangleShape shape,
                                                      const __grid_constant__ Strided<T> x,
                                                      Mailbox mailbox, uint32_t* ticket) {
  __shared__ typename Band<T>::Shared shared;
  await_earlier_kernels();
  // Bands go to blocks in the order in which they start, so none waits for one that has not.
  if (threadIdx.x == 0) shared.index = atomicInc(ticket, gridDim.x - 1);
  __syncthreads();
  const Band<T> band(shared, t, shape, mailbox);
  band.load_square();
  band.subtract_known(x);
  if (threadIdx.x >= 32 * Band<T>::sides) return;
  if (shape.unit) {
    band.template solve_square<true>(x);
  } else {
    band.template solve_square<false>(x);
  }
}

Matrix upside_down(Matrix a) {
  return {a.at(a.rows - 1, 0), a.type, a.rows, a.columns, -a.row_stride, a.column_stride};
}

}  // namespace

void solve_unit_lower(const Stream& stream, Matrix l, Matrix b) {
  dispatch<Complex>(l.type, [&]<class T>(T) {
    constexpr int several = words_in<T> == 4 ? 2 : 4;
    const bool few = b.columns <= 2048;
    launch(stream, few ? unit_lower<T, 1> : unit_lower<T, several>,
           {blocks_for(b.columns, threads / 32 * (few ? 1 : several)), threads}, Columns<T>(l),
           Columns<T>(b));
  });
}

void substitute(const Stream& stream, Matrix t, TriangleShape shape, Matrix x, Mailbox mailbox,
                uint32_t* ticket) {
  if (shape.upper) {
    t = upside_down(upside_down(t).transposed()).transposed();
    x = upside_down(x);
  }
  dispatch<Complex>(t.type, [&]<class T>(T) {
    launch(stream, forward<T>, {blocks_for(t.rows, Band<T>::height), threads}, Strided<T>(t), shape,
           Strided<T>(x), mailbox, ticket);
  });
}

}  // namespace towline::kernels
