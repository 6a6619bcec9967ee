#include "core/backend/cuda/cusolver.hpp"

#include "core/backend/cuda/blas.hpp"

namespace towline::cuda {

Cusolver::Cusolver()
    : found(find_library(Nvidia::cusolver, [this](const platform::Library& library) {
        const char* missing = nullptr;
        TOWLINE_CUSOLVER_FUNCTIONS(TOWLINE_FIND_FUNCTION);
        return missing;
      })) {}

const Cusolver& cusolver() { return table_of<Cusolver>(); }

cudaDataType data_type(Type type) {
  if (is_complex(type)) return is_double(type) ? CUDA_C_64F : CUDA_C_32F;
  return is_double(type) ? CUDA_R_64F : CUDA_R_32F;
}

SolverHandle::SolverHandle(CUstream stream)
    : stream_(stream), handle_(nullptr, cusolver().cusolverDnDestroy) {
  static constinit std::atomic_flag created_before;
  cusolverDnHandle_t handle = nullptr;
  const cusolverStatus_t status = cusolver().cusolverDnCreate(&handle);
  if (!created_before.test_and_set()) close_driver_first_at_exit();
  if (status == CUSOLVER_STATUS_SUCCESS) handle_.reset(handle);
  if (status != CUSOLVER_STATUS_SUCCESS || fault_point() ||
      cusolver().cusolverDnSetStream(handle, stream) != CUSOLVER_STATUS_SUCCESS) {
    fail_in_library(stream, "cusolverDnCreate", status);
  }
}

bool SolverHandle::passed(cusolverStatus_t status) const {
  if (status == CUSOLVER_STATUS_SUCCESS && !fault_point()) return true;
  check(api().cuStreamSynchronize(stream_), "cuSOLVER's work");
  return false;
}

}  // namespace towline::cuda
