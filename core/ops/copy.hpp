#pragma once

#include "core/runtime/call.hpp"

namespace towline::ops {

void copy(Call& call, const Array& source, const Array& destination);

}  // namespace towline::ops
