// The loops that carry out one step of a formula on a block of elements.
#pragma once

#include "core/formula/program.hpp"

namespace towline::cpu {

constexpr int block_length = 256;

// Aligned, contiguous elements. The output is either one of the inputs or apart from them.
struct Operands {
  int count = 0;  // at most block_length
  std::array<const std::byte*, 3> in{};
  std::byte* out = nullptr;
};

using StepLoop = void (*)(const Operands&);

// For any step but a load or a number.
StepLoop loop_for(const formula::Step& step);

// A loop that calls the C library's vector functions, or null where it or the processor lacks them.
StepLoop vector_library_loop(formula::Op op, formula::Sort sort);

bool has_avx2();

}  // namespace towline::cpu
