// Forward substitution. A block owns a band of rows and a group of columns: it streams through the
// band while the unknowns arrive from the blocks before it, solves its own square, and posts its
// unknowns in turn. Sums are in double precision, for the reason that substitute.cu gives.
#include "kernels/hopper/band.cuh"

namespace towline::kernels {
namespace {

// One group's unknowns in the mailbox, band after band.
template <class T, int Eights>
class Unknowns {
 public:
  using Ours = Band<T, Eights>;
  static constexpr int words = words_in<Real<T>>;
  static constexpr int band_words = Ours::share * band_threads * words;

  __device__ Unknowns(Mailbox mailbox, int own_band, int columns)
      : mailbox_(mailbox), own_band_(own_band), reals_(columns * band_rows * Ours::parts) {}

  __device__ void request(int band) {
#pragma unroll
    for (int i = 0; i < Ours::share * words; ++i) {
      const int real = i / words * band_threads + threadIdx.x;
      seen_[i] = real < reals_ ? of(band)[real * words + i % words] : uint64_t{mailbox_.tag} << 32;
    }
  }

  __device__ void store(int band, typename Ours::Sheet& sheet) {
    // If all blocks watched every word, they would hold up the one whose turn is next.
    if (const int distance = own_band_ - band; distance > 2 && !__syncthreads_and(have_come())) {
      while (threadIdx.x == 0 && *of(band) >> 32 != mailbox_.tag)
        __nanosleep(min(distance, 16) * 64);
      __syncthreads();
    }
    while (!have_come()) request(band);
#pragma unroll
    for (int i = 0; i < Ours::share; ++i) {
      uint32_t bits[words];
      for (int w = 0; w < words; ++w) bits[w] = static_cast<uint32_t>(seen_[i * words + w]);
      Real<T> value;
      memcpy(&value, bits, sizeof value);
      sheet.in_order(i * band_threads + threadIdx.x) = value;
    }
  }

  __device__ void send(int row, int column, T value) const {
    uint32_t bits[words_in<T>];
    memcpy(bits, &value, sizeof value);
    uint64_t* const first =
        mailbox_.words + int64_t{own_band_} * band_words + (column * band_rows + row) * words_in<T>;
#pragma unroll
    for (int w = 0; w < words_in<T>; ++w) post(first + w, mailbox_.tag, bits[w]);
  }

 private:
  __device__ const volatile uint64_t* of(int band) const {
    return mailbox_.words + int64_t{band} * band_words;
  }
  __device__ bool have_come() const {
    bool all = true;
#pragma unroll
    for (const uint64_t word : seen_) all &= word >> 32 == mailbox_.tag;
    return all;
  }

