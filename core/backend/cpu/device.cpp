#include "core/backend/cpu/device.hpp"

#include <new>

#include "core/backend/cpu/openblas.hpp"
#include "core/backend/cpu/queue.hpp"
#include "core/small/room.hpp"

namespace towline {
namespace cpu {
namespace {

constexpr int64_t smallest_mapped = 1 << 20;
constexpr size_t alignment = 256;
// An aligned allocation takes as long as a tiny factorization, so a small block is cut from a plain
// one. That would hide an overrun from the sanitizer.
#ifdef __SANITIZE_ADDRESS__
constexpr int64_t smallest_aligned = 0;
#else
constexpr int64_t smallest_aligned = 4096;
#endif

}  // namespace

// One panel: CpuQueue::factor_panel spreads it over the cores with a look-ahead of its own.
Blocking CpuDevice::blocking(Type /*type*/, int64_t order, bool /*refined*/) const {
  return {.panel = order, .inner = order};
}

// Beyond these widths LAPACK on each member is faster, as measured on an AMD EPYC with AVX2.
bool CpuDevice::takes(const SmallTask& task) const {
  const auto [least, most] = std::minmax({task.rows(), task.columns()});
  if (small::bytes_for(task) == INT64_MAX || most > Queue::widest_in_each) return false;
  switch (task.work) {
    case SmallWork::judged_lu:
      return false;
    case SmallWork::cholesky:
    case SmallWork::lu:
      return true;
    case SmallWork::substitution:
      return least <= 32 || task.in[1].first.columns <= 2;
    default:
      return least <= (is_complex(task.in[0].first.type) ? 24 : 32);
  }
}

std::byte* CpuDevice::allocate(int64_t bytes) {
  if (bytes >= smallest_mapped) return platform::map_pages(bytes);
  if (bytes >= smallest_aligned)
    return static_cast<std::byte*>(operator new(bytes, std::align_val_t{alignment}, std::nothrow));
  auto* const plain = static_cast<std::byte*>(operator new(bytes + alignment, std::nothrow));
  if (plain == nullptr) return nullptr;
  // The byte before the block says how many more there are.
  const size_t more = alignment - 1 - reinterpret_cast<uintptr_t>(plain) % alignment;
  plain[more] = static_cast<std::byte>(more);
  return plain + more + 1;
}

void CpuDevice::free(std::byte* data, int64_t bytes) noexcept {
  if (bytes >= smallest_mapped) return platform::unmap_pages(data, bytes);
  if (bytes >= smallest_aligned) return operator delete(data, std::align_val_t{alignment});
  operator delete(data - 1 - static_cast<size_t>(data[-1]));
}

std::unique_ptr<Queue> CpuDevice::make_queue(Priority /*priority*/) {
  return std::make_unique<CpuQueue>();
}

}  // namespace cpu

Device& cpu_device() {
  struct Host {
    cpu::CpuDevice device{{.name = "cpu", .most_kept_bytes = 256 << 20}};
  };
  return lasting<Host>().device;
}

std::string diagnose_cpu() {
  return text_or_error([] { return "cpu: " + blas::describe(); });
}

}  // namespace towline
