// A library that factors a distributed matrix, with this rank's share of that matrix.
#pragma once

#include <memory>
#include <string>

#include "layout.hpp"
#include "request.hpp"

namespace towline::mpi {

// Rows and columns are local. `factor` and `solve` are collective, so the team meets just before.
class Engine {
 public:
  explicit Engine(const Layout& share) : layout(share) {}
  virtual ~Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Collective. It takes all the memory that it will need, before any entry is worked out.
  virtual void prepare(Team& team) = 0;
  virtual std::string device() const = 0;

  // Host memory for the tile that starts at this column, and word that it has been written.
  virtual void* tile(int64_t column) = 0;
  virtual void keep_tile(int64_t /*column*/, int64_t /*width*/) {}

  // A zero pivot is no failure: it is found on the diagonal.
  virtual void factor() = 0;
  virtual void read_diagonal(int64_t row, int64_t column, int64_t count, void* pivots) = 0;

  virtual int64_t most_sides() const = 0;  // in one solve
  virtual bool solves_adjoint() const = 0;
  // `share` is this rank's part of the right-hand sides, on the host, dealt out as the matrix is.
  virtual void solve(bool adjoint, int64_t sides, void* share) = 0;

  const Layout layout;
};

#ifdef TOWLINE_SCALAPACK
constexpr bool has_cpu_engine = true;
#else
constexpr bool has_cpu_engine = false;
#endif

std::unique_ptr<Engine> cpu_engine(const Team& team, const Request& request);
std::unique_ptr<Engine> gpu_engine(const Team& team, const Request& request);

}  // namespace towline::mpi
