// Copies that change a matrix's layout or the order of its rows.
#include "kernels/entries.hpp"
#include "kernels/launch.cuh"

namespace towline::kernels {
namespace {

constexpr int threads = 256;
constexpr int batch = 8;

template <class Word, int Count>
struct Words {
  Word words[Count];
};

// A thread takes a run of columns from one row. Writes are coalesced, and where the source lies the
// other way, the run uses whole lines of the cache.
template <class Element>
__global__ void copy_rows(Strided<Element> source, const int32_t* order,
                          Strided<Element> destination, int run) {
  await_earlier_kernels();
  const int64_t row = int64_t{blockIdx.x} * threads + threadIdx.x;
  if (row >= destination.rows) return;
  const int64_t from = order != nullptr ? order[row] : row;
  const int64_t columns = destination.columns;
  for (int64_t left = int64_t{blockIdx.y} * run; left < columns; left += int64_t{gridDim.y} * run) {
    for (int64_t start = left; start < min(left + run, columns); start += batch) {
      Element values[batch];
#pragma unroll
      for (int j = 0; j < batch; ++j) {
        if (start + j < columns) values[j] = source(from, start + j);
      }
#pragma unroll
      for (int j = 0; j < batch; ++j) {
        if (start + j < columns) destination(row, start + j) = values[j];
      }
    }
  }
}

template <class Word>
void copy_as(const Stream& stream, Matrix source, const int32_t* order, Matrix destination) {
  const int run = source.runs_down_columns() ? batch : 4 * batch;
  const Grid grid{
      {blocks_for(destination.rows, threads), strided_blocks_for(destination.columns, run)},
      threads};
  const auto start = [&]<class Element>(Element) {
    launch(stream, copy_rows<Element>, grid, Strided<Element>(source), order,
           Strided<Element>(destination), run);
  };
  if (source.is_aligned() && destination.is_aligned()) return start(Word{});
  start(Words<uint8_t, sizeof(Word)>{});
}

template <class T>
__global__ __launch_bounds__(1024) void shuffle_column(Columns<T> a, const int32_t* order,
                                                       int first) {
  extern __shared__ __align__(16) std::byte memory[];
  T* const column = reinterpret_cast<T*>(memory);
  await_earlier_kernels();
#pragma unroll 8
  for (int i = threadIdx.x; i < a.rows; i += blockDim.x) column[i] = a(i, blockIdx.x);
  __syncthreads();
#pragma unroll 8
  for (int i = threadIdx.x; i < a.rows; i += blockDim.x)
    a(i, blockIdx.x) = column[order[i] - first];
}

}  // namespace

void shuffle_rows(const Stream& stream, Matrix a, const int32_t* order, int first, int most_bytes) {
  if (a.empty()) return;
  const Grid grid{.blocks = blocks_for(a.columns, 1),
                  .threads = 32 * std::min(blocks_for(a.rows, 128), 32U),
                  .shared_bytes = unsigned(a.rows * size_of(a.type)),
                  .most_shared_bytes = unsigned(most_bytes)};
  dispatch<Complex>(a.type, [&]<class T>(T) {
    launch(stream, shuffle_column<T>, grid, Columns<T>(a), order, first);
  });
}

void gather_rows(const Stream& stream, Matrix source, const int32_t* order, Matrix destination) {
  if (size_of(source.type) == 4) return copy_as<uint32_t>(stream, source, order, destination);
  if (size_of(source.type) == 8) return copy_as<uint64_t>(stream, source, order, destination);
  copy_as<uint4>(stream, source, order, destination);
}

void copy(const Stream& stream, Matrix source, Matrix destination) {
  if (destination.runs_down_columns()) return gather_rows(stream, source, nullptr, destination);
  gather_rows(stream, source.transposed(), nullptr, destination.transposed());
}

}  // namespace towline::kernels
