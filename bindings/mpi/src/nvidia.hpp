// The functions of cuSOLVERMp, and of the NCCL, CUDA runtime and driver that it loads. They are
// declared here so that building needs none of NVIDIA's headers. Each returns zero on success.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace towline::mpi {

struct Nvidia {
  using Handle = void*;
  using Uuid = std::array<char, 16>;
  struct NcclId {
    std::array<char, 128> bytes;
  };
  // cudaMemcpyDefault, CUBLAS_OP_N and CUSOLVERMP_GRID_MAPPING_COL_MAJOR.
  static constexpr int by_address = 4, no_transpose = 0, down_columns = 0;

  int (*cuDeviceGet)(int* device, int index);
  int (*cuDeviceGetUuid_v2)(Uuid* uuid, int device);
  int (*cuDevicePrimaryCtxRetain)(Handle* context, int device);
  int (*cuDevicePrimaryCtxRelease_v2)(int device);
  int (*cuCtxPushCurrent_v2)(Handle context);
  int (*cuCtxPopCurrent_v2)(Handle* context);

  const char* (*cudaGetErrorString)(int code);
  int (*cudaStreamCreate)(Handle* stream);
  int (*cudaStreamSynchronize)(Handle stream);
  int (*cudaStreamDestroy)(Handle stream);
  int (*cudaMemsetAsync)(void* to, int byte, size_t bytes, Handle stream);
  int (*cudaMemcpyAsync)(void* to, const void* from, size_t bytes, int kind, Handle stream);
  int (*cudaMemcpy2DAsync)(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                           size_t width, size_t height, int kind, Handle stream);

  const char* (*ncclGetErrorString)(int code);
  int (*ncclGetUniqueId)(NcclId* id);
  int (*ncclCommInitRank)(Handle* comm, int ranks, NcclId id, int rank);
  int (*ncclCommDestroy)(Handle comm);
  int (*ncclCommAbort)(Handle comm);

  int (*cusolverMpCreate)(Handle* solver, int device, Handle stream);
  int (*cusolverMpDestroy)(Handle solver);
  int (*cusolverMpGetVersion)(Handle solver, int* version);
  int (*cusolverMpCreateDeviceGrid)(Handle solver, Handle* grid, Handle comm, int32_t rows,
                                    int32_t columns, int mapping);
  int (*cusolverMpDestroyGrid)(Handle grid);
  int (*cusolverMpCreateMatrixDesc)(Handle* matrix, Handle grid, int type, int64_t rows,
                                    int64_t columns, int64_t block_rows, int64_t block_columns,
                                    uint32_t first_row, uint32_t first_column, int64_t leading);
  int (*cusolverMpDestroyMatrixDesc)(Handle matrix);
  int (*cusolverMpGetrf_bufferSize)(Handle solver, int64_t m, int64_t n, void* a, int64_t ia,
                                    int64_t ja, Handle desc_a, void* pivots, int type,
                                    size_t* on_device, size_t* on_host);
  int (*cusolverMpGetrf)(Handle solver, int64_t m, int64_t n, void* a, int64_t ia, int64_t ja,
                         Handle desc_a, void* pivots, int type, void* device_work, size_t on_device,
                         void* host_work, size_t on_host, void* info);
  int (*cusolverMpGetrs_bufferSize)(Handle solver, int transpose, int64_t n, int64_t sides,
                                    const void* a, int64_t ia, int64_t ja, Handle desc_a,
                                    const void* pivots, void* b, int64_t ib, int64_t jb,
                                    Handle desc_b, int type, size_t* on_device, size_t* on_host);
  int (*cusolverMpGetrs)(Handle solver, int transpose, int64_t n, int64_t sides, const void* a,
                         int64_t ia, int64_t ja, Handle desc_a, const void* pivots, void* b,
                         int64_t ib, int64_t jb, Handle desc_b, int type, void* device_work,
                         size_t on_device, void* host_work, size_t on_host, void* info);
};

// Opens the library, which then stays open. Fails with the places tried and the cure.
Nvidia open_nvidia();

}  // namespace towline::mpi
