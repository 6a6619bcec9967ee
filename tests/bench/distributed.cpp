// Times tow_mpi_solve on a random complex128 system, against ScaLAPACK's pzgesv called directly.
// Usage: mpirun -n RANKS mpi_benchmark N [REPEATS [DEVICE]]
// Both sides allocate their share and fill it with the same function. The peer's time is that of
// its best block size and grid. With a device other than cpu, Towline alone is timed.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "towline_mpi.h"

extern "C" {
void Cblacs_get(int context, int what, int* value);
void Cblacs_gridinit(int* context, const char* order, int rows, int columns);
void Cblacs_gridinfo(int context, int* rows, int* columns, int* row, int* column);
void Cblacs_gridexit(int context);
void pzgesv_(const int* n, const int* sides, void* a, const int* ia, const int* ja,
             const int* desc_a, int* pivots, void* b, const int* ib, const int* jb,
             const int* desc_b, int* info);
}

namespace {

using Number = std::complex<double>;
using Vector = std::vector<Number>;

int rank = 0;
int ranks = 1;
double seconds_filling = 0;

// So cheap that it hides none of the solver's cost.
Number entry(int64_t row, int64_t column) {
  uint64_t bits = ((column << 32) + row + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 32)) * 0xD6E8FEB86659FD93;
  bits = (bits ^ (bits >> 32)) * 0xD6E8FEB86659FD93;
  return {static_cast<int32_t>(bits >> 32) * 0x1p-31, static_cast<int32_t>(bits >> 8) * 0x1p-31};
}

int32_t fill(int64_t height, const int64_t* rows, int64_t width, const int64_t* columns,
             void* entries, void* /*data*/) {
  const double start = MPI_Wtime();
  auto* next = static_cast<Number*>(entries);
  for (int64_t j = 0; j < width; ++j) {
    for (int64_t i = 0; i < height; ++i) *next++ = entry(rows[i], columns[j]);
  }
  seconds_filling += MPI_Wtime() - start;
  return 0;
}

[[noreturn]] void stop(const char* message) {
  std::fprintf(stderr, "%s\n", message);
  std::exit(1);
}

