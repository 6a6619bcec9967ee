// Arrays that Towline allocates, pins and copies. Part of <towline.hpp>.
#ifndef TOWLINE_MEMORY_HPP
#define TOWLINE_MEMORY_HPP

#include <cstdint>
#include <vector>

#include "call.hpp"

namespace towline {
inline namespace v0 {

enum class Memory : tow_memory {
  host = TOW_MEMORY_HOST,
  pinned = TOW_MEMORY_PINNED,
  device = TOW_MEMORY_DEVICE
};

// Copies between arrays of one shape and type, in any layouts and memories.
inline void copy(const View& source, const View& destination, const Options& options = {}) {
  detail::call(options, [&](const tow_options* raw) {
    return tow_copy(options.context, &source.get(), &destination.get(), raw);
  });
}

// A contiguous array that owns its memory, which starts uninitialised.
template <class T>
class Array {
  static_assert(dtype_of<T> != 0, "Towline takes real, complex and 32- or 64-bit integer elements");

 public:
  explicit Array(const Shape& shape, Memory memory = Memory::host, Order order = Order::row_major,
                 const Options& options = {})
      : buffer_(detail::make<tow_buffer>(options, [&](tow_buffer* made, const tow_options* raw) {
          return tow_allocate(options.context, dtype_of<T>, static_cast<int32_t>(shape.size()),
                              shape.data(), static_cast<tow_order>(order),
                              static_cast<tow_memory>(memory), made, raw);
        })) {}

  operator View() { return describe(0); }
  operator View() const { return describe(TOW_ARRAY_READ_ONLY); }
  View view() { return *this; }
  View view() const { return *this; }

  Shape shape() const { return view().shape(); }
  // Only a GPU can read the address of device memory.
  T* address() { return static_cast<T*>(describe(0).data); }
  const T* address() const { return static_cast<const T*>(describe(0).data); }

  // A copy on the host, with the last index running fastest.
  std::vector<T> to_vector() const {
    std::size_t count = 1;
    for (const int64_t length : shape()) count *= static_cast<std::size_t>(length);
    std::vector<T> elements(count);
    towline::copy(*this, View(elements).reshaped(shape()));
    return elements;
  }

 private:
  // Asks the library each time: after a device reset the address may be someone else's.
  tow_array describe(uint64_t flags) const {
    tow_array array{};
    detail::check(tow_buffer_view(buffer_.get(), &array));
    array.flags |= flags;
    return array;
  }

  detail::Owned<tow_buffer> buffer_;
};

// A copy on a GPU, in the source's storage order.
template <class T>
Array<T> to_device(const View& source, const Options& options = {}) {
  const tow_array& from = source.get();
  const bool by_columns = from.rank > 1 && from.strides[0] < from.strides[from.rank - 1];
  Array<T> result(source.shape(), Memory::device,
                  by_columns ? Order::column_major : Order::row_major, options);
  towline::copy(source, result, options);
  return result;
}

// Pins a host array while it lives, so that transfers skip staging. The array must outlive it.
class Pin {
 public:
  explicit Pin(const View& array, tow_context context = nullptr)
      : array_(array), status_(detail::check(tow_pin(context, &array.get(), nullptr))) {}
  ~Pin() { tow_unpin(&array_.get()); }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;

  // True if the driver would not pin the memory, which still works as ordinary memory.
  bool refused() const { return status_ == TOW_WARNING_NOT_PINNED; }

 private:
  View array_;
  tow_status status_;
};

inline Memory memory_kind(const void* address) {
  tow_memory memory = TOW_MEMORY_HOST;
  detail::check(tow_memory_kind(address, &memory, nullptr));
  return static_cast<Memory>(memory);
}

// Gives back the GPU and staging memory that a context keeps between calls.
inline void release_memory(tow_context context = nullptr) {
  detail::check(tow_release_memory(context));
}

}  // namespace v0
}  // namespace towline

#endif
