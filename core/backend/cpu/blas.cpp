#include "core/backend/cpu/blas.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "core/platform/library.hpp"
#include "core/platform/memory.hpp"

namespace towline::blas {
namespace {

using Int = const int*;
using Flag = const char*;

struct Routines {
  void (*getrf)(Int m, Int n, void* a, Int lda, int* pivots, int* info);
  void (*gemm)(Flag, Flag, Int m, Int n, Int k, const void* alpha, const void* a, Int lda,
               const void* b, Int ldb, const void* beta, void* c, Int ldc);
  void (*trsm)(Flag side, Flag uplo, Flag trans, Flag diag, Int m, Int n, const void* alpha,
               const void* a, Int lda, void* b, Int ldb);
  void (*trsv)(Flag uplo, Flag trans, Flag diag, Int n, const void* a, Int lda, void* x, Int step);
};

struct OpenBlas {
  platform::Library library;
  std::array<Routines, 4> routines{};
  const char* (*configuration)() = nullptr;
};

// OpenBLAS ends the process when it cannot map a buffer, so make sure first that it can.
void check_address_space() {
  constexpr int64_t bytes = 192 << 20;
  std::byte* const pages = platform::map_pages(bytes);
  if (pages == nullptr) fail(TOW_ERROR_OUT_OF_MEMORY, "the host has no memory left for OpenBLAS");
  platform::unmap_pages(pages, bytes);
}

OpenBlas load() {
  check_address_space();
  const std::string& folder = platform::own_folder();
  const std::string file = platform::library_file("towline_blas");
  std::string path = folder + "/" + file;
  // A program that links the core statically lives in bin/.
  if (const auto beside = folder + "/../lib/" + file;
      !platform::file_exists(path) && platform::file_exists(beside)) {
    path = beside;
  }
  OpenBlas result;
  std::string problem;
  // OpenBLAS starts a thread for each core that it sees while it loads.
  platform::on_one_core([&] { result.library = platform::Library::open(path, problem); });
  if (!result.library) {
    fail(TOW_ERROR_DEVICE, "cpu: ", problem, "; keep ", file, " beside ",
         platform::library_file("towline"));
  }
  const auto find = [&](const std::string& name, auto*& function) {
    if (!result.library.find(("scipy_" + name).c_str(), function)) {
      fail(TOW_ERROR_DEVICE, "cpu: ", path, " lacks ", name, "; install Towline again");
    }
  };
  for (size_t type = 0; type < result.routines.size(); ++type) {
    const std::string letter(1, "sdcz"[type]);
    find(letter + "getrf_", result.routines[type].getrf);
    find(letter + "gemm_", result.routines[type].gemm);
    find(letter + "trsm_", result.routines[type].trsm);
    find(letter + "trsv_", result.routines[type].trsv);
  }
  find("openblas_get_config", result.configuration);
  void (*set_threads)(int) = nullptr;
  find("openblas_set_num_threads", set_threads);
  set_threads(1);
  return result;
}

const OpenBlas& open_blas() {
  static const OpenBlas loaded = load();
  return loaded;
}

// One thread's stay inside OpenBLAS.
class Visit : Immovable {
 public:
  explicit Visit(Type type) : routines_(open_blas().routines.at(static_cast<size_t>(type) - 1)) {
    // With more threads than its 128 buffers, OpenBLAS prints a warning.
    constexpr int most_inside = 120;
    static std::atomic<int> buffers{0};
    platform::Turnstile& turnstile = platform::until_finalised();
    while (true) {
      const int inside = turnstile.enter();
      if (inside == 0) fail(TOW_ERROR_DEVICE, "cpu: the process is exiting");
      if (inside <= buffers) return;
      turnstile.leave();
      if (inside > most_inside) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      } else {
        check_address_space();
        buffers = std::max(buffers.load(), inside);
      }
    }
  }
  ~Visit() { platform::until_finalised().leave(); }

  const Routines* operator->() const { return &routines_; }

 private:
  platform::ForkDelay delay_;  // OpenBLAS takes a lock for each buffer
  const Routines& routines_;
};

struct Dimensions {
  explicit Dimensions(const Matrix& a)
      : rows(to_int(a.rows)), columns(to_int(a.columns)), leading(to_int(a.leading())) {}
  int rows;
  int columns;
  int leading;
};

}  // namespace

void getrf(Matrix a, int32_t* pivots) {
  const Dimensions size(a);
  int info = 0;
  Visit(a.type)->getrf(&size.rows, &size.columns, a.data, &size.leading, pivots, &info);
  for (int k = 0; k < size.columns; ++k) --pivots[k];
}

void subtract_product(Matrix a, Matrix b, Matrix c) {
  if (c.empty() || a.empty()) return;
  const Dimensions left(a);
  const Dimensions right(b);
  const Dimensions out(c);
  dispatch(c.type, [&]<class T>(T) {
    const T one = 1;
    const T minus_one = -1;
    Visit(c.type)->gemm("N", "N", &out.rows, &out.columns, &left.columns, &minus_one, a.data,
                        &left.leading, b.data, &right.leading, &one, c.data, &out.leading);
  });
}

void solve_triangular(Matrix lu, Triangle triangle, Transpose transpose, Matrix x) {
  if (x.empty()) return;
  const Dimensions factor(lu);
  const Dimensions out(x);
  const Flag uplo = triangle == Triangle::upper ? "U" : "L";
  const Flag diag = triangle == Triangle::upper ? "N" : "U";
  const Flag trans = &"NTC"[static_cast<int>(transpose)];
  const Visit routines(x.type);
  // trsm packs the whole triangle first, which a column or two do not repay.
  if (x.columns <= 2) {
    const int step = 1;
    for (int64_t j = 0; j < x.columns; ++j) {
      routines->trsv(uplo, trans, diag, &out.rows, lu.data, &factor.leading, x.at(0, j), &step);
    }
    return;
  }
  dispatch(x.type, [&]<class T>(T) {
    const T one = 1;
    routines->trsm("L", uplo, trans, diag, &out.rows, &out.columns, &one, lu.data, &factor.leading,
                   x.data, &out.leading);
  });
}

std::string describe() {
  return text(open_blas().configuration(), " (", open_blas().library.path(), ")");
}

}  // namespace towline::blas
