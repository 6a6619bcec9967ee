// Owners of the library's handles, so that a failed check leaks nothing into the next test.
#pragma once

#include <stdexcept>
#include <vector>

#include "tests/support/arrays.hpp"

namespace test {

inline void must(tow_status status) {
  if (status != TOW_OK) throw std::runtime_error(tow_last_error());
}

template <class Handle, tow_status (*release)(Handle)>
struct Owner {
  Owner() = default;
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() { release(handle); }
  operator Handle() const { return handle; }

  Handle handle = nullptr;
};

struct Context : Owner<tow_context, tow_context_release> {
  explicit Context(const char* device, int64_t memory_limit = 0, int32_t threads = 0) {
    const tow_context_options options{sizeof options, threads, device, memory_limit};
    must(tow_context_create(&handle, &options));
  }
};

inline tow_context_info describe(tow_context context) {
  tow_context_info info = TOW_CONTEXT_INFO_INIT;
  must(tow_context_describe(context, &info));
  return info;
}

struct Factorization : Owner<tow_factorization, tow_factorization_release> {
  Factorization() = default;
  Factorization(const tow_array& a, const char* device, tow_context context = nullptr) {
    const Call call(device);
    must(tow_factor(context, &a, &handle, &call));
  }

  tow_status solve(const System& system, tow_transpose transpose = TOW_NO_TRANSPOSE,
                   const tow_options* options = nullptr) const {
    return tow_factorization_solve(handle, transpose, &system.b, &system.x, options);
  }
  bool solves(const System& system, tow_transpose transpose = TOW_NO_TRANSPOSE) const {
    assign(system.x, system.b);
    return solve(system, transpose) == TOW_OK && system.error(transpose) < kErrorBound;
  }
};

struct Buffer : Owner<tow_buffer, tow_free> {
  Buffer(tow_memory memory, tow_dtype dtype, const std::vector<int64_t>& shape,
         tow_order order = TOW_COLUMN_MAJOR, tow_context context = nullptr) {
    must(tow_allocate(context, dtype, static_cast<int32_t>(shape.size()), shape.data(), order,
                      memory, &handle, nullptr));
    must(tow_buffer_view(handle, &view));
  }
  // A copy of source.
  Buffer(tow_memory memory, const tow_array& source, tow_order order = TOW_COLUMN_MAJOR,
         tow_context context = nullptr)
      : Buffer(memory, source.dtype, {source.shape, source.shape + source.rank}, order, context) {
    must(tow_copy(context, &source, &view, nullptr));
  }

  tow_array view{};
};

inline tow_memory kind_of(const void* data) {
  tow_memory memory = TOW_MEMORY_AUTO;
  must(tow_memory_kind(data, &memory, nullptr));
  return memory;
}

}  // namespace test
