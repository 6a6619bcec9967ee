// The loops that carry out one step of a formula on a block of elements.
#pragma once

#include "core/backend/cpu/wide.hpp"
#include "core/formula/program.hpp"

namespace towline::cpu {

constexpr int block_length = 256;

// Aligned, contiguous elements. The output is either one of the inputs or apart from them.
struct Operands {
  int count = 0;  // at most block_length, but for a function of one real operand
  std::array<const std::byte*, 3> in{};
  std::byte* out = nullptr;
};

using StepLoop = void (*)(const Operands&);

// For a conversion, or one of TOWLINE_OPERATIONS.
StepLoop loop_for(const formula::Step& step);

// Bit k of a loop's place says that its operand k is one number, and not a block. Not all are.
using ScalarLoops = std::array<StepLoop, 7>;
// With one rounding: a*b + c, a*b - c and c - a*b.
enum class Fusion { added, less, taken_from };

// These are null for the operations, types and processors that have none.
const ScalarLoops* scalar_loops_for(formula::Op op, formula::Sort sort);
const ScalarLoops* fused_loops_for(Fusion fusion, formula::Sort sort);
StepLoop cis_loop(formula::Sort sort);

// A loop that calls the C library's vector functions, or null where it or the processor lacks them.
StepLoop vector_library_loop(formula::Op op, formula::Sort sort);

}  // namespace towline::cpu
