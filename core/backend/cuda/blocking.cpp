// The sizes were measured on an H100, but those for slow doubles are estimates.
#include "core/backend/cuda/blocking.hpp"

#include "core/backend/cuda/emulation.hpp"
#include "kernels/hopper/split_product.hpp"
#include "kernels/split.hpp"

namespace towline::cuda {
namespace {

// Enough to rewrite the operands of the largest update, and half as much for the next panel's.
int64_t workspace_for(const Hardware& hardware, Type type, int64_t order, int64_t panel,
                      bool refined) {
  constexpr int64_t most = int64_t{3} << 29;
  const int64_t rest = std::max<int64_t>(order - panel, 0);
  if (const int64_t bytes = emulation_workspace(hardware, {type, rest, rest, panel}); bytes > 0)
    return std::min(bytes / 2 * 3, most_emulation_workspace);
  if (hardware.has_own_products(type)) return 0;
  if (type == Type::complex128)
    return panel < 512 ? 0 : std::min(2 * order * order * size_of(type), most);
  if (is_double(type) || !hardware.has_tensor_cores || !(refined || hardware.has_fast_bfloats()))
    return 0;
  if (refined && hardware.is_hopper())
    return std::min(kernels::split_product_bytes(type, panel, order) / 2 * 3 + 4096, most);
  const int64_t terms =
      kernels::terms_of(refined ? kernels::Splitting::halves : kernels::Splitting::bfloats);
  return std::min((is_complex(type) ? 6 : 2) * terms * 3 * round_up(order, 512) * panel, most);
}

Blocking cuts_for(const Hardware& hardware, Type type, int64_t order) {
  // Only what lies outside the inner panels is emulated, and that gains with the depth.
  if (is_double(type) && hardware.has_slow_doubles() && order > 1024) {
    return {.panel = std::clamp<int64_t>(power_of_two_within(order / 4), 512, Queue::widest_panel),
            .inner = 128,
            .look_ahead = order > 3000};
  }
  // Up to here the leaves update the whole matrix, in the fewest launches and without cuBLAS.
  if (order <= (type == Type::complex128 ? 1400 : 2048)) return {.panel = 2048, .inner = 2048};
  if (order <= 6000) return {.panel = 256, .inner = 256, .look_ahead = order > 3000};
  // A complex128 product ends with a pass over the result, which a deeper panel makes less often.
  const bool own = hardware.has_own_products(type);
  const bool deeper = type == Type::complex128 && (!own || order > 12000);
  const int64_t usual = order <= 12000 ? 512 : order <= 24000 ? 1024 : 2048;
  return {.panel = std::min(deeper ? 2 * usual : usual, Queue::widest_panel),
          .inner = 128,
          .look_ahead = true,
          .most_overlapped = own                ? 50'000'000
                             : is_complex(type) ? 150'000'000
                                                : 400'000'000,
          .confined = order > 8000};
}

}  // namespace

Blocking blocking_for(const Hardware& hardware, Type type, int64_t order, bool refined) {
  Blocking blocking = cuts_for(hardware, type, order);
  if (blocking.inner < order)
    blocking.workspace_bytes = workspace_for(hardware, type, order, blocking.panel, refined);
  return blocking;
}

}  // namespace towline::cuda
