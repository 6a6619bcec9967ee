#pragma once

#include <optional>

#include "core/formula/parser.hpp"
#include "core/runtime/call.hpp"

namespace towline::ops {

using formula::Argument;

// `result` is null for a formula that ends in an assignment.
void evaluate(Call& call, std::string_view text, std::span<const Argument> arguments,
              const Argument* result);

struct Description {
  std::optional<Argument> result;  // contiguous, and without data
  std::vector<int> written;        // the arguments that are assigned to
};

Description describe_formula(const Call& call, std::string_view text,
                             std::span<const Argument> arguments);

}  // namespace towline::ops
