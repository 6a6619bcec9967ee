// LU of the tiniest square matrices, as small_lu.cu has it but with one thread for each. Results
// leave through shared memory, so that neighbouring threads write neighbouring elements.
#include "kernels/small_lu.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 128;

template <class T, int N>
struct Whole {
  using R = Real<T>;

  __device__ Whole(const Stacked<T>& a, int64_t member) {
#pragma unroll
    for (int j = 0; j < N; ++j) {
      R sum = 0;
      R moduli = 0;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const T entry = rows[i][j] = a(member, i, j);
        sum += magnitude(entry);
        if constexpr (!RealNumber<T>) moduli += rough_modulus(entry);
      }
      extremes.norm = fmax(extremes.norm, sum);
      norm = fmax(norm, RealNumber<T> ? sum : moduli);
      rows[j][N] = T{stack_probe(j)};
    }
  }

  // An entry that is not finite reaches a pivot.
  __device__ void factor() {
#pragma unroll
    for (int k = 0; k < N; ++k) {
      choose_pivot(k);
      const auto divisor = Divisor<T>::of(rows[k][k], size_key(rows[k][k]));
      inverses[k] = magnitude(rows[k][k]) != 0 ? divisor.inverse * divisor.scale : T{};
      rows[k][N] = nudged(rows[k][N]);
#pragma unroll
      for (int i = k + 1; i < N; ++i) {
        rows[i][k] = rows[i][k] * inverses[k];
#pragma unroll
        for (int j = k + 1; j <= N; ++j)
          rows[i][j] = minus_product(rows[i][j], rows[i][k], rows[k][j]);
      }
    }
  }

  // What small::Lu doubts. Only a determinant may have a zero pivot, and none from underflow.
  __device__ bool is_strained(const Stacked<T>& a, int64_t member, bool determines) const {
    bool strained = false;
    bool singular = false;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      strained |= strains_range(determines ? extremes.norm : 0, magnitude(rows[k][k]));
      singular |= magnitude(rows[k][k]) == 0;
    }
    if (!singular) return strained;
#pragma unroll
    for (int e = 0; e < N * N; ++e) {
      strained |= !determines || !small::is_tame(magnitude(a(member, e / N, e % N))) ||
                  !small::is_tame(magnitude(rows[e / N][e % N]));
    }
    return strained;
  }

  __device__ auto determinant() const {
    small::Determinant<decltype(as_standard(T{}))> whole;
#pragma unroll
    for (int k = 0; k < N; ++k)
      whole.multiply(as_standard(rows[k][k] * R(pivots[k] == k ? 1 : -1)));
    return whole;
  }

  __device__ void choose_pivot(int k) {
    R largest = magnitude(rows[k][k]);
    pivots[k] = k;
#pragma unroll
    for (int i = k + 1; i < N; ++i) {
      if (magnitude(rows[i][k]) > largest) pivots[k] = i;
      largest = fmax(largest, magnitude(rows[i][k]));
    }
#pragma unroll
    for (int i = k + 1; i < N; ++i) {
#pragma unroll
      for (int j = 0; j <= N; ++j) {
        const T above = rows[k][j];
        rows[k][j] = pivots[k] == i ? rows[i][j] : above;
        rows[i][j] = pivots[k] == i ? above : rows[i][j];
      }
    }
  }

  __device__ bool is_doubtful(Type type) {
#pragma unroll
    for (int k = N - 1; k >= 0; --k) {
      const T unknown = nudged(rows[k][N]) * inverses[k];
      extremes.probe += magnitude(unknown);
#pragma unroll
      for (int i = 0; i <= k; ++i) {
        extremes.u = fmax(extremes.u, largest_part(rows[i][k]));
        rows[i][N] = minus_product(rows[i][N], unknown, rows[i][k]);
      }
    }
    extremes.weight = RealNumber<T> ? N : 2 * N;  // as weight_bound
    return doubts_factors<T>(extremes, type, N);
  }

  T rows[N][N + 1];  // and the probe
  T inverses[N];
  int pivots[N];
  R norm = 0;
  Extremes<R> extremes;
};

template <class T, int N>
__global__ __launch_bounds__(threads) void lu_in_one_thread(
    const __grid_constant__ SmallTask task) {
  __shared__ T factors[threads][N * N | 1];
  __shared__ int pivots[threads][N | 1];
  __shared__ bool written[threads];
  await_earlier_kernels();
  const int64_t first = int64_t{blockIdx.x} * threads;
  const int64_t member = first + threadIdx.x;
  const Matrix& lu = task.out[0].first;
  const bool by_rows = llabs(lu.column_stride) < llabs(lu.row_stride);
  const bool judged = task.work == SmallWork::judged_lu;
  const bool determines = !SmallTask::has(task.out[0]);
  if (determines && member >= task.in[0].count) return;
  written[threadIdx.x] = false;
  if (member < task.in[0].count) {
    const Stacked<T> a(task.in[0]);
    Whole<T, N> whole(a, member);
    whole.factor();
    if (whole.is_strained(a, member, determines) || (judged && whole.is_doubtful(lu.type))) {
      append(task.doubts, member);
    } else if (determines) {
      write_determinant(task, member, whole.determinant());
    } else {
      written[threadIdx.x] = true;
      if (SmallTask::has(task.out[2])) Stacked<Real<T>>(task.out[2])(member, 0, 0) = whole.norm;
    }
    if (determines) return;
#pragma unroll
    for (int e = 0; e < N * N; ++e)
      factors[threadIdx.x][by_rows ? e : e % N * N + e / N] = whole.rows[e / N][e % N];
#pragma unroll
    for (int k = 0; k < N; ++k) pivots[threadIdx.x][k] = whole.pivots[k];
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < N * N; ++step) {
    const int own = (step * threads + threadIdx.x) / (N * N);
    const int e = (step * threads + threadIdx.x) % (N * N);
    if (!written[own]) continue;
    Stacked<T>(task.out[0])(first + own, by_rows ? e / N : e % N, by_rows ? e % N : e / N) =
        factors[own][e];
  }
#pragma unroll
  for (int step = 0; step < N; ++step) {
    const int own = (step * threads + threadIdx.x) / N;
    const int k = (step * threads + threadIdx.x) % N;
    if (written[own]) write_pivot(task, first + own, k, pivots[own][k]);
  }
}

template <class T, int N = 1>
void launch_tiny(const Stream& stream, const SmallTask& task) {
  if constexpr (N < widest_in_one_thread) {
    if (task.rows() > N) return launch_tiny<T, N + 1>(stream, task);
  }
  launch(stream, lu_in_one_thread<T, N>, {blocks_for(task.in[0].count, threads), threads}, task);
}

}  // namespace

void factor_in_one_thread(const Stream& stream, const SmallTask& task) {
  dispatch<Complex>(task.in[0].first.type, [&]<class T>(T) { launch_tiny<T>(stream, task); });
}

}  // namespace towline::kernels
