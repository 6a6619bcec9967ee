// Whether the host's cores beat a GPU that has slow double precision. All of it is an estimate.
#pragma once

#include <string_view>

#include "core/base/array.hpp"

namespace towline {

struct Rivals {
  int multiprocessors;
  int threads;
};

// For a method of the report's, on host arrays in double precision. `b` counts only in a product.
bool host_beats_slow_doubles(Rivals rivals, std::string_view method, const Array& a,
                             const Array& b);

}  // namespace towline
