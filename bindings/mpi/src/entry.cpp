// The exported functions, and their guard.
#include <chrono>
#include <limits>

#include "solve.hpp"
#include "towline_addon.h"

namespace towline::mpi {
namespace {

tow_report report_of(const Outcome& outcome, tow_status status, double seconds) {
  tow_report report = TOW_REPORT_INIT;
  report.status = status;
  report.seconds = seconds;
  report.rcond = outcome.rcond;
  report.failed_pivot = outcome.failed_pivot;
  report.residual = std::numeric_limits<double>::quiet_NaN();
  outcome.device.copy(report.device, sizeof report.device - 1);
  outcome.reason.copy(report.reason, sizeof report.reason - 1);
  if (!outcome.device.empty()) std::snprintf(report.method, sizeof report.method, "distributed lu");
  return report;
}

// `communicator` is asked only once MPI is known to be running.
template <class Communicator>
tow_status guarded_solve(Request request, const Communicator& communicator) noexcept {
  Caller caller(request);
  const auto start = std::chrono::steady_clock::now();
  Outcome outcome;
  Finding result;
  try {
    require_running_mpi();
    Team team(communicator());
    team.together([&] { request.examine(team); });
    solve(team, request, caller, outcome);
    result = outcome.warning;
    team.together([&] { caller.report_end(); });
  } catch (...) {
    result = current_finding();
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const tow_report report = report_of(outcome, result.status, elapsed.count());
  return tow_addon_record("mpi_solve", &report, result.message.data(), request.given_options);
}

}  // namespace
}  // namespace towline::mpi

using towline::mpi::guarded_solve;

tow_status tow_mpi_solve(tow_context context, MPI_Comm comm, int64_t n, tow_mpi_fill fill,
                         void* data, const tow_array* b, const tow_array* x,
                         const tow_options* options) {
  return guarded_solve({context, n, fill, data, b, x, options}, [&] { return comm; });
}

tow_status tow_mpi_solve_fortran(tow_context context, int32_t comm, int64_t n, tow_mpi_fill fill,
                                 void* data, const tow_array* b, const tow_array* x,
                                 const tow_options* options) {
  return guarded_solve({context, n, fill, data, b, x, options}, [&] { return MPI_Comm_f2c(comm); });
}

tow_status tow_mpi_operator_solve(tow_context context, MPI_Comm comm, tow_operator a,
                                  const tow_array* b, const tow_array* x,
                                  const tow_options* options) {
  return guarded_solve({context, 0, nullptr, nullptr, b, x, options, a}, [&] { return comm; });
}

tow_status tow_mpi_operator_solve_fortran(tow_context context, int32_t comm, tow_operator a,
                                          const tow_array* b, const tow_array* x,
                                          const tow_options* options) {
  return guarded_solve({context, 0, nullptr, nullptr, b, x, options, a},
                       [&] { return MPI_Comm_f2c(comm); });
}
