#include "core/backend/cuda/solver.hpp"

#include <cusolverDn.h>

#include <algorithm>
#include <vector>

#include "core/backend/cuda/blas.hpp"
#include "core/backend/cuda/scratch.hpp"

namespace towline::cuda {
namespace {

#define TOWLINE_CUSOLVER_FUNCTIONS(each) \
  each(cusolverDnCreate);                \
  each(cusolverDnDestroy);               \
  each(cusolverDnSetStream);             \
  each(cusolverDnXgetrf);                \
  each(cusolverDnXgetrf_bufferSize)

struct Cusolver {
  Cusolver()
      : found(find_library(
            "libcusolver.so.12",
            {"libnvJitLink.so.13", "libcublasLt.so.13", "libcublas.so.13", "libcusparse.so.12"},
            [this](const platform::Library& library) {
              const char* missing = nullptr;
              TOWLINE_CUSOLVER_FUNCTIONS(TOWLINE_FIND_FUNCTION);
              return missing;
            })) {}

  TOWLINE_CUSOLVER_FUNCTIONS(TOWLINE_DECLARE_FUNCTION);
  Found found;
};

cudaDataType data_type(Type type) {
  if (is_complex(type)) return is_double(type) ? CUDA_C_64F : CUDA_C_32F;
  return is_double(type) ? CUDA_R_64F : CUDA_R_32F;
}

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

// Gives the pivots, counted from 1. Nothing is kept: beside the update of so tall a matrix, a
// handle costs nothing.
std::vector<int64_t> factor(CUstream stream, Matrix a) {
  static constinit std::atomic_flag created_before;
  const auto& cusolver = table_of<Cusolver>();
  const auto require = [&](cusolverStatus_t status, const char* what) {
    if (status != CUSOLVER_STATUS_SUCCESS) fail_in_library(stream, what, status);
  };
  cusolverDnHandle_t handle = nullptr;
  require(cusolver.cusolverDnCreate(&handle), "cusolverDnCreate");
  const std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> owner(
      handle, cusolver.cusolverDnDestroy);
  if (!created_before.test_and_set()) close_driver_first_at_exit();
  require(cusolver.cusolverDnSetStream(handle, stream), "cusolverDnSetStream");

  const cudaDataType type = data_type(a.type);
  size_t device_bytes = 0;
  size_t host_bytes = 0;
  require(cusolver.cusolverDnXgetrf_bufferSize(handle, nullptr, a.rows, a.columns, type, a.data,
                                               a.leading(), type, &device_bytes, &host_bytes),
          "cuSOLVER's LU");
  std::vector<std::byte> on_host(host_bytes);
  std::vector<int64_t> wide(a.columns);
  Scratch workspace(stream);
  Scratch results(stream);
  auto* const interchanges = results.reserve<int64_t>(a.columns + 1);
  require(cusolver.cusolverDnXgetrf(
              handle, nullptr, a.rows, a.columns, type, a.data, a.leading(), interchanges, type,
              workspace.reserve<std::byte>(static_cast<int64_t>(device_bytes)), device_bytes,
              on_host.data(), host_bytes, reinterpret_cast<int*>(interchanges + a.columns)),
          "cuSOLVER's LU");
  copy(stream, wide.data(), interchanges, wide.size() * sizeof(int64_t));
  return wide;
}

}  // namespace

const Found& find_cusolver() { return table_of<Cusolver>().found; }

void factor_with_cusolver(const kernels::Stream& stream, Matrix a, Pivots pivots) {
  // cuSOLVER can lose a NaN or hang on one, so such a panel is left as it is.
  const std::vector<int64_t> wide =
      is_finite(stream, a) ? factor(stream.handle, a) : std::vector<int64_t>(a.columns);
  std::vector<int32_t> rows(a.columns);
  for (int64_t k = 0; k < a.columns; ++k) {
    rows[k] = to_int(pivots.first + std::clamp(wide[k] - 1, k, a.rows - 1));
  }
  copy(stream.handle, pivots.rows, rows.data(), rows.size() * sizeof(int32_t));
}

}  // namespace towline::cuda
