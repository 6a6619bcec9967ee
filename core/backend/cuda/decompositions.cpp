// cuSOLVER's decompositions.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/backend/cuda/cusolver.hpp"
#include "core/backend/cuda/host.hpp"
#include "core/backend/cuda/products.hpp"
#include "core/base/scalar.hpp"
#include "core/platform/memory.hpp"
#include "kernels/entries.hpp"

namespace towline::cuda {
namespace {

cusolverEigMode_t mode_for(bool vectors) {
  return vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

// For the routines that have a name for each type: body(zero, orgqr, its query, ormqr, its query).
template <class Body>
auto with_reflectors(Type type, const Body& body) {
  const Cusolver& all = cusolver();
  switch (type) {
    case Type::float32:
      return body(float{}, all.cusolverDnSorgqr, all.cusolverDnSorgqr_bufferSize,
                  all.cusolverDnSormqr, all.cusolverDnSormqr_bufferSize);
    case Type::float64:
      return body(double{}, all.cusolverDnDorgqr, all.cusolverDnDorgqr_bufferSize,
                  all.cusolverDnDormqr, all.cusolverDnDormqr_bufferSize);
    case Type::complex64:
      return body(float2{}, all.cusolverDnCungqr, all.cusolverDnCungqr_bufferSize,
                  all.cusolverDnCunmqr, all.cusolverDnCunmqr_bufferSize);
    default:
      return body(double2{}, all.cusolverDnZungqr, all.cusolverDnZungqr_bufferSize,
                  all.cusolverDnZunmqr, all.cusolverDnZunmqr_bufferSize);
  }
}

Matrix borrow(Lender lend, Type type, int64_t rows, int64_t columns) {
  return Matrix::column_major(lend(rows * columns * size_of(type)), type, rows, columns);
}

// The general eigensolver works on the host too, and passes its data through this many times.
class PinnedWorkspace : Immovable {
 public:
  explicit PinnedWorkspace(const CUstream& stream) : stream_(stream) {}
  ~PinnedWorkspace() { release(); }

  std::byte* reserve(int64_t bytes) {
    if (bytes <= bytes_) return pages_.get();
    release();
    pages_ = platform::own_pages(bytes);
    bytes_ = bytes;
    platform::withhold_from_children(pages_.get(), bytes);
    // If the driver refuses, they serve as ordinary memory.
    pinned_ = api().cuMemHostRegister(pages_.get(), bytes, 0) == CUDA_SUCCESS;
    return pages_.get();
  }

 private:
  void release() noexcept {
    if (std::exchange(bytes_, 0) == 0) return;
    api().cuStreamSynchronize(stream_);
    if (pinned_) api().cuMemHostUnregister(pages_.get());
  }

  const CUstream& stream_;
  std::shared_ptr<std::byte> pages_;
  int64_t bytes_ = 0;
  bool pinned_ = false;
};

// How a routine ended. One that refused has changed nothing.
enum class Ending { done, refused, failed };

// Where cuSOLVER gives up, does not converge, or gives a NaN or skewed vectors, LAPACK starts
// again.
class SolverDecompositions : public Decompositions {
 public:
  SolverDecompositions(const kernels::Stream& stream, Products& products)
      : stream_(stream), products_(products), handle_(stream.handle), pinned_(stream.handle) {}

  void factor_qr(Matrix a, Matrix tau, Lender lend) override {
    const cudaDataType type = data_type(a.type);
    const Matrix kept = keep_if_small(a, lend);
    const Ending ending =
        run(lend, cusolver().cusolverDnXgeqrf_bufferSize, cusolver().cusolverDnXgeqrf, a.rows,
            a.columns, type, a.data, a.leading(), type, tau.data, type);
    if (ending == Ending::done) return;
    HostRoute host(stream_.handle);
    host.queue().decompositions().factor_qr(restart(host, ending, a, kept), host.output(tau),
                                            host.lender());
    host.deliver();
  }

  void form_q(Matrix q, Matrix tau, Lender lend) override {
    const Matrix kept = keep_if_small(q, lend);
    const Ending ending =
        with_reflectors(q.type, [&]<class T>(T, auto orgqr, auto query, auto, auto) {
          return run_typed<T>(lend, query, orgqr, to_int(q.rows), to_int(q.columns),
                              to_int(tau.rows), q.as<T>(), to_int(q.leading()), tau.as<T>());
        });
    if (ending == Ending::done) return;
    HostRoute host(stream_.handle);
    host.queue().decompositions().form_q(restart(host, ending, q, kept), host.input(tau),
                                         host.lender());
    host.deliver();
  }

  void apply_q(Matrix reflectors, Matrix tau, bool adjoint, Matrix b, Lender lend) override {
    const cublasOperation_t flipped = is_complex(b.type) ? CUBLAS_OP_C : CUBLAS_OP_T;
    const Matrix kept = keep_if_small(b, lend);
    const Ending ending =
        with_reflectors(b.type, [&]<class T>(T, auto, auto, auto ormqr, auto query) {
          return run_typed<T>(lend, query, ormqr, CUBLAS_SIDE_LEFT, adjoint ? flipped : CUBLAS_OP_N,
                              to_int(b.rows), to_int(b.columns), to_int(tau.rows),
                              reflectors.as<T>(), to_int(reflectors.leading()), tau.as<T>(),
                              b.as<T>(), to_int(b.leading()));
        });
    if (ending == Ending::done) return;
    HostRoute host(stream_.handle);
    host.queue().decompositions().apply_q(host.input(reflectors), host.input(tau), adjoint,
                                          restart(host, ending, b, kept), host.lender());
    host.deliver();
  }

  bool hermitian_eigen(Matrix a, Matrix values, bool vectors, Lender lend) override {
    const cudaDataType type = data_type(a.type);
    const Matrix kept = copy_of(a, lend);
    const Ending ending =
        run(lend, cusolver().cusolverDnXsyevd_bufferSize, cusolver().cusolverDnXsyevd,
            mode_for(vectors), CUBLAS_FILL_MODE_LOWER, a.rows, type, a.data, a.leading(),
            data_type(values.type), values.data, type);
    if (ending == Ending::done && are_finite({values}, lend) && (!vectors || is_unitary(a, lend))) {
      return true;
    }
    HostRoute host(stream_.handle);
    const bool converged = host.queue().decompositions().hermitian_eigen(
        host.output(a, kept), host.output(values), vectors, host.lender());
    host.deliver();
    return converged;
  }

  std::vector<bool> hermitian_eigen_each(Stack a, Matrix values, bool vectors,
                                         Lender lend) override {
    const cudaDataType type = data_type(a.first.type);
    const int64_t n = a.first.rows;
    std::vector<int> codes(a.count, 1);
    const auto bytes = static_cast<int64_t>(std::span(codes).size_bytes());
    auto* const on_device = reinterpret_cast<int*>(lend(bytes));
    // It has a code for each matrix, and their number comes last.
    const auto query = [&](auto... arguments) {
      return cusolver().cusolverDnXsyevBatched_bufferSize(arguments..., a.count);
    };
    const auto syev = [&](auto handle, auto parameters, auto mode, auto half, auto order, auto of_a,
                          void* data, auto leading, auto of_w, void* w, auto working, void* near,
                          size_t near_bytes, void* far, size_t far_bytes, int* /*info*/) {
      return cusolver().cusolverDnXsyevBatched(handle, parameters, mode, half, order, of_a, data,
                                               leading, of_w, w, working, near, near_bytes, far,
                                               far_bytes, on_device, a.count);
    };
    if (run(lend, query, syev, mode_for(vectors), CUBLAS_FILL_MODE_LOWER, n, type, a.first.data, n,
            data_type(values.type), values.data, type) != Ending::done) {
      return std::vector<bool>(a.count);
    }
    copy_and_wait(codes.data(), on_device, bytes);
    const std::vector<ColumnSize> sizes = measure(values, lend);
    std::vector<bool> sound = vectors ? are_unitary(a, lend) : std::vector(a.count, true);
    for (int64_t k = 0; k < a.count; ++k)
      sound[k] = sound[k] && codes[k] == 0 && sizes[k].first_not_finite < 0;
    return sound;
  }

  bool general_eigen(Matrix a, Matrix values, Matrix vectors, Lender lend) override {
    const cudaDataType type = data_type(a.type);
    const Matrix kept = copy_of(a, lend);
    const Ending ending =
        run(lend, cusolver().cusolverDnXgeev_bufferSize, cusolver().cusolverDnXgeev,
            mode_for(false), mode_for(!vectors.empty()), a.rows, type, a.data, a.leading(),
            data_type(values.type), values.data, type, nullptr, a.rows, type, vectors.data,
            std::max(vectors.leading(), a.rows), type);
    if (ending == Ending::done && are_finite({values, vectors}, lend)) return true;
    HostRoute host(stream_.handle);
    const bool converged = host.queue().decompositions().general_eigen(
        host.input(kept), host.output(values), host.output(vectors), host.lender());
    host.deliver();
    return converged;
  }

  bool singular(Matrix a, const SingularFactors& factors, Lender lend) override {
    const auto is_sound = [&] {
      return are_finite({factors.s}, lend) && is_unitary(factors.u, lend) &&
             is_unitary(factors.vh, lend);
    };
    const Matrix copy = copy_of(a, lend);
    if (singular_by_polar(copy, factors, lend) && is_sound()) return true;
    kernels::copy(stream_, a, copy);
    if (singular_by_qr(copy, factors, lend) && is_sound()) return true;
    HostRoute host(stream_.handle);
    const bool converged = host.queue().decompositions().singular(
        host.input(a), {host.output(factors.u), host.output(factors.s), host.output(factors.vh)},
        host.lender());
    host.deliver();
    return converged;
  }

 private:
  // Two to four times as fast as the QR iteration on an H100, and as accurate, unless a is nearly
  // singular. cuSOLVER then fails, or perturbs a by up to its norm, or, before CUDA 13.3 update 1,
  // loses accuracy; and this gives false.
  bool singular_by_polar(Matrix a, const SingularFactors& factors, Lender lend) {
    const int64_t n = a.rows;
    const bool vectors = !factors.u.empty();
    const Matrix u = vectors ? factors.u : borrow(lend, a.type, n, n);
    const Matrix v = borrow(lend, a.type, n, n);
    const cudaDataType type = data_type(a.type);
    double perturbation = 0;
    const auto gesvdp = [&](auto... arguments) {
      return cusolver().cusolverDnXgesvdp(arguments..., &perturbation);
    };
    const Ending ending =
        run(lend, cusolver().cusolverDnXgesvdp_bufferSize, gesvdp, mode_for(vectors), 1, n, n, type,
            a.data, n, data_type(factors.s.type), factors.s.data, type, u.data, u.leading(), type,
            v.data, n, type);
    if (ending != Ending::done || perturbation != 0) return false;
    const std::vector<ColumnSize> s =
        measure(Matrix::column_major(factors.s.data, factors.s.type, 1, n), lend);
    if (s.back().largest <= s.front().largest * std::pow(epsilon_of(a.type), 0.75)) return false;
    if (!vectors) return true;
    kernels::copy(stream_, v.transposed(), factors.vh);
    if (is_complex(a.type)) kernels::conjugate(stream_, factors.vh);
    return true;
  }

  bool singular_by_qr(Matrix a, const SingularFactors& factors, Lender lend) {
    const int64_t n = a.rows;
    const cudaDataType type = data_type(a.type);
    const auto job = static_cast<signed char>(factors.u.empty() ? 'N' : 'S');
    return run(lend, cusolver().cusolverDnXgesvd_bufferSize, cusolver().cusolverDnXgesvd, job, job,
               n, n, type, a.data, a.leading(), data_type(factors.s.type), factors.s.data, type,
               factors.u.data, std::max(factors.u.leading(), n), type, factors.vh.data,
               std::max(factors.vh.leading(), n), type) == Ending::done;
  }

  Matrix copy_of(Matrix a, Lender lend) const {
    const Matrix copy = borrow(lend, a.type, a.rows, a.columns);
    kernels::copy(stream_, a, copy);
    return copy;
  }

  // QR's routines do not iterate, so they are unlikely to fail once they have taken the sizes.
  // Copies of a large matrix would more than halve the size that fits.
  Matrix keep_if_small(Matrix a, Lender lend) const {
    constexpr int64_t most_bytes = int64_t{64} << 20;
    return a.bytes() <= most_bytes ? copy_of(a, lend) : Matrix{};
  }

  // The stand-in for a, with what it held before the routine.
  static Matrix restart(HostRoute& host, Ending ending, Matrix a, Matrix kept) {
    if (ending == Ending::failed && kept.empty()) {
      fail(TOW_ERROR_DEVICE, "cuda: cuSOLVER's QR gave up on this matrix; use the CPU for it");
    }
    return host.output(a, kept.empty() ? a : kept);
  }

  std::vector<ColumnSize> measure(Matrix a, Lender lend) const {
    std::vector<ColumnSize> sizes(a.columns);
    const size_t bytes = sizes.size() * sizeof(ColumnSize);
    std::byte* const on_device = lend(static_cast<int64_t>(bytes));
    kernels::measure_columns(stream_, a, reinterpret_cast<ColumnSize*>(on_device));
    copy_and_wait(sizes.data(), on_device, bytes);
    return sizes;
  }

  bool are_finite(std::initializer_list<Matrix> results, Lender lend) const {
    const auto is_finite = [](const ColumnSize& size) { return size.first_not_finite < 0; };
    return std::ranges::all_of(results, [&](Matrix a) {
      return a.empty() || std::ranges::all_of(measure(a, lend), is_finite);
    });
  }

  // By one probe. In CUDA 13.0, the eigenvectors of a matrix of ones can be far from orthogonal.
  std::vector<bool> are_unitary(Stack q, Lender lend) const {
    const Type type = q.first.type;
    const int64_t n = q.first.columns;
    const Matrix probes = borrow(lend, type, n, q.count);
    const Matrix images = borrow(lend, type, q.first.rows, q.count);
    dispatch(type, [&]<class T>(T) {
      std::vector<T> entries(n * q.count);
      for (int64_t i = 0; i < n * q.count; ++i) {
        entries[i] = i < n ? number_as<T>(std::sin(1 + 1e3 * std::sqrt(i))) : entries[i - n];
      }
      copy_and_wait(probes.data, entries.data(), probes.bytes());
    });
    const auto each = [](Matrix all) {
      return Stack{all.column_range(0, 1), all.columns, all.column_stride};
    };
    products_.multiply({q, each(probes), each(images)});
    products_.multiply(
        {q, each(images), each(probes), Transpose::conjugate, Transpose::none, 1, -1});
    std::vector<bool> unitary;
    for (const ColumnSize& error : measure(probes, lend)) {
      unitary.push_back(error.first_not_finite < 0 &&
                        error.largest <= 10 * static_cast<double>(n) * epsilon_of(type));
    }
    return unitary;
  }
  bool is_unitary(Matrix q, Lender lend) const {
    return q.empty() || are_unitary(alone(q), lend).front();
  }

  void copy_and_wait(void* to, const void* from, size_t bytes) const {
    call("cuSOLVER's work", api().cuMemcpyAsync, address_of(to), address_of(from), bytes,
         stream_.handle);
    check_after(api().cuStreamSynchronize(stream_.handle), "cuSOLVER's work");
  }

  // Asks for the workspaces, runs the routine, and waits for it.
  template <class Query, class Routine, class... Arguments>
  Ending run(Lender lend, Query query, Routine routine, Arguments... arguments) {
    size_t device_bytes = 0;
    size_t host_bytes = 0;
    if (!handle_.passed(query(handle_.get(), nullptr, arguments..., &device_bytes, &host_bytes))) {
      return Ending::refused;
    }
    std::byte* const on_host = pinned_.reserve(static_cast<int64_t>(host_bytes));
    std::byte* const on_device = lend(static_cast<int64_t>(device_bytes));
    int* const info = cleared_info(lend);
    const cusolverStatus_t status = routine(handle_.get(), nullptr, arguments..., on_device,
                                            device_bytes, on_host, host_bytes, info);
    if (!handle_.passed(status)) return Ending::failed;
    int outcome = 0;
    copy_and_wait(&outcome, info, sizeof outcome);
    return outcome == 0 ? Ending::done : Ending::failed;
  }

  template <class T, class Query, class Routine, class... Arguments>
  Ending run_typed(Lender lend, Query query, Routine routine, Arguments... arguments) {
    int length = 0;  // which a large matrix can overflow
    if (!handle_.passed(query(handle_.get(), arguments..., &length)) || length < 0) {
      return Ending::refused;
    }
    auto* const work = reinterpret_cast<T*>(lend(length * int64_t{sizeof(T)}));
    const cusolverStatus_t status =
        routine(handle_.get(), arguments..., work, length, cleared_info(lend));
    return handle_.passed(status) ? Ending::done : Ending::failed;
  }

  int* cleared_info(Lender lend) const {
    std::byte* const info = lend(sizeof(int));
    call("cuMemsetD8Async", api().cuMemsetD8Async, address_of(info), uint8_t{0}, sizeof(int),
         stream_.handle);
    return reinterpret_cast<int*>(info);
  }

  const kernels::Stream& stream_;
  Products& products_;
  SolverHandle handle_;
  PinnedWorkspace pinned_;
};

}  // namespace

std::unique_ptr<Decompositions> decompositions_on(const kernels::Stream& stream,
                                                  Products& products) {
  return std::make_unique<SolverDecompositions>(stream, products);
}

}  // namespace towline::cuda
