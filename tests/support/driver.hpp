// The few driver calls with which tests play a host program that uses CUDA itself. They are
// declared here, and found at run time, so that the tests build and load without CUDA.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace test::cu {

void* symbol(const char* name);

template <class... Arguments>
struct Function {
  int status(Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(symbol(name))(arguments...);
  }
  void operator()(Arguments... arguments) const {
    if (const int code = status(arguments...); code != 0) {
      throw std::runtime_error(std::string(name) + " gave error " + std::to_string(code));
    }
  }
  const char* name;
};

inline constexpr int kNotInitialized = 3;
inline constexpr unsigned kNonBlocking = 1;

inline constexpr Function<unsigned> init{"cuInit"};
inline constexpr Function<int*> device_count{"cuDeviceGetCount"};
inline constexpr Function<void**, int> retain_primary{"cuDevicePrimaryCtxRetain"};
inline constexpr Function<int> reset_primary{"cuDevicePrimaryCtxReset_v2"};
inline constexpr Function<int, unsigned*, int*> primary_state{"cuDevicePrimaryCtxGetState"};
inline constexpr Function<void**, unsigned, int> create_context{"cuCtxCreate_v2"};
inline constexpr Function<void*> destroy_context{"cuCtxDestroy_v2"};
inline constexpr Function<void**> get_current{"cuCtxGetCurrent"};
inline constexpr Function<void*> set_current{"cuCtxSetCurrent"};
inline constexpr Function<> synchronize{"cuCtxSynchronize"};
inline constexpr Function<size_t*, size_t*> memory_info{"cuMemGetInfo_v2"};
inline constexpr Function<void**, size_t> allocate{"cuMemAlloc_v2"};
inline constexpr Function<void**, size_t, unsigned> allocate_managed{"cuMemAllocManaged"};
inline constexpr Function<void*> release{"cuMemFree_v2"};
inline constexpr Function<void*, size_t, unsigned> pin{"cuMemHostRegister_v2"};
inline constexpr Function<void*> unpin{"cuMemHostUnregister"};
inline constexpr Function<void**, void*, unsigned> mapped_address{"cuMemHostGetDevicePointer_v2"};
inline constexpr Function<void*, const void*, size_t, void*> copy_async{"cuMemcpyAsync"};
inline constexpr Function<void**, unsigned> create_stream{"cuStreamCreate"};
inline constexpr Function<void*> query_stream{"cuStreamQuery"};
inline constexpr Function<void*> destroy_stream{"cuStreamDestroy_v2"};

// Makes GPU 0's primary context current, as a host program's CUDA runtime would.
void* use_primary_context();
void* current_context();
int64_t free_memory();

// Returns once the bytes have arrived.
void copy(void* to, const void* from, size_t bytes);

// Queues a kernel that keeps the stream busy, or one that traps.
void launch_delay(void* stream, uint64_t milliseconds);
void launch_trap();

// Device memory that Towline did not allocate.
class Memory {
 public:
  explicit Memory(size_t bytes, const void* contents = nullptr);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  void* data() const { return data_; }

 private:
  void* data_ = nullptr;
};

}  // namespace test::cu
