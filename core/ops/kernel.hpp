// Users' own kernels.
#pragma once

#include "core/backend/code.hpp"
#include "core/formula/parser.hpp"
#include "core/runtime/call.hpp"

namespace towline::ops {

// `log` receives what the compiler said, whether or not it succeeds.
uintptr_t compile_kernel(const Call& call, std::string_view source, std::string_view name,
                         std::string_view flags, std::string& log);

// `parameters` is null where the symbol tells them.
uintptr_t load_kernel(std::string_view image, std::string_view name, const char* parameters);

void launch_kernel(Call& call, uintptr_t handle, const Launch& launch,
                   std::span<const formula::Argument> arguments);

void release_kernel(uintptr_t kernel);

}  // namespace towline::ops
