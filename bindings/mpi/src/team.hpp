// The ranks of a call, and the rule that keeps them in step.
//
// Ranks meet before every collective operation, the engines' included, and nothing that can fail
// comes between the two. A rank that fails on its own goes to the next meeting with its message, so
// no one is left waiting for it, and all leave with the same SharedFailure.
#pragma once

#include <mpi.h>

#include <array>
#include <complex>
#include <span>
#include <vector>

#include "failure.hpp"

namespace towline::mpi {

// Fails unless MPI is running, and is of the family that this library was built for.
void require_running_mpi();

// What the exception being handled amounts to.
Finding current_finding() noexcept;

class Team {
 public:
  explicit Team(MPI_Comm comm);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  // A copy of the caller's, so that no message of ours meets one of theirs.
  MPI_Comm comm() const { return comm_; }

  // Runs `work`, and meets. Either no rank throws, or all throw the same SharedFailure.
  template <class Work>
  void together(const Work& work) {
    try {
      work();
    } catch (const SharedFailure&) {
      throw;
    } catch (...) {
      announce(current_finding());
    }
    meet();
  }

  void meet();

  // For long work on one's own: hears of another rank's failure, but waits for no one.
  void listen();

  // Each rank's value, by rank.
  template <class Value>
  std::vector<Value> gather(const Value& own) {
    std::vector<Value> all(size_);
    meet();
    check(MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, comm_));
    return all;
  }

  template <class Value>
  Value of_first_rank(Value value) {
    meet();
    check(MPI_Bcast(&value, sizeof value, MPI_BYTE, 0, comm_));
    return value;
  }

  // Adds up the ranks' values. All receive the same bits, and so take the same decisions.
  void add(std::span<float> values) { add(values.data(), values.size(), MPI_FLOAT); }
  void add(std::span<double> values) { add(values.data(), values.size(), MPI_DOUBLE); }
  void add(std::span<long double> values) { add(values.data(), values.size(), MPI_LONG_DOUBLE); }
  template <class Real>
  void add(std::span<std::complex<Real>> values) {
    add(std::span(reinterpret_cast<Real*>(values.data()), 2 * values.size()));
  }

  // The sum over the ranks that share this one's memory.
  double add_on_node(double value);

 private:
  enum class State { working, waiting, failed };

  static void check(int code);
  void add(void* values, size_t count, MPI_Datatype type);
  void post(State state);
  bool hear(const Finding& own);
  [[noreturn]] void announce(const Finding& own);

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  MPI_Request round_ = MPI_REQUEST_NULL;
  std::array<int, 2> news_{};  // the first rank that failed, and whether all have stopped working
};

}  // namespace towline::mpi
