#include "core/frame/slow_doubles.hpp"

#include <algorithm>

namespace towline {
namespace {

// Real multiplications in a nanosecond. Every such GPU does two in a cycle of a multiprocessor.
constexpr double of_multiprocessor = 2 * 1.7;
constexpr double of_thread = 12;  // in a large product, where two threads share a core with AVX2

// The host's share of its peak over the GPU's. Zero where the GPU leaves little to its doubles, or
// where the host is far from its peak.
double host_advantage(std::string_view method, const Array& a, const Array& b) {
  const Matrix first = a.last(2).matrix();
  const bool lone = a.count() == first.rows * first.columns;
  const int64_t least = std::min(first.rows, first.columns);
  if (method == "matmul") {
    const Matrix second = b.last(2).matrix();
    const bool emulated =
        lone && b.count() == second.rows * second.columns && std::min(least, second.columns) >= 128;
    return emulated ? 0 : 1;
  }
  if (!lone && least <= 256) return 0;
  // From here these are mixed or emulated.
  if (method == "lu" || method == "cholesky") return least > 1024 ? 0 : 0.5;
  if (method == "qr" || method == "substitution") return 0.5;
  // The reduction to a few diagonals waits for memory, which is slower on the host.
  return method == "svd" || method == "eigh" || method == "eig" ? 0.2 : 0;
}

}  // namespace

bool host_beats_slow_doubles(Rivals rivals, std::string_view method, const Array& a,
                             const Array& b) {
  // An operator has no data, and its entries may be most of the work.
  if (a.data == nullptr || a.rank < 2) return false;
  return host_advantage(method, a, b) * of_thread * rivals.threads >
         of_multiprocessor * rivals.multiprocessors;
}

}  // namespace towline
