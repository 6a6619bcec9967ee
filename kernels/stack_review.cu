// A second look at the systems whose condition the probe left in doubt, by Hager's method.
//
// A block takes one system at a time, with a thread for each row. The kernels that solved it kept
// no factors of its last corner, so that is factored again. Each leaf of L is still in the row
// order of its own step, so the interchanges are applied to the vector on its way through L.
//
// Few systems come here, so the time is that of one block's waits for memory. A thread therefore
// asks for a whole band of 32 columns at once.
#include "kernels/stack.cuh"

namespace towline::kernels {
namespace {

template <class T>
struct ReviewTask {
  StackTask<T> stack;
  Stacked<T> work;
  int known;
  int32_t* moves;
};

constexpr int run = 8;
// Beyond this, x may have left the range.
constexpr float most_excess = 256;

// An odd length keeps a row's entries in different banks.
constexpr int leading_for(int order) { return order | 1; }

// A band has 32 columns. `Width` is less for the least orders, whose time goes on fetching the
// code.
template <class T, int Width>
class Review {
 public:
  static_assert(std::is_same_v<Real<T>, float>);

  struct Common {
    T values[widest_blocked];
    int origins[widest_spread];  // of the corner's rows
    uint32_t words[widest_blocked / 32];
  };

  __device__ Review(const ReviewTask<T>& task, int64_t system, Common& common, T* corner)
      : task_(task),
        common_(common),
        system_(system),
        order_(task.stack.order),
        known_(task.known),
        corner_{corner, leading_for(order_ - known_)},
        work_{&task.work(system, 0, 0), static_cast<int>(task.work.column_stride / sizeof(T))} {}

  // The estimated condition number, over that at which the single-matrix solver warns.
  __device__ float excess() const {
    const float norm = load();
    factor_corner();
    const float update = largest_update();
    return excess_for(fmax(norm, update / 4) * std::numeric_limits<float>::epsilon());
  }

 private:
  struct Square {
    __device__ T& operator()(int row, int column) const { return data[row + column * leading]; }
    __device__ Square from(int row, int column) const { return {&(*this)(row, column), leading}; }

    T* data;
    int leading;
  };
  struct Peak {
    float size;  // rounded up
    int row;
  };

  using Band = T[Width];

  static __device__ int ours() { return threadIdx.x; }
  static __device__ int lane() { return threadIdx.x % 32; }
  static __device__ int our_top() { return threadIdx.x / 32 * 32; }

  static __device__ float modulus(T value) {
    return RealNumber<T> ? fabs(real_part(value)) : hypot(real_part(value), imaginary_part(value));
  }

  static __device__ T sign_of(T value) {
    const float size = modulus(value);
    return size < std::numeric_limits<float>::min() ? T{1} : value * (1 / size);
  }

  // Over the block. The row replaces a size's last bits.
  __device__ Peak peak_of(float size, bool present) const {
    constexpr uint32_t last = widest_blocked - 1;
    const uint32_t vote = largest_among<32>(present ? (leading_bits(size) | last) - ours() : 0);
    __syncthreads();
    if (ours() % 32 == 0) common_.words[ours() / 32] = vote;
    __syncthreads();
    const uint32_t best =
        largest_among<32>(ours() % 32 < blockDim.x / 32 ? common_.words[ours() % 32] : 0);
    return {__uint_as_float(best | last), static_cast<int>(last - (best & last))};
  }

  // Each thread gives a value for one place, and may read them all until the next call.
  __device__ const T* share(T value, int place = ours()) const {
    __syncthreads();
    common_.values[place] = value;
    __syncthreads();
    return common_.values;
  }

  // Over the warp. Lane j gets the sum for the band's column j.
  template <class Term>
  static __device__ Term sum_each(Term (&terms)[Width]) {
    return from_lane(one_sum_each(terms), 32 / Width * lane());
  }

  // Adds up each lane's values over the warps, for the warp of the band at `top`. Others get zero.
  __device__ T sum_for_band(int top, T value) const {
    const T* const sums = share(value);
    T sum{};
    if (our_top() != top) return sum;
#pragma unroll 4
    for (int k = lane(); k < blockDim.x; k += 32) sum = sum + sums[k];
    return sum;
  }

  // The factors from this entry on.
  __device__ Square factors_at(int row, int column) const {
    return min(row, column) >= known_ ? corner_.from(row - known_, column - known_)
                                      : work_.from(row, column);
  }

  // A bit for each of this thread's entries in a band.
  __device__ uint32_t present_in(int top) const {
    return ours() < order_ ? all_lanes >> max(top + 32 - order_, 0) : 0;
  }

  // Entries that are not wanted are zeros.
  static __device__ void read(const T* next, int64_t stride, uint32_t wanted, Band& entries) {
#pragma unroll
    for (int j = 0; j < Width; ++j, next += stride)
      entries[j] = (wanted & 1U << j) != 0 ? *next : T{};
  }

