// towline_mpi.hpp, on any number of ranks.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <towline_mpi.hpp>
#include <vector>

namespace {

constexpr int64_t order = 131;

void check(bool holds, const char* behaviour) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", behaviour);
  std::exit(1);
}

void run(int rank) {
  bool throws = false;
  // Twice the matrix that moves each element up one place.
  const auto a = towline::Operator::from_function<double>(
      [&](const towline::Indices& rows, const towline::Indices& columns, double* entries) {
        if (throws) throw std::range_error("no such panel");
        for (const int64_t j : columns) {
          for (const int64_t i : rows) *entries++ = j == (i + 1) % order ? 2 : 0;
        }
      },
      order, order);
  std::vector<double> b(order), x(order), wanted(order);
  for (int i = 0; i < order; ++i) b[i] = 2 * i, wanted[(i + 1) % order] = i;
  towline::mpi_solve(MPI_COMM_WORLD, a, b, x);
  check(x == wanted, "the solution");

  for (const double tolerance : {1e-6, 0.0}) {
    towline::Options options;
    if (rank == 0) options.tolerance = tolerance;
    try {
      towline::mpi_solve(MPI_COMM_WORLD, a, b, x, options);
      check(false, "a tolerance is refused");
    } catch (const towline::Error& error) {
      check(error.status() == TOW_ERROR_UNSUPPORTED, "every rank hears of one rank's tolerance");
    }
  }

  throws = rank == 0;
  try {
    towline::mpi_solve(MPI_COMM_WORLD, a, b, x);
    check(false, "an exception ends the call");
  } catch (const std::range_error&) {
    check(throws, "its own rank gets the exception");
  } catch (const towline::Error& error) {
    check(!throws && error.status() == TOW_ERROR_CANCELLED, "the others are cancelled");
  }
}

}  // namespace

int main() try {
  int rank = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  run(rank);
  MPI_Finalize();
  if (rank == 0) std::puts("3 passed, 0 failed");
} catch (const std::exception& error) {
  check(false, error.what());
}
