// cuSOLVER's LU.
#include <algorithm>
#include <vector>

#include "core/backend/cuda/cusolver.hpp"
#include "core/backend/cuda/host.hpp"
#include "core/backend/cuda/scratch.hpp"

namespace towline::cuda {
namespace {

void copy(CUstream stream, void* to, const void* from, size_t bytes) {
  call("a copy", api().cuMemcpyAsync, address_of(to), address_of(from), bytes, stream);
  check(api().cuStreamSynchronize(stream), "cuSOLVER's LU");
}

bool is_finite(const kernels::Stream& stream, Matrix a) {
  std::vector<ColumnSize> sizes(a.columns);
  Scratch scratch(stream.handle);
  auto* const on_device = scratch.reserve<ColumnSize>(a.columns);
  kernels::measure_columns(stream, a, on_device);
  copy(stream.handle, sizes.data(), on_device, sizes.size() * sizeof(ColumnSize));
  return std::ranges::all_of(sizes, [](auto& size) { return size.first_not_finite < 0; });
}

bool has_cusolver() {
  try {
    cusolver();
    return true;
  } catch (const Error& error) {
    if (error.status() != TOW_ERROR_DEVICE) throw;
    return false;
  }
}

// Gives the pivots, counted from 1, or else false and leaves `panel` as it was. Nothing is kept:
// beside the update of so tall a matrix, a handle and a copy cost nothing.
bool factor(const kernels::Stream& stream, Matrix panel, std::vector<int64_t>& wide) {
  // Before CUDA 13.4 update 1, cuSOLVER counts the offset of a column in 32 bits.
  if (panel.rows * panel.columns > INT32_MAX || !has_cusolver()) return false;
  const SolverHandle handle(stream.handle);
  Scratch room(stream.handle);
  const Matrix a = Matrix::column_major(room.reserve<std::byte>(panel.bytes()), panel.type,
                                        panel.rows, panel.columns);
  kernels::copy(stream, panel, a);
  const cudaDataType type = data_type(a.type);
  size_t device_bytes = 0;
  size_t host_bytes = 0;
  if (!handle.passed(cusolver().cusolverDnXgetrf_bufferSize(handle.get(), nullptr, a.rows,
                                                            a.columns, type, a.data, a.leading(),
                                                            type, &device_bytes, &host_bytes))) {
    return false;
  }
  std::vector<std::byte> on_host(host_bytes);
  Scratch workspace(stream.handle);
  Scratch results(stream.handle);
  auto* const interchanges = results.reserve<int64_t>(a.columns + 1);
  if (!handle.passed(cusolver().cusolverDnXgetrf(
          handle.get(), nullptr, a.rows, a.columns, type, a.data, a.leading(), interchanges, type,
          workspace.reserve<std::byte>(static_cast<int64_t>(device_bytes)), device_bytes,
          on_host.data(), host_bytes, reinterpret_cast<int*>(interchanges + a.columns)))) {
    return false;
  }
  kernels::copy(stream, a, panel);
  copy(stream.handle, wide.data(), interchanges, wide.size() * sizeof(int64_t));
  return true;
}

}  // namespace

void factor_with_cusolver(const kernels::Stream& stream, Matrix a, Pivots pivots) {
  std::vector<int64_t> wide(a.columns);
  std::vector<int32_t> rows(a.columns);
  // cuSOLVER can lose a NaN or hang on one, so such a panel is left as it is.
  if (!is_finite(stream, a) || factor(stream, a, wide)) {
    for (int64_t k = 0; k < a.columns; ++k) {
      rows[k] = to_int(pivots.first + std::clamp(wide[k] - 1, k, a.rows - 1));
    }
  } else {
    HostRoute host(stream.handle);
    host.queue().factor_panel(host.output(a, a), {rows.data(), pivots.first, a.columns});
    host.deliver();
  }
  copy(stream.handle, pivots.rows, rows.data(), rows.size() * sizeof(int32_t));
}

}  // namespace towline::cuda
