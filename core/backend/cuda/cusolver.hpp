// cuSOLVER's functions, a handle on one stream, and what is done with them.
#pragma once

#include <cuda.h>
#include <cusolverDn.h>

#include "core/backend/cuda/api.hpp"
#include "core/backend/cuda/libraries.hpp"
#include "core/backend/decompositions.hpp"
#include "kernels/kernels.hpp"

namespace towline::cuda {

class Products;

#define TOWLINE_WITH_SIZE_QUERY(each, name) \
  each(cusolverDn##name);                   \
  each(cusolverDn##name##_bufferSize)

#define TOWLINE_CUSOLVER_FUNCTIONS(each)       \
  each(cusolverDnCreate);                      \
  each(cusolverDnDestroy);                     \
  each(cusolverDnSetStream);                   \
  TOWLINE_WITH_SIZE_QUERY(each, Xgeev);        \
  TOWLINE_WITH_SIZE_QUERY(each, Xgeqrf);       \
  TOWLINE_WITH_SIZE_QUERY(each, Xgesvd);       \
  TOWLINE_WITH_SIZE_QUERY(each, Xgesvdp);      \
  TOWLINE_WITH_SIZE_QUERY(each, Xgetrf);       \
  TOWLINE_WITH_SIZE_QUERY(each, XsyevBatched); \
  TOWLINE_WITH_SIZE_QUERY(each, Xsyevd);       \
  TOWLINE_WITH_SIZE_QUERY(each, Sorgqr);       \
  TOWLINE_WITH_SIZE_QUERY(each, Dorgqr);       \
  TOWLINE_WITH_SIZE_QUERY(each, Cungqr);       \
  TOWLINE_WITH_SIZE_QUERY(each, Zungqr);       \
  TOWLINE_WITH_SIZE_QUERY(each, Sormqr);       \
  TOWLINE_WITH_SIZE_QUERY(each, Dormqr);       \
  TOWLINE_WITH_SIZE_QUERY(each, Cunmqr);       \
  TOWLINE_WITH_SIZE_QUERY(each, Zunmqr)

struct Cusolver {
  Cusolver();

  TOWLINE_CUSOLVER_FUNCTIONS(TOWLINE_DECLARE_FUNCTION);
  Found found;
};

// Opens the library, which needs no GPU.
const Cusolver& cusolver();

cudaDataType data_type(Type type);

// The GPU's context must be current throughout. The stream must not be a Partition's: before CUDA
// 13.4 update 1, cuSOLVER can hang in a green context.
class SolverHandle : Immovable {
 public:
  explicit SolverHandle(CUstream stream);

  cusolverDnHandle_t get() const { return handle_.get(); }
  // False if a routine gave up, which some do on valid input, and another route must follow. Fails
  // if the GPU itself has.
  bool passed(cusolverStatus_t status) const;

 private:
  CUstream stream_;
  std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> handle_;
};

// The stream must outlive the result.
std::unique_ptr<Decompositions> decompositions_on(const kernels::Stream& stream,
                                                  Products& products);
// For a panel that is too tall for the registers of the whole GPU. Has finished when it returns.
void factor_with_cusolver(const kernels::Stream& stream, Matrix a, Pivots pivots);

}  // namespace towline::cuda