  Mailbox mailbox_;
  int own_band_;
  int reals_;
  uint64_t seen_[Ours::share * words];
};

template <class T, int Eights>
struct Room {
  typename Band<T, Eights>::Shared band;
  Square<T> square;
  uint32_t ticket;
};

// Gives each thread its entries of the square's inverse, as Band::multiply wants them.
template <class T, int Eights>
__device__ void invert(Room<T, Eights>& room, bool unit, T (&entries)[8][2]) {
  using Ours = Band<T, Eights>;
  constexpr int run = Square<T>::run;
  T* const tile = room.band.tiles[0];
  T inverse[run][2];
  __syncthreads();
  room.square.invert(unit, inverse);
#pragma unroll
  for (int i = 0; i < 2 * run; ++i) {
    tile[(threadIdx.x / 32 * run + i / 2) * Ours::column_pitch + i % 2 * 32 + threadIdx.x % 32] =
        inverse[i / 2][i % 2];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    entries[i / 2][i % 2] =
        tile[Ours::depth_of(i / 2) * Ours::column_pitch + Ours::row_of(i % 2 * 2)];
  }
  __syncthreads();
}

template <class T, int Eights>
__global__ __launch_bounds__(band_threads, 1) void forward_block(
    const __grid_constant__ Strided<T> t, TriangleShape shape, const __grid_constant__ Strided<T> x,
    int groups, int group_columns, Mailbox mailbox, uint32_t* ticket) {
  using Ours = Band<T, Eights>;
  extern __shared__ __align__(16) std::byte memory[];
  auto& room = *reinterpret_cast<Room<T, Eights>*>(memory);
  await_earlier_kernels();
  // Bands go to blocks in the order in which they start, so none waits for one that has not.
  if (threadIdx.x == 0) room.ticket = atomicInc(ticket, gridDim.x - 1);
  __syncthreads();
  const int index = room.ticket / groups;
  const int group = room.ticket % groups;
  const int top = index * band_rows;
  const int left = group * group_columns;
  const int columns = min(group_columns, static_cast<int>(x.columns) - left);
  mailbox.words += int64_t{group} * (gridDim.x / groups) * Unknowns<T, Eights>::band_words;
  Unknowns<T, Eights> unknowns(mailbox, index, columns);
  const Ours band(room.band, t, top);

  typename Ours::Sums rest;
#pragma unroll
  for (int i = 0; i < 4 * Eights; ++i) {
    const int row = top + Ours::row_of(i % 4);
    const int real = Ours::real_column_of(i / 4, i % 4);
    const auto* const given = reinterpret_cast<const Real<T>*>(&x(row, left + real / Ours::parts));
    const bool present = Ours::half() == 0 && row < x.rows && real < columns * Ours::parts;
    rest[i / 4][i % 4] = present ? given[real % Ours::parts] : 0;
  }
  room.square.load(t, top, shape);
  // All bands invert at once, which leaves each only a product to do in its turn.
  const bool inverts = sizeof(Real<T>) == 4 && shape.rough;
  T inverse[8][2];
  if (inverts) invert(room, shape.unit, inverse);
  if (!inverts && !shape.unit) room.square.divide_columns();

  band.pass(index, unknowns, [&](const auto& entries, const auto& known) {
    // A short sum of its own keeps the rounding error from growing with the order.
    typename Ours::Sums part{};
    Ours::multiply(entries, shape.conjugated, known, part);
#pragma unroll
    for (int i = 0; i < 4 * Eights; ++i) rest[i / 4][i % 4] -= part[i / 4][i % 4];
  });
  band.lay_out(rest);

  const auto publish = [&](int row, int column, T value) {
    unknowns.send(row, column, value);
    if (top + row < x.rows) x(top + row, left + column) = value;
  };
  if (inverts) {
    auto& sheets = room.band.sheets;
    typename Ours::Sums solved{};
    Ours::multiply([&](int step, int lower) { return inverse[step][lower]; }, false,
                   [&](int row, int real) { return sheets[0](row, real) + sheets[1](row, real); },
                   solved);
    band.lay_out(solved);
    return Ours::for_each_entry(columns, [&](int row, int column) {
      publish(row, column, converted<T>(band.total(row, column)));
    });
  }
  constexpr int warps = band_threads / 32;
  constexpr int each = divide_up(Ours::columns, warps);
  const auto column_of = [](int i) { return static_cast<int>(threadIdx.x / 32 + i / 2 * warps); };
  const auto row_of = [](int i) { return static_cast<int>(threadIdx.x % 32 + i % 2 * 32); };
  if (column_of(0) >= columns) return;
  T values[each][2];
#pragma unroll
  for (int i = 0; i < 2 * each; ++i) {
    values[i / 2][i % 2] = converted<T>(band.total(row_of(i), min(column_of(i), columns - 1)));
  }
  room.square.solve(shape.unit, values);
#pragma unroll
  for (int i = 0; i < 2 * each; ++i) {
    if (column_of(i) < columns) publish(row_of(i), column_of(i), values[i / 2][i % 2]);
  }
}

}  // namespace

void substitute_block(const Stream& stream, Matrix t, TriangleShape shape, Matrix x,
                      Mailbox mailbox, uint32_t* ticket) {
  const BandPlan plan(t.type, x.columns);
  const int groups = to_int(divide_up(x.columns, plan.columns));
  dispatch_band(t.type, plan, [&]<class T, class Eights>(T, Eights) {
    launch(stream, forward_block<T, Eights::value>,
           {.blocks = blocks_for(t.rows, band_rows) * groups,
            .threads = band_threads,
            .shared_bytes = sizeof(Room<T, Eights::value>)},
           Strided<T>(t), shape, Strided<T>(x), groups, to_int(plan.columns), mailbox, ticket);
  });
}

}  // namespace towline::kernels
