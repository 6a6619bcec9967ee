// Towline over MPI, for C++17 and later. Link with -ltowline_mpi -ltowline.
#ifndef TOWLINE_MPI_HPP
#define TOWLINE_MPI_HPP

#include "towline.hpp"
#include "towline_mpi.h"

namespace towline {
inline namespace v0 {

// Solves a x = b over the ranks of comm, each of which gives the same operator and the same b. If
// a's function throws, its rank gets that exception, and the others an Error.
inline void mpi_solve(MPI_Comm comm, const Operator& a, const View& b, const View& x,
                      const Options& options = {}) {
  // A zero would be thrown here and leave the other ranks waiting. The library refuses any other.
  Options sent = options;
  if (sent.tolerance == 0.0) sent.tolerance = 1;
  detail::Operators::call(a, sent, [&](const tow_options* raw) {
    return tow_mpi_operator_solve(options.context, comm, a, &b.get(), &x.get(), raw);
  });
}

}  // namespace v0
}  // namespace towline

#endif
