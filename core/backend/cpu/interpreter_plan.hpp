// What all threads of the interpreter share: each step's loop, its register and its block.
#pragma once

#include "core/backend/cpu/step_loops.hpp"
#include "core/base/sweep.hpp"

namespace towline::cpu {

// The first ones stand for the program's steps, and have their numbers.
//
// An arm, or a loop whose length differs from element to element, runs only on the elements that
// take it, and packs those together. A value from outside comes in through an instruction that
// `passes` it, and one goes out through an update.
struct Instruction {
  formula::Step step;  // its operands are instructions
  int operands = 0;
  int size = 0;  // of one value
  StepLoop loop = nullptr;
  const ScalarLoops* scalar_loops = nullptr;
  int home = -1;  // its register
  bool passes = false;
  bool constant = false;  // the same for all elements, so that a thread works it out once
  bool stored = false;
  bool packs = false;
  bool fused = false;                        // into its user, so that it never runs
  size_t level = 0;                          // how many blocks that pack it is within
  std::array<std::vector<int>, 2> blocks{};  // a loop's body, or a branch's arms
};

struct Plan {
  Plan(const formula::Program& program, const Sweep& sweep);

  std::vector<Instruction> instructions;
  std::vector<int> constants;
  std::vector<int> outermost;
  std::vector<uint8_t> in_place;  // for each slot: whether a loop can use a run as it lies
  int registers = 0;
  int deepest = 0;  // of the blocks that pack
  int length = block_length;
};

}  // namespace towline::cpu
