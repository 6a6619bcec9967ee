// cuBLAS on one stream.
#pragma once

#include <cuda.h>

#include "core/backend/cuda/libraries.hpp"
#include "core/backend/queue.hpp"
#include "kernels/residues.hpp"
#include "kernels/split.hpp"

struct cublasContext;

namespace towline::cuda {

// Opens the library, which needs no GPU.
const Found& find_cublas();

// Explains why one of NVIDIA's libraries did not start, which its own status seldom does.
[[noreturn]] void fail_in_library(CUstream stream, const char* what, int status);

// The GPU's context must be current throughout.
class Blas : Immovable {
 public:
  // A `multiprocessors` of zero stands for all of them.
  Blas(CUstream stream, int multiprocessors);
  ~Blas();

  void move_to(CUstream stream, int multiprocessors) noexcept;

  // The library's own number, such as 130100 in CUDA 13.0 update 2.
  int version() const { return version_; }

  void multiply(const Product& product);
  // c -= a b, for operands of 16 bits, where c's real and imaginary parts count as rows.
  void subtract_split_product(kernels::Splitting splitting, float a_scale, const uint16_t* a,
                              int64_t a_leading, const uint16_t* b, int64_t depth, Matrix c);
  // Each line of a with each of b, into a matrix with a row for each line of a.
  void multiply_bytes(kernels::BytePlanes a, kernels::BytePlanes b, int32_t* sums);
  void solve_triangular(Side side, const Triangular& t, Matrix x);

 private:
  void check(int status, const char* what) const;
  void run_product(FunctionRef<int()> product);

  CUstream stream_;
  cublasContext* handle_ = nullptr;
  int multiprocessors_ = 0;
  int version_ = 0;
};

}  // namespace towline::cuda
