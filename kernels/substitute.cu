// The solve with a large triangle and a few columns, in one pass over the triangle.
#include "kernels/square.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = band_threads;

// Forward substitution. A block owns a band of rows: it streams through the band while the unknowns
// arrive from the blocks before it, solves its own square, and posts its unknowns in turn.
//
// Sums are in double precision. In single, their rounding would exceed that of the factors, and
// unlike theirs it differs at each step of refinement, so that it cannot be deflated.
template <class T, bool Inverting>
class Band {
 public:
  using W = Wide<T>;
  static constexpr int height = band_rows;
  static constexpr int sides = substitution_columns;
  static constexpr int slices = threads / height;
  static constexpr int warps = threads / 32;
  static constexpr int run = Square<T>::run;

  struct Shared {
    Square<T> square;
    W known[2][sides][height];
    W sums[slices][sides][height];
    W parts[Inverting ? warps : 1][sides][height];
    int index;
  };

  __device__ Band(Shared& shared, const Strided<T>& t, TriangleShape shape, Mailbox mailbox)
      : shared_(shared), t_(t), shape_(shape), mailbox_(mailbox), top_(shared.index * height) {
    // Neighbouring lanes read neighbouring elements.
    down_ = t.runs_down_columns();
    row_ = down_ ? threadIdx.x % height : threadIdx.x / slices;
    slice_ = down_ ? threadIdx.x / height : threadIdx.x % slices;
  }

  __device__ void subtract_known(const Strided<T>& x) const {
    W sums[sides];
#pragma unroll
    for (int c = 0; c < sides; ++c) {
      sums[c] = slice_ == 0 && top_ + row_ < x.rows && c < x.columns
                    ? converted<W>(x(top_ + row_, c))
                    : W{};
    }
    for (int band = 0; band < shared_.index; ++band) {
      T tile[height / slices];
#pragma unroll
      for (int i = 0; i < height / slices; ++i)
        tile[i] = entry(band * height + slice_ + slices * i);
      prefetch(band + 2);
      auto& known = shared_.known[band % 2];
      receive(band, known);
      // A short sum of its own keeps the rounding error from growing with the order.
      W parts[sides]{};
#pragma unroll
      for (int i = 0; i < height / slices; ++i) {
        const W factor = converted<W>(tile[i]);
#pragma unroll
        for (int c = 0; c < sides; ++c) {
          parts[c] = minus_product(parts[c], factor, known[c][slice_ + slices * i]);
        }
      }
#pragma unroll
      for (int c = 0; c < sides; ++c) sums[c] = sums[c] + parts[c];
    }
#pragma unroll
    for (int c = 0; c < sides; ++c) shared_.sums[slice_][c][row_] = sums[c];
    __syncthreads();
  }

  // A warp for each side.
  __device__ void solve_square(const Strided<T>& x) const {
    const int lane = threadIdx.x % 32;
    const int side = threadIdx.x / 32;
    T values[1][2]{{remainder(side, lane), remainder(side, 32 + lane)}};
    shared_.square.solve(shape_.unit, values);
    publish(x, side, lane, values[0][0]);
    publish(x, side, 32 + lane, values[0][1]);
  }

  __device__ void apply(const T (&inverse)[run][2], const Strided<T>& x) const {
    const int lane = threadIdx.x % 32;
    const int warp = threadIdx.x / 32;
    const T ours = remainder(lane / run % sides, warp * run + lane % run);
#pragma unroll
    for (int side = 0; side < sides; ++side) {
      W sums[2]{};
#pragma unroll
      for (int c = 0; c < run; ++c) {
        const W value = converted<W>(from_lane(ours, side * run + c));
        for (int half = 0; half < 2; ++half) {
          sums[half] = minus_product(sums[half], converted<W>(inverse[c][half]), value);
        }
      }
      for (int half = 0; half < 2; ++half) shared_.parts[warp][side][32 * half + lane] = sums[half];
    }
    __syncthreads();
    if (threadIdx.x >= sides * height) return;
    const int side = threadIdx.x / height;
    const int row = threadIdx.x % height;
    W result{};
#pragma unroll
    for (int w = 0; w < warps; ++w) result = result - shared_.parts[w][side][row];
    publish(x, side, row, converted<T>(result));
  }

