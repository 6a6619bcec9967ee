// From a task to its algorithm.
#pragma once

#include "core/small/eigen.hpp"
#include "core/small/factors.hpp"
#include "core/small/singular.hpp"
#include "core/small/substitution.hpp"

namespace towline::small {

// Calls body(std::type_identity of the algorithm), for elements whose complex types are these.
template <template <class> class Complex = std::complex, class Body>
auto with_algorithm(const SmallTask& task, const Body& body) {
  return dispatch<Complex>(task.in[0].first.type, [&]<class T>(T) {
    switch (task.work) {
      case SmallWork::cholesky:
        return body(std::type_identity<Cholesky<T>>{});
      case SmallWork::lu:
      case SmallWork::judged_lu:  // which only a kernel of its own does
        return body(std::type_identity<Lu<T>>{});
      case SmallWork::substitution:
        return body(std::type_identity<Substitution<T>>{});
      case SmallWork::qr:
        return body(std::type_identity<Qr<T>>{});
      case SmallWork::eigen:
        return body(std::type_identity<Eigen<T>>{});
      default:
        return body(std::type_identity<Singular<T>>{});
    }
  });
}

}  // namespace towline::small
