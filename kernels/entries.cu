#include "kernels/entries.hpp"
#include "kernels/launch.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 256;
constexpr int run = 8;  // of columns, so that a mirror's reads use whole lines of the cache

template <class T, class Change>
__global__ void change_entries(Strided<T> a, bool by_rows, Change change) {
  await_earlier_kernels();
  const int64_t along = int64_t{blockIdx.x} * threads + threadIdx.x;
  if (along >= (by_rows ? a.columns : a.rows)) return;
  const int64_t lines = by_rows ? a.rows : a.columns;
  for (int64_t first = int64_t{blockIdx.y} * run; first < lines;
       first += int64_t{gridDim.y} * run) {
    for (int64_t line = first; line < min(first + run, lines); ++line) {
      change(a, by_rows ? line : along, by_rows ? along : line);
    }
  }
}

template <class Change>
void for_each_entry(const Stream& stream, Matrix a, Change change) {
  const bool by_rows = !a.runs_down_columns();
  const Grid grid{{blocks_for(by_rows ? a.columns : a.rows, threads),
                   strided_blocks_for(by_rows ? a.rows : a.columns, run)},
                  threads};
  dispatch<Complex>(a.type, [&]<class T>(T) {
    launch(stream, change_entries<T, Change>, grid, Strided<T>(a), by_rows, change);
  });
}

template <class T>
__device__ T from_real(Real<T> value) {
  if constexpr (RealNumber<T>) {
    return value;
  } else {
    return {value, 0};
  }
}

struct Clear {
  template <class T>
  __device__ void operator()(Strided<T> a, int64_t i, int64_t j) const {
    if (below ? i > j : i < j) a(i, j) = T{};
  }
  bool below;
};

struct Mirror {
  template <class T>
  __device__ void operator()(Strided<T> a, int64_t i, int64_t j) const {
    if (i < j) a(i, j) = conjugate_if(hermitian, a(j, i));
    if (i == j && hermitian) a(i, j) = from_real<T>(real_part(a(i, j)));
  }
  bool hermitian;
};

struct Identity {
  template <class T>
  __device__ void operator()(Strided<T> a, int64_t i, int64_t j) const {
    a(i, j) = from_real<T>(i == j ? 1 : 0);
  }
};

struct Conjugate {
  template <class T>
  __device__ void operator()(Strided<T> a, int64_t i, int64_t j) const {
    a(i, j) = conjugate_if(true, a(i, j));
  }
};

struct Scale {
  template <class T>
  __device__ void operator()(Strided<T> a, int64_t i, int64_t j) const {
    a(i, j) = converted<T>(converted<Wide<T>>(a(i, j)) * scales[i]);
  }
  const double* scales;
};

}  // namespace

void clear_half(const Stream& stream, Matrix a, bool below) {
  for_each_entry(stream, a, Clear{below});
}

void mirror_lower(const Stream& stream, Matrix a, bool hermitian) {
  for_each_entry(stream, a, Mirror{hermitian});
}

void set_identity(const Stream& stream, Matrix a) { for_each_entry(stream, a, Identity{}); }

void conjugate(const Stream& stream, Matrix a) { for_each_entry(stream, a, Conjugate{}); }

void scale_rows(const Stream& stream, Matrix a, const double* scales) {
  for_each_entry(stream, a, Scale{scales});
}

}  // namespace towline::kernels
