// Turns a formula's types into those of math.hpp.
#pragma once

#include "core/formula/math.hpp"
#include "core/formula/program.hpp"

namespace towline::formula {

// Calls `body` with a zero of the type.
template <class Body>
decltype(auto) dispatch_sort(Sort sort, Body&& body) {
  if (sort == Sort::truth) return body(math::Truth{});
  if (sort == Sort::int32) return body(math::Int32{});
  if (sort == Sort::int64) return body(math::Int64{});
  return dispatch<math::Complex>(type_of(sort), body);
}

template <class T>
constexpr Kind kind_for = math::is_complex<T> ? complexes
                          : math::is_real<T>  ? reals
                          : sizeof(T) == 1    ? truths
                                              : integers;

}  // namespace towline::formula