 private:
  static constexpr int band_words = sides * height * words_in<T>;

  // A thread waits for each real number.
  __device__ void receive(int band, W (&known)[sides][height]) const {
    constexpr int words = words_in<Real<T>>;
    static_assert(band_words <= threads * words);
    if (threadIdx.x * words < band_words) {
      uint32_t bits[words];
      collect(mailbox_.tag, bits, [&](int i) {
        return mailbox_.words + int64_t{band} * band_words + threadIdx.x * words + i;
      });
      Real<T> value;
      memcpy(&value, bits, sizeof value);
      reinterpret_cast<double*>(known)[threadIdx.x] = value;
    }
    __syncthreads();
  }

  __device__ T remainder(int side, int row) const {
    W sum = shared_.sums[0][side][row];
#pragma unroll
    for (int s = 1; s < slices; ++s) sum = sum + shared_.sums[s][side][row];
    return converted<T>(sum);
  }

  __device__ void publish(const Strided<T>& x, int side, int row, T result) const {
    uint32_t words[words_in<T>];
    memcpy(words, &result, sizeof result);
    uint64_t* const band = mailbox_.words + int64_t{shared_.index} * band_words;
#pragma unroll
    for (int w = 0; w < words_in<T>; ++w) {
      post(band + (side * height + row) * words_in<T> + w, mailbox_.tag, words[w]);
    }
    if (top_ + row < x.rows && side < x.columns) x(top_ + row, side) = result;
  }

  // Brings a later tile into the cache, with one request from each thread for every line.
  __device__ void prefetch(int band) const {
    constexpr int line = 128 / sizeof(T);
    constexpr int lines = height / line;
    if (band >= shared_.index) return;
#pragma unroll
    for (int start = 0; start < height * lines; start += threads) {
      const int along = (start + threadIdx.x) % lines * line;
      const int across = (start + threadIdx.x) / lines;
      const int row = top_ + (down_ ? along : across);
      if (across >= height || row >= t_.rows) continue;
      asm volatile(
          "prefetch.global.L2 [%0];" ::"l"(&t_(row, band * height + (down_ ? across : along))));
    }
  }

  __device__ T entry(int column) const {
    return top_ + row_ < t_.rows ? conjugate_if(shape_.conjugated, t_(top_ + row_, column)) : T{};
  }

  Shared& shared_;
  const Strided<T>& t_;
  TriangleShape shape_;
  Mailbox mailbox_;
  int top_;
  bool down_;
  int row_;
  int slice_;
};

template <class T, bool Inverting>
__global__ __launch_bounds__(threads, 2) void forward(const __grid_constant__ Strided<T> t,
                                                      TriangleShape shape,
                                                      const __grid_constant__ Strided<T> x,
                                                      Mailbox mailbox, uint32_t* ticket) {
  using Ours = Band<T, Inverting>;
  __shared__ typename Ours::Shared shared;
  await_earlier_kernels();
  // Bands go to blocks in the order in which they start, so none waits for one that has not.
  if (threadIdx.x == 0) shared.index = atomicInc(ticket, gridDim.x - 1);
  __syncthreads();
  const Ours band(shared, t, shape, mailbox);
  shared.square.load(t, shared.index * band_rows, shape);
  if constexpr (Inverting) {
    // All bands invert at once, which leaves each only a product to do in its turn.
    __syncthreads();
    T inverse[Ours::run][2];
    shared.square.invert(shape.unit, inverse);
    band.subtract_known(x);
    band.apply(inverse, x);
  } else {
    band.subtract_known(x);
    if (threadIdx.x >= 32 * Ours::sides) return;
    band.solve_square(x);
  }
}

}  // namespace

void substitute(const Stream& stream, Matrix t, TriangleShape shape, Matrix x, Mailbox mailbox,
                uint32_t* ticket) {
  dispatch<Complex>(t.type, [&]<class T>(T) {
    constexpr bool single = sizeof(Real<T>) == 4;
    launch(stream, shape.rough ? forward<T, single> : forward<T, false>,
           {blocks_for(t.rows, Band<T, false>::height), threads}, Strided<T>(t), shape,
           Strided<T>(x), mailbox, ticket);
  });
}

}  // namespace towline::kernels
