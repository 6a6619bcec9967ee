#pragma once

#include "core/runtime/job.hpp"

namespace towline::ops {

void copy(Call& call, const Array& source, const Array& destination);

// For arrays that are not empty and do not overlap. Returns whether anything was staged.
bool copy_apart(Job& job, const Array& source, const Array& destination);

}  // namespace towline::ops