  // Fills the corner, and gives the norm of a. Here a thread has a column.
  __device__ float load() const {
    const Stacked<T>& a = task_.stack.a;
    float sum = 0;
#pragma unroll 1
    for (int top = 0; top < order_; top += 32) {
      Band entries;
      read(&a(system_, top, ours()), a.row_stride / int64_t{sizeof(T)}, present_in(top), entries);
#pragma unroll
      for (int j = 0; j < Width; ++j) sum += modulus(entries[j]);
      if (top < known_ || ours() < known_) continue;
      if (known_ > 0) read(&work_(top, ours()), 1, present_in(top), entries);
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        if ((present_in(top) & 1U << j) != 0)
          corner_(top - known_ + j, ours() - known_) = entries[j];
      }
    }
    return peak_of(sum, ours() < order_).size;
  }

  __device__ void factor_corner() const {
    const int size = order_ - known_;
    const auto swap = [](auto& one, auto& other) {
      const auto kept = one;
      one = other;
      other = kept;
    };
    if (ours() < size) common_.origins[ours()] = known_ + ours();
    for (int k = 0; k + 1 < size; ++k) {
      const bool waiting = ours() >= k && ours() < size;
      const int winner = peak_of(waiting ? magnitude(corner_(ours(), k)) : 0, waiting).row;
      if (ours() < size) swap(corner_(k, ours()), corner_(winner, ours()));
      if (ours() == 0) swap(common_.origins[k], common_.origins[winner]);
      __syncthreads();
      if (waiting && ours() > k) subtract_pivot_row(k, size);
    }
    __syncthreads();
  }

  __device__ void subtract_pivot_row(int k, int size) const {
    const T pivot = corner_(k, k);
    const T multiplier = Divisor<T>::of(pivot, size_key(pivot)).divide(corner_(ours(), k));
    corner_(ours(), k) = multiplier;
#pragma unroll 1
    for (int left = k + 1; left < size; left += run) {
      T entries[run];
#pragma unroll
      for (int j = 0; j < run; ++j) {
        const int column = min(left + j, size - 1);
        entries[j] = minus_product(corner_(ours(), column), multiplier, corner_(k, column));
      }
#pragma unroll
      for (int j = 0; j < run; ++j) {
        if (left + j < size) corner_(ours(), left + j) = entries[j];
      }
    }
  }

  // The most that one step of elimination adds to a column.
  __device__ float largest_update() const {
    float weight = 1;
    float in_u = 0;
#pragma unroll 1
    for (int top = 0; top < order_; top += 32) {
      const Square factors = factors_at(ours(), top);
      Band entries;
      read(factors.data, factors.leading, present_in(top), entries);
      float in_l[Width];
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        in_u = fmax(in_u, top + j >= ours() ? largest_part(entries[j]) : 0);
        in_l[j] = top + j < ours() ? magnitude(entries[j]) : 0;
      }
      weight += real_part(sum_for_band(top, T{sum_each(in_l)}));
    }
    return peak_of(weight * in_u, true).size;
  }

  // The row that came to this thread's in the leaf at `top`, or in the corner.
  __device__ int source_in(int top) const {
    if (ours() < top || top == known_) {
      return ours() < top || ours() >= order_ ? ours() : common_.origins[ours() - known_];
    }
    static_assert(Leaf::width_for(sizeof(T), 2) == 32);
    const Moves moves = moves_of_leaf(task_.moves, task_.stack.count, top / 32).of_system(system_);
    if (our_top() == top) return top + moves.sources[lane()];
    const int destination = top + moves.destinations[lane()];
    int source = ours();
    for (uint32_t arrivals = __ballot_sync(all_lanes, destination / 32 * 32 == our_top());
         arrivals != 0; arrivals &= arrivals - 1) {
      const int k = __ffs(arrivals) - 1;
      if (__shfl_sync(all_lanes, destination, k) == ours()) source = top + k;
    }
    return source;
  }

  // With L or U, or with the transpose of one. A warp finds its 32 unknowns alone, once what the
  // earlier ones contribute has been taken off. Outside that square, lanes read down a column.
  __device__ T substitute(T value, bool upper, bool transposed) const {
    const T pivot = upper && ours() < order_ ? *factors_at(ours(), ours()).data : T{1};
    const auto divisor = Divisor<T>::of(pivot, size_key(pivot));
    const bool forwards = upper == transposed;
    const uint32_t earlier_lanes = forwards ? (1U << lane()) - 1 : ~1U << lane();
#pragma unroll 1
    for (int done = 0; done < order_; done += 32) {
      const int top = forwards ? done : blockDim.x - 32 - done;
      const bool solves = our_top() == top;
      const bool beside = Width == 32 && (upper ? our_top() < top : our_top() > top);
      const bool turned = solves && transposed;
      const Square factors = turned ? factors_at(top, ours()) : factors_at(ours(), top);
      const uint32_t in_triangle = solves ? earlier_lanes : beside ? all_lanes : 0;
      Band entries;
      read(factors.data, turned ? 1 : factors.leading, present_in(top) & in_triangle, entries);
      const bool moves = !upper && top <= known_;
      const int source = moves ? source_in(top) : 0;

      if (moves && !transposed) value = share(value)[source];
      if (transposed) value = value - sum_for_band(top, beside ? sum_terms(entries, value) : T{});
      if (solves) value = solve_square(entries, divisor, value, forwards);
      if (!transposed) {
        const T* const unknowns = share(value) + top;
        if (beside) {
#pragma unroll
          for (int j = 0; j < Width; ++j) value = minus_product(value, entries[j], unknowns[j]);
        }
      }
      if (moves && transposed) value = share(value, source)[ours()];
    }
    return value;
  }

