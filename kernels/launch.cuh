// What every kernel shares: its view of a matrix, and how it is launched.
#pragma once

#include <algorithm>

#include "core/base/stack.hpp"
#include "kernels/images.hpp"
#include "kernels/number.cuh"

namespace towline::kernels {

template <class T>
struct Columns {
  explicit Columns(const Matrix& a)
      : data(a.as<T>()), leading(a.leading()), rows(to_int(a.rows)), columns(to_int(a.columns)) {}
  __device__ T& operator()(int row, int column) const { return data[row + column * leading]; }

  T* data;
  int64_t leading;
  int rows;
  int columns;
};

template <class T>
struct Strided {
  explicit Strided(const Matrix& a)
      : data(a.data),
        row_stride(a.row_stride),
        column_stride(a.column_stride),
        rows(a.rows),
        columns(a.columns) {}
  __device__ T& operator()(int64_t row, int64_t column) const {
    return *reinterpret_cast<T*>(data + row * row_stride + column * column_stride);
  }
  __device__ bool runs_down_columns() const { return llabs(row_stride) <= llabs(column_stride); }

  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t rows;
  int64_t columns;
};

// Every kernel calls this before it touches global memory; see Stream::overlaps_launches.
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ inline void append(const PlaceList& list, int64_t place) {
  const int32_t earlier = atomicAdd(list.length, 1);
  list.places[earlier] = static_cast<int32_t>(place);
  if (earlier == 0 && list.signal != nullptr) *list.signal = 1;
}

__device__ inline void post(uint64_t* word, uint32_t tag, uint32_t value) {
  *static_cast<volatile uint64_t*>(word) = uint64_t{tag} << 32 | value;
}

// Waits for the words, with all of their loads in flight at once. A null address gives zero.
template <int Count, class Address>
__device__ void collect(uint32_t tag, uint32_t (&values)[Count], const Address& address) {
  for (bool complete = false; !complete;) {
    complete = true;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const volatile uint64_t* const word = address(i);
      const uint64_t both = word != nullptr ? *word : uint64_t{tag} << 32;
      values[i] = static_cast<uint32_t>(both);
      complete &= both >> 32 == tag;
    }
  }
}

// As `dispatch`, for kernels that have no double precision.
template <class Body>
auto in_single(Type type, const Body& body) {
  return is_complex(type) ? body(Complex<float>{}) : body(0.0F);
}

inline unsigned blocks_for(int64_t count, int64_t each) { return to_int(divide_up(count, each)); }

// A grid's second dimension is short, so kernels that use it for columns stride over them.
inline unsigned strided_blocks_for(int64_t count, int64_t each) {
  return std::min<int64_t>(divide_up(count, each), 65535);
}

template <class... Parameters>
void launch(const Stream& stream, void (*kernel)(Parameters...), Grid grid,
            std::type_identity_t<Parameters>... arguments) {
  void* places[]{&arguments...};
  start_kernel(stream, reinterpret_cast<const void*>(kernel), grid, places);
}

}  // namespace towline::kernels
