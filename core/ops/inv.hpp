#pragma once

#include <optional>

#include "core/ops/factors.hpp"

namespace towline::ops {

void inv(Call& call, const Array& a, const Array& inverse);

// Writes the inverse that factors in full precision give, if it passes the call's checks.
void deliver_inverse(Job& job, const Factors& factors, const Array& inverse);

// For a column-major matrix in the job's memory, which the inverse replaces.
// Empty if a pivot is zero.
std::optional<Matrix> invert_unchecked(Job& job, Matrix a);

}  // namespace towline::ops