// In units of sqrt(n) eps, where the promise is 30.
double backward_error(const Vector& b, const Vector& x) {
  const int n = static_cast<int>(b.size());
  const auto modulus = [](Number z) {
    return std::sqrt(z.real() * z.real() + z.imag() * z.imag());
  };
  Vector residual = rank == 0 ? b : Vector(n);
  double norm = 0;
  for (int j = rank; j < n; j += ranks) {
    double sum = 0;
    for (int i = 0; i < n; ++i) {
      const Number value = entry(i, j);
      residual[i] -= value * x[j];
      sum += modulus(value);
    }
    norm = std::max(norm, sum);
  }
  MPI_Allreduce(MPI_IN_PLACE, residual.data(), 2 * n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &norm, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  double above = 0;
  double below = 0;
  for (int i = 0; i < n; ++i) above += modulus(residual[i]), below += modulus(x[i]);
  return above / (norm * below * std::sqrt(n) * std::numeric_limits<double>::epsilon());
}

void solve_with_towline(const Vector& b, Vector& x, const char* device) {
  const tow_array sides = tow_vector(b.data(), TOW_COMPLEX128, std::ssize(b));
  const tow_array solution = tow_vector(x.data(), TOW_COMPLEX128, std::ssize(b));
  tow_options options = TOW_OPTIONS_INIT;
  options.device = device;
  if (tow_mpi_solve(nullptr, MPI_COMM_WORLD, std::ssize(b), fill, nullptr, &sides, &solution,
                    &options) != TOW_OK) {
    stop(tow_last_error());
  }
}

std::vector<int64_t> dealt(int n, int block, int parts, int part) {
  std::vector<int64_t> indices;
  for (int i = 0; i < n; ++i) {
    if (i / block % parts == part) indices.push_back(i);
  }
  return indices;
}

void solve_with_pzgesv(const Vector& b, Vector& x, int block, int height) {
  const int n = static_cast<int>(b.size());
  const int one = 1;
  int grid = 0, width = 0, row = 0, column = 0, info = 0;
  Cblacs_get(0, 0, &grid);
  Cblacs_gridinit(&grid, "R", height, ranks / height);
  Cblacs_gridinfo(grid, &height, &width, &row, &column);
  const std::vector<int64_t> rows = dealt(n, block, height, row);
  const std::vector<int64_t> columns = dealt(n, block, width, column);
  const int leading = std::max<int>(1, std::ssize(rows));
  const auto a = std::make_unique_for_overwrite<double[]>(2 * rows.size() * columns.size());
  fill(std::ssize(rows), rows.data(), std::ssize(columns), columns.data(), a.get(), nullptr);
  Vector share(leading);
  for (size_t i = 0; i < rows.size(); ++i) share[i] = b[rows[i]];
  std::vector<int> pivots(leading + block);
  const std::array desc_a{1, grid, n, n, block, block, 0, 0, leading};
  const std::array desc_b{1, grid, n, 1, block, block, 0, 0, leading};
  pzgesv_(&n, &one, a.get(), &one, &one, desc_a.data(), pivots.data(), share.data(), &one, &one,
          desc_b.data(), &info);
  if (info != 0) stop("pzgesv failed");
  std::ranges::fill(x, Number{});
  for (size_t i = 0; i < rows.size() && column == 0; ++i) x[rows[i]] = share[i];
  MPI_Allreduce(MPI_IN_PLACE, x.data(), 2 * n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  Cblacs_gridexit(grid);
}

struct Contender {
  std::string name;
  int block = 0;  // or 0 for Towline
  int height = 0;
  std::vector<double> seconds{};
  double filling = 0;
  double error = 0;

  double median() const {
    std::vector<double> sorted = seconds;
    std::ranges::sort(sorted);
    return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
  }
};

std::vector<Contender> contenders_on(const std::string& device) {
  std::vector<Contender> all{{"tow_mpi_solve on " + device}};
  for (int height = 1; height * height <= ranks && device == "cpu"; ++height) {
    if (ranks % height != 0) continue;
    for (const int block : {32, 64, 128}) {
      all.push_back({"pzgesv, block " + std::to_string(block) + ", grid " + std::to_string(height) +
                         " x " + std::to_string(ranks / height),
                     block, height});
    }
  }
  return all;
}

}  // namespace

int main(int count, char** arguments) {
  const int n = count > 1 ? std::atoi(arguments[1]) : 0;
  const int repeats = count > 2 ? std::atoi(arguments[2]) : 3;
  const char* const device = count > 3 ? arguments[3] : "cpu";
  if (n < 1 || repeats < 1) stop("usage: mpirun -n RANKS mpi_benchmark N [REPEATS [DEVICE]]");
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Vector b(n);
  for (int i = 0; i < n; ++i) b[i] = entry(i, n);

  std::vector<Contender> all = contenders_on(device);
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (Contender& each : all) {
      Vector x(n);
      seconds_filling = 0;
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      each.block == 0 ? solve_with_towline(b, x, device)
                      : solve_with_pzgesv(b, x, each.block, each.height);
      MPI_Barrier(MPI_COMM_WORLD);
      each.seconds.push_back(MPI_Wtime() - start);
      each.filling = seconds_filling;
      each.error = backward_error(b, x);
      if (!(each.error < 30)) stop((each.name + " gave a wrong answer").c_str());
    }
  }

  if (rank == 0) {
    std::printf("n = %d on %d ranks, median of %d\n", n, ranks, repeats);
    for (const Contender& each : all) {
      std::printf("%-32s %7.3f s (first %.3f, fill %.3f), backward error %.2f\n", each.name.c_str(),
                  each.median(), each.seconds[0], each.filling, each.error);
    }
    if (all.size() > 1) {
      const auto best =
          std::ranges::min_element(all.begin() + 1, all.end(), {}, &Contender::median);
      std::printf("Towline takes %.2f times the best pzgesv\n", all[0].median() / best->median());
    }
  }
  MPI_Finalize();
}
