// What a call needs of the host: room, a turn among its threads, and floating-point modes.
#pragma once

#include <cfenv>
#include <chrono>

#include "request.hpp"

namespace towline::mpi {

// Linux grants more memory than it has, and kills a rank that then uses it. So the ranks of each
// node add up their needs first.
void require_room(Team& team, double bytes, const char* purpose);

// BLACS is not thread-safe, and two NCCL communicators on one GPU can deadlock. So a process
// factors one matrix at a time.
class Turn {
 public:
  Turn() = default;
  ~Turn() { give_up(); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  void take(Team& team);
  void give_up();

 private:
  bool held_ = false;
};

// Our work and the engines' run with default floating-point modes, and callbacks with the caller's.
class Caller {
 public:
  explicit Caller(const Request& request);
  ~Caller();
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  void fill(std::span<const int64_t> rows, std::span<const int64_t> columns, void* entries);
  void report(double fraction);
  void report_end();

 private:
  template <class Callback>
  int32_t call(const Callback& callback);

  const Request& request_;
  std::fenv_t modes_{};
  int cancel_state_ = 0;
  std::chrono::steady_clock::time_point next_report_;
};

}  // namespace towline::mpi