  // A lane has the entries of its equation for the unknowns that come before its own.
  static __device__ T solve_square(const Band& entries, Divisor<T> pivot, T value, bool forwards) {
    const auto subtract = [&](int j) {
      value = minus_product(value, entries[j], from_lane(pivot.divide(value), j));
    };
    if (forwards) {
#pragma unroll
      for (int j = 0; j < Width - 1; ++j) subtract(j);
    } else {
#pragma unroll
      for (int j = Width - 1; j > 0; --j) subtract(j);
    }
    return pivot.divide(value);
  }

  // What this warp's unknowns add to each of the transpose's equations. Spoils the entries.
  static __device__ T sum_terms(Band& entries, T unknown) {
#pragma unroll
    for (int j = 0; j < Width; ++j) entries[j] = entries[j] * unknown;
    return sum_each(entries);
  }

  // `unit` turns the norm of the inverse into the excess.
  __device__ float excess_for(float unit) const {
    // The probe is laid out in the pivots' order, so that no pair of a's rows always meets two
    // entries that nearly cancel.
    T value{stack_probe(ours())};
    for (int top = known_; top >= 0; top -= 32) value = share(value, source_in(top))[ours()];
    float norm = 0;
#pragma unroll 1
    for (int step = 0; step < most_review_steps; ++step) {
#pragma unroll 1
      for (int pass = 0; pass < 4; ++pass) {
        // Only moduli are wanted of the adjoint's solution, so its conjugate will do.
        if (pass == 2) value = conjugate_if(true, sign_of(value));
        value = substitute(value, pass == 1 || pass == 2, pass >= 2);
      }
      const Peak peak = peak_of(modulus(value), ours() < order_);
      if (!(peak.size > 1.01F * norm)) return unit * (peak.size <= norm ? norm : peak.size);
      norm = peak.size;
      // A step is all but exact for a nearly singular matrix, so more follow only to break a tie.
      if (norm * unit < 0.25F || norm * unit > 1) break;
      value = T{ours() == peak.row ? 1.0F : 0.0F};
    }
    return norm * unit;
  }

  const ReviewTask<T>& task_;
  Common& common_;
  int64_t system_;
  int order_;
  int known_;
  Square corner_;
  Square work_;
};

template <class T, int Width>
__global__ __launch_bounds__(widest_blocked, 2 / words_in<T>) void review(
    const __grid_constant__ ReviewTask<T> task) {
  __shared__ typename Review<T, Width>::Common common;
  extern __shared__ uint4 corner[];
  await_earlier_kernels();
  const PlaceList& reviews = task.stack.reviews;
  const int length = *reviews.length;
  for (int entry = blockIdx.x; entry < length; entry += gridDim.x) {
    const int32_t system = reviews.places[entry] - task.stack.first_place;
    if (system < 0) continue;  // of an earlier range of the stack
    const Review<T, Width> ours(task, system, common, reinterpret_cast<T*>(corner));
    const float excess = ours.excess();
    if (excess <= 1 || threadIdx.x != 0) continue;
    const int32_t place = reviews.places[entry];
    append(task.stack.doubts, excess <= most_excess ? ~place : place);
  }
}

}  // namespace

void review_systems(const Stream& stream, const Systems& systems, Stack work, int64_t known,
                    int32_t* moves) {
  const int order = to_int(systems.a.first.rows);
  const int size = order - to_int(known);
  constexpr int64_t most_blocks = 4096;  // they fill a GPU, and cost little if they find nothing
  dispatch<Complex>(systems.a.first.type, [&]<class T>(T) {
    if constexpr (sizeof(Real<T>) == 4) {
      launch(stream, order <= 8 ? review<T, 8> : review<T, 32>,
             {.blocks = blocks_for(std::min(systems.x.count, most_blocks), 1),
              .threads = 32 * blocks_for(order, 32),
              .shared_bytes = static_cast<unsigned>(size * leading_for(size) * sizeof(T))},
             {StackTask<T>(systems), Stacked<T>(work), to_int(known), moves});
    }
  });
}

}  // namespace towline::kernels
