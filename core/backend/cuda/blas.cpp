#include "core/backend/cuda/blas.hpp"

#include <cublas_v2.h>

#include "core/backend/cuda/api.hpp"

namespace towline::cuda {
namespace {

#define TOWLINE_IN_FOUR_TYPES(each, name) \
  each(cublasS##name);                    \
  each(cublasD##name);                    \
  each(cublasC##name);                    \
  each(cublasZ##name)
#define TOWLINE_CUBLAS_FUNCTIONS(each)             \
  each(cublasCreate);                              \
  each(cublasDestroy);                             \
  each(cublasGetVersion);                          \
  each(cublasSetSmCountTarget);                    \
  each(cublasSetStream);                           \
  TOWLINE_IN_FOUR_TYPES(each, gemm);               \
  TOWLINE_IN_FOUR_TYPES(each, gemmStridedBatched); \
  TOWLINE_IN_FOUR_TYPES(each, trsm)

struct Cublas {
  Cublas()
      : found(find_library(Nvidia::cublas, [this](const platform::Library& library) {
          const char* missing = nullptr;
          TOWLINE_FIND_FUNCTION(cublasGemmEx);
          TOWLINE_CUBLAS_FUNCTIONS(TOWLINE_FIND_FUNCTION);
          return missing;
        })) {}

  TOWLINE_CUBLAS_FUNCTIONS(TOWLINE_DECLARE_FUNCTION);
  // The header overloads this one.
  cublasStatus_t (*cublasGemmEx)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                 int, const void*, const void*, cudaDataType, int, const void*,
                                 cudaDataType, int, const void*, void*, cudaDataType, int,
                                 cublasComputeType_t, cublasGemmAlgo_t) = nullptr;
  Found found;
};

const Cublas& cublas() { return table_of<Cublas>(); }

// Calls `body` with a zero of cuBLAS's type and with that type's routine.
cublasStatus_t with_one_of(Type type, const auto& body, auto s, auto d, auto c, auto z) {
  if (is_complex(type)) return is_double(type) ? body(double2{}, z) : body(float2{}, c);
  return is_double(type) ? body(0.0, d) : body(0.0F, s);
}

#define TOWLINE_ROUTINES(name) \
  cublas().cublasS##name, cublas().cublasD##name, cublas().cublasC##name, cublas().cublasZ##name

cublasFillMode_t fill_of(const Triangular& t) {
  return t.half == Half::upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
}

cublasDiagType_t diagonal_of(const Triangular& t) {
  return t.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
}

cublasOperation_t operation_of(Transpose transpose) {
  if (transpose == Transpose::none) return CUBLAS_OP_N;
  return transpose == Transpose::plain ? CUBLAS_OP_T : CUBLAS_OP_C;
}

template <class T>
T scalar_as(std::complex<double> value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value.real());
  } else {
    using Part = decltype(T::x);
    return {static_cast<Part>(value.real()), static_cast<Part>(value.imag())};
  }
}

void fail_if_lost_or_full(CUstream stream, const char* what) {
  constexpr size_t needed = size_t{256} << 20;  // by a handle, its workspace and its kernels
  note_if_lost(api().cuStreamQuery(stream));
  check_not_lost();
  size_t free = 0;
  size_t total = 0;
  check(api().cuMemGetInfo(&free, &total), what);
  if (free < needed) check(CUDA_ERROR_OUT_OF_MEMORY, what);
}

}  // namespace

const Found& find_cublas() { return cublas().found; }

void fail_in_library(CUstream stream, const char* what, int status) {
  fail_if_lost_or_full(stream, what);
  fail(TOW_ERROR_DEVICE, "cuda: ", what, " failed with status ", status,
       "; see whether NVIDIA's libraries all come from one release of CUDA");
}

void Blas::check(int status, const char* what) const {
  if (status == CUBLAS_STATUS_SUCCESS && !fault_point()) return;
  fail_if_lost_or_full(stream_, what);
  fail(TOW_ERROR_DEVICE, "cuda: ", what, " gave up with status ", status, "; use the CPU for this");
}

// A Partition is a green context, which cuBLAS supports only from CUDA 13.3. A product that it will
// not launch there has written nothing, and gets the whole GPU.
void Blas::run_product(FunctionRef<int()> product) {
  int status = product();
  if (status != CUBLAS_STATUS_SUCCESS && multiprocessors_ > 0) {
    const auto [confined, multiprocessors] = std::pair(stream_, multiprocessors_);
    cuda::check(api().cuStreamSynchronize(confined), "the GPU's work");
    move_to(CU_STREAM_PER_THREAD, 0);
    status = product();
    move_to(confined, multiprocessors);
    cuda::check(api().cuStreamSynchronize(CU_STREAM_PER_THREAD), "the GPU's work");
  }
  check(status, "cuBLAS's product");
}

Blas::Blas(CUstream stream, int multiprocessors) : stream_(stream) {
  static constinit std::atomic_flag created_before;
  const cublasStatus_t status = cublas().cublasCreate(&handle_);
  if (!created_before.test_and_set()) close_driver_first_at_exit();
  if (status != CUBLAS_STATUS_SUCCESS) fail_in_library(stream, "cublasCreate", status);
  cublas().cublasGetVersion(handle_, &version_);
  move_to(stream, multiprocessors);
}

// These two refuse only a null handle or a negative count.
// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has opened the library.
void Blas::move_to(CUstream stream, int multiprocessors) noexcept {
  stream_ = stream;
  multiprocessors_ = multiprocessors;
  cublas().cublasSetStream(handle_, stream);
  cublas().cublasSetSmCountTarget(handle_, multiprocessors);
}

Blas::~Blas() { cublas().cublasDestroy(handle_); }

void Blas::multiply(const Product& product) {
  const Matrix& a = product.a.first;
  const Matrix& b = product.b.first;
  const Matrix& c = product.c.first;
  const cublasOperation_t on_a = operation_of(product.transpose_a);
  const cublasOperation_t on_b = operation_of(product.transpose_b);
  const auto one = [&]<class T>(T, auto gemm) {
    const std::array factors{scalar_as<T>(product.alpha), scalar_as<T>(product.beta)};
    return gemm(handle_, on_a, on_b, to_int(c.rows), to_int(c.columns), to_int(product.depth()),
                &factors[0], a.as<T>(), leading_of(a), b.as<T>(), leading_of(b), &factors[1],
                c.as<T>(), leading_of(c));
  };
  const auto many = [&]<class T>(T, auto gemm) {
    constexpr int64_t size = sizeof(T);
    const std::array factors{scalar_as<T>(product.alpha), scalar_as<T>(product.beta)};
    return gemm(handle_, on_a, on_b, to_int(c.rows), to_int(c.columns), to_int(product.depth()),
                &factors[0], a.as<T>(), leading_of(a), product.a.stride / size, b.as<T>(),
                leading_of(b), product.b.stride / size, &factors[1], c.as<T>(), leading_of(c),
                product.c.stride / size, to_int(product.c.count));
  };
  run_product([&] {
    return product.c.count == 1 ? with_one_of(c.type, one, TOWLINE_ROUTINES(gemm))
                                : with_one_of(c.type, many, TOWLINE_ROUTINES(gemmStridedBatched));
  });
}

void Blas::subtract_split_product(kernels::Splitting splitting, float a_scale, const uint16_t* a,
                                  int64_t a_leading, const uint16_t* b, int64_t depth, Matrix c) {
  // Tensor cores round their sums towards zero after every 16 products. That loses 0.36 epsilon of
  // a sum that is, on average, half of the final one. Giving it back saves refinement some steps.
  const double roundings =
      static_cast<double>(depth) / 16 / static_cast<double>(terms_of(splitting));
  const double lost = splitting == kernels::Splitting::halves ? 0.18 * 0x1p-23 * roundings : 0;
  const auto alpha = static_cast<float>(-kernels::scale_of(splitting) / a_scale * (1 + lost));
  const float beta = 1;
  const cudaDataType type = splitting == kernels::Splitting::halves ? CUDA_R_16F : CUDA_R_16BF;
  const int64_t parts = is_complex(c.type) ? 2 : 1;
  run_product([&] {
    return cublas().cublasGemmEx(
        handle_, CUBLAS_OP_N, CUBLAS_OP_N, to_int(c.rows * parts), to_int(c.columns), to_int(depth),
        &alpha, a, type, to_int(a_leading), b, type, to_int(depth), &beta, c.data, CUDA_R_32F,
        to_int(c.leading() * parts), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  });
}

void Blas::multiply_bytes(kernels::BytePlanes a, kernels::BytePlanes b, int32_t* sums) {
  const int32_t alpha = 1;
  const int32_t beta = 0;
  const int depth = to_int(a.length);
  run_product([&] {
    return cublas().cublasGemmEx(handle_, CUBLAS_OP_T, CUBLAS_OP_N, to_int(a.lines),
                                 to_int(b.lines), depth, &alpha, a.data, CUDA_R_8I, depth, b.data,
                                 CUDA_R_8I, depth, &beta, sums, CUDA_R_32I, to_int(a.lines),
                                 CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT);
  });
}

void Blas::solve_triangular(Side side, const Triangular& t, Matrix x) {
  const auto run = [&]<class T>(T, auto trsm) {
    const T one = scalar_as<T>(1);
    return trsm(handle_, side == Side::left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT, fill_of(t),
                operation_of(t.transpose), diagonal_of(t), to_int(x.rows), to_int(x.columns), &one,
                t.matrix.as<T>(), leading_of(t.matrix), x.as<T>(), leading_of(x));
  };
  check(with_one_of(x.type, run, TOWLINE_ROUTINES(trsm)), "cuBLAS's triangular solve");
}

}  // namespace towline::cuda
