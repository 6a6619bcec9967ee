// A large triangular solve with too few columns to give each thread its own.
#pragma once

#include "core/backend/queue.hpp"

namespace towline::cpu {

constexpr int64_t most_in_substitution = 4;

// The threads share the triangle, which is read once for all of x's columns.
void substitute(Matrix lu, Triangle triangle, Transpose transpose, Matrix x,
                const HostShare& share);

}  // namespace towline::cpu
