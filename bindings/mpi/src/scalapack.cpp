// The engine on CPUs.
#include "engine.hpp"

#ifndef TOWLINE_SCALAPACK

std::unique_ptr<towline::mpi::Engine> towline::mpi::cpu_engine(const Team&, const Request&) {
  fail(TOW_ERROR_DEVICE, "cpu: libtowline_mpi was built without ScaLAPACK; install that, as with: ",
       "apt install libscalapack-openmpi-dev, and build it again");
}

#else

#include <sys/mman.h>

#include <cstring>
#include <limits>
#include <optional>

#include "host.hpp"
#include "numbers.hpp"

// ScaLAPACK has no header.
extern "C" {
int Csys2blacs_handle(MPI_Comm comm);
void Cfree_blacs_system_handle(int handle);
void Cblacs_gridinit(int* context, const char* order, int rows, int columns);
void Cblacs_freebuff(int context, int wait);
void Cblacs_gridexit(int context);

using Getrf = void(const int* m, const int* n, void* a, const int* ia, const int* ja,
                   const int* desc_a, int* pivots, int* info);
using Getrs = void(const char* transpose, const int* n, const int* sides, const void* a,
                   const int* ia, const int* ja, const int* desc_a, const int* pivots, void* b,
                   const int* ib, const int* jb, const int* desc_b, int* info, size_t length);
Getrf psgetrf_, pdgetrf_, pcgetrf_, pzgetrf_;
Getrs psgetrs_, pdgetrs_, pcgetrs_, pzgetrs_;
}

namespace towline::mpi {
namespace {

constexpr int one = 1;

// The faster for pzgesv on OpenBLAS, at n = 2500 to 3000 on 1 to 4 ranks; 128 was slower than both.
int64_t cpu_block(int64_t order, int ranks) {
  return order < 1500 * int64_t{Layout(order, 1, ranks, 0).across.parts} ? 32 : 64;
}

class Pages {
 public:
  Pages(size_t bytes, const char* purpose)
      : bytes_(std::max<size_t>(bytes, 1)),
        data_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (data_ == MAP_FAILED) {
      fail(TOW_ERROR_OUT_OF_MEMORY, "the host has no room for the ",
           Bytes{static_cast<double>(bytes)}, " of ", purpose, "; use more ranks");
    }
    madvise(data_, bytes_, MADV_HUGEPAGE);
  }
  ~Pages() { munmap(data_, bytes_); }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  size_t bytes_;
  void* data_;
};

class Scalapack : public Engine {
 public:
  Scalapack(const Team& team, const Request& request)
      : Engine({request.order, cpu_block(request.order, team.size()), team.size(), team.rank()}),
        comm_(team.comm()),
        type_(request.b->dtype) {}

  ~Scalapack() override {
    if (system_ < 0) return;
    Cblacs_freebuff(grid_, 1);
    Cblacs_gridexit(grid_);
    Cfree_blacs_system_handle(system_);
  }

  void prepare(Team& team) override {
    const int64_t block = layout.down.block;
    const auto share = static_cast<double>(layout.rows) * layout.columns * size_of(type_);
    // ScaLAPACK aborts if it cannot get its panels and their buffers.
    const int64_t panels = 4 * block * (layout.rows + layout.columns) * size_of(type_);
    require_room(team, share + panels, "the matrix");
    if (layout.rows * layout.columns > std::numeric_limits<int>::max()) {
      fail(TOW_ERROR_UNSUPPORTED, "a share of ", layout.rows, " x ", layout.columns,
           " is above ScaLAPACK's limit of 2147483647 entries; use more ranks");
    }
    a_.emplace(layout.rows * layout.columns * size_of(type_), "this rank's share of the matrix");
    spare_.emplace(panels, "this rank's panels");
    pivots_.resize(layout.rows + block);
  }

  std::string device() const override { return "cpu"; }

  void* tile(int64_t column) override { return entry(0, column); }

  void factor() override {
    spare_.reset();
    grid_ = system_ = Csys2blacs_handle(comm_);
    Cblacs_gridinit(&grid_, "C", layout.down.parts, layout.across.parts);
    const int n = static_cast<int>(layout.order);
    int info = 0;
    constexpr std::array getrf{psgetrf_, pdgetrf_, pcgetrf_, pzgetrf_};
    getrf[type_ - TOW_FLOAT32](&n, &n, a_->data(), &one, &one, describe(n).data(), pivots_.data(),
                               &info);
    if (info < 0) fail(TOW_ERROR_INTERNAL, "ScaLAPACK's getrf refused its argument ", -info);
  }

  void read_diagonal(int64_t row, int64_t column, int64_t count, void* pivots) override {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(static_cast<std::byte*>(pivots) + i * size_of(type_), entry(row + i, column + i),
                  size_of(type_));
    }
  }

  int64_t most_sides() const override { return 2048; }
  bool solves_adjoint() const override { return true; }

  void solve(bool adjoint, int64_t sides, void* share) override {
    const int n = static_cast<int>(layout.order);
    const int k = static_cast<int>(sides);
    int info = 0;
    constexpr std::array getrs{psgetrs_, pdgetrs_, pcgetrs_, pzgetrs_};
    getrs[type_ - TOW_FLOAT32](adjoint ? "C" : "N", &n, &k, a_->data(), &one, &one,
                               describe(n).data(), pivots_.data(), share, &one, &one,
                               describe(k).data(), &info, 1);
    if (info < 0) fail(TOW_ERROR_INTERNAL, "ScaLAPACK's getrs refused its argument ", -info);
  }

 private:
  std::byte* entry(int64_t row, int64_t column) const {
    return a_->data() + (row + column * layout.rows) * size_of(type_);
  }

  std::array<int, 9> describe(int columns) const {
    constexpr int dense = 1;
    const auto block = static_cast<int>(layout.down.block);
    const auto rows = static_cast<int>(layout.order);
    return {dense, grid_, rows, columns, block, block, 0, 0, static_cast<int>(layout.leading())};
  }

  MPI_Comm comm_;
  tow_dtype type_;
  std::optional<Pages> a_;
  std::optional<Pages> spare_;  // held for ScaLAPACK while fill runs
  std::vector<int> pivots_;
  int system_ = -1;
  int grid_ = -1;
};

}  // namespace

std::unique_ptr<Engine> cpu_engine(const Team& team, const Request& request) {
  return std::make_unique<Scalapack>(team, request);
}

}  // namespace towline::mpi

#endif
