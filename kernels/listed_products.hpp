// Many products of different sizes and precisions in one launch.
#pragma once

#include <span>

#include "core/base/function_ref.hpp"
#include "core/base/listed.hpp"
#include "kernels/kernels.hpp"

namespace towline::kernels {

// The driver takes a copy of this size from ordinary memory without waiting for the stream.
constexpr int64_t most_list_bytes = 64 << 10;

// A short list goes with the launch. `send` takes parts of a longer one to the device in the order
// of the stream, and says where they are.
void multiply_list(const Stream& stream, std::span<const ListedProduct> products, Type arithmetic,
                   FunctionRef<const void*(const void*, int64_t)> send);

}  // namespace towline::kernels
