#include "core/backend/cpu/interpreter_plan.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace towline::cpu {
namespace {

using formula::Op;
using formula::Program;
using formula::Slot;
using formula::Step;

bool is_block(Op op) { return op == Op::loop || op == Op::branch; }

Instruction instruction_for(const Step& step, const std::vector<Instruction>& earlier) {
  Instruction it{step, describe(step.op).operands};
  it.size = step.sort == formula::Sort::truth ? 1 : static_cast<int>(size_of(type_of(step.sort)));
  const auto is_constant = [&](int operand) { return earlier[operand].constant; };
  switch (step.op) {
    case Op::update:
      if (const auto op = static_cast<Op>(step.detail); op != Op::convert) {
        it.loop = loop_for({op, step.sort, step.sort});
      }
      break;
    case Op::load:
    case Op::variable:
    case Op::loop:
    case Op::branch:
    case Op::otherwise:
    case Op::close:
      break;
    case Op::number:
    case Op::literal:
    case Op::fetch:
    case Op::stray:
      it.constant = std::ranges::all_of(step.inputs(), is_constant);
      break;
    default:
      it.constant = std::ranges::all_of(step.inputs(), is_constant);
      it.loop = loop_for(step);
      it.scalar_loops = scalar_loops_for(step.op, step.from);
  }
  return it;
}

// Takes a product that has one use into the sum or difference that uses it.
void fuse(const Program& program, std::vector<Instruction>& all) {
  std::vector<int> uses(all.size());
  for (const Step& step : program.steps) {
    for (const int operand : step.inputs()) ++uses[operand];
  }
  int start = 0;  // of the steps that run together
  for (int index = 0; index < std::ssize(all); ++index) {
    const Step& step = program.steps[index];
    if (is_block(step.op) || step.op == Op::otherwise || step.op == Op::close) start = index;
    for (int k = 1; k >= 0 && (step.op == Op::add || step.op == Op::subtract); --k) {
      const int place = step.operands[k];
      const Instruction& product = all[place];
      if (product.step.op != Op::multiply || uses[place] > 1 || product.stored ||
          product.constant || place < start) {
        continue;
      }
      const Fusion fusion = step.op == Op::add ? Fusion::added
                            : k == 0           ? Fusion::less
                                               : Fusion::taken_from;
      Instruction& it = all[index];
      const ScalarLoops* const loops = fused_loops_for(fusion, step.from);
      if (loops == nullptr) break;
      it.step.operands = {product.step.operands[0], product.step.operands[1], step.operands[1 - k]};
      it.operands = 3;
      it.scalar_loops = loops;
      it.loop = loops->front();
      all[place].fused = true;
      break;
    }
  }
}

// Puts each instruction in its block, with those that pass its operands in.
class Nester {
 public:
  explicit Nester(Plan& plan) : plan_(plan) {}

  void add(int index) {
    const Op op = all()[index].step.op;
    if (all()[index].constant) return plan_.constants.push_back(index);
    if (op == Op::otherwise || op == Op::close) return close(op == Op::otherwise);
    for (int k = op == Op::update ? 1 : 0; k < all()[index].operands; ++k) {
      const int passed = within(all()[index].step.operands[k], packing_.size());
      all()[index].step.operands[k] = passed;
    }
    if (is_block(op)) {
      all()[index].packs = op == Op::branch || !all()[all()[index].step.operands[1]].constant;
      open(index, 0);
    } else {
      list(open_.size()).push_back(index);
    }
    all()[index].level = packing_.size();
  }

 private:
  struct Open {
    int instruction;
    int arm;
    std::map<int, int> passed{};
  };

  std::vector<Instruction>& all() { return plan_.instructions; }
  std::vector<int>& list(size_t depth) {
    if (depth == 0) return plan_.outermost;
    return all()[open_[depth - 1].instruction].blocks[open_[depth - 1].arm];
  }

  void open(int index, int arm) {
    open_.push_back({index, arm});
    if (all()[index].packs) packing_.push_back(open_.size());
    plan_.deepest = std::max(plan_.deepest, static_cast<int>(packing_.size()));
  }

  // A block takes its place once it is complete, and so after what was passed in for it.
  void close(bool reopens) {
    const int index = open_.back().instruction;
    open_.pop_back();
    if (all()[index].packs) packing_.pop_back();
    reopens ? open(index, 1) : list(open_.size()).push_back(index);
  }

  // The value as it is within so many blocks that pack.
  int within(int value, size_t level) {
    if (all()[value].constant || all()[value].level >= level) return value;
    const size_t depth = packing_[level - 1];
    std::map<int, int>& passed = open_[depth - 1].passed;
    if (const auto found = passed.find(value); found != passed.end()) return found->second;
    Instruction pass{{Op::convert, {}, {}, {within(value, level - 1)}}, 1, all()[value].size};
    pass.passes = true;
    const int index = static_cast<int>(all().size());
    all().push_back(pass);
    list(depth).push_back(index);
    return passed[value] = index;
  }

  Plan& plan_;
  std::vector<Open> open_;
  std::vector<size_t> packing_;  // the depths of the open blocks that pack
};

// A register is free again after the last use of its value, or after the block that holds that use.
class Allocator {
 public:
  explicit Allocator(Plan& plan) : plan_(plan), uses_(plan.instructions.size()) {
    find_last_users(plan.outermost);
    for (int value = 0; value < std::ssize(uses_); ++value) {
      const Instruction& it = plan.instructions[value];
      if (uses_[value].last_user < 0 || it.constant || it.stored) continue;
      uses_[value].next_ending = std::exchange(uses_[uses_[value].last_user].first_ending, value);
    }
    for (const int constant : plan.constants) plan.instructions[constant].home = plan.registers++;
    allocate(plan.outermost);
  }

 private:
  struct Use {
    int place = 0;  // in the order of running
    int last_user = -1;
    // The values whose last user it is are a linked list.
    int first_ending = -1;
    int next_ending = -1;
    int next_spare = -1;
  };

  void find_last_users(const std::vector<int>& block) {
    for (const int index : block) {
      const Instruction& it = plan_.instructions[index];
      uses_[index].place = ++place_;
      uses_[index].last_user = it.step.op == Op::update || is_block(it.step.op) ? index : -1;
      open_.push_back(index);
      for (const int operand : std::span(it.step.operands).first(it.operands)) {
        if (plan_.instructions[operand].step.op == Op::loop) continue;
        uses_[operand].last_user = *std::ranges::upper_bound(
            open_, uses_[operand].place, {}, [&](int each) { return uses_[each].place; });
      }
      for (const std::vector<int>& inner : it.blocks) find_last_users(inner);
      open_.pop_back();
    }
  }

  void allocate(const std::vector<int>& block) {
    for (const int index : block) {
      Instruction& it = plan_.instructions[index];
      it.home = spare_ < 0 ? plan_.registers++ : plan_.instructions[spare_].home;
      if (spare_ >= 0) spare_ = uses_[spare_].next_spare;
      for (const std::vector<int>& inner : it.blocks) allocate(inner);
      for (int value = uses_[index].first_ending; value >= 0; value = uses_[value].next_ending) {
        uses_[value].next_spare = std::exchange(spare_, value);
      }
    }
  }

  Plan& plan_;
  std::vector<Use> uses_;
  std::vector<int> open_;
  int spare_ = -1;  // the values whose registers are free again are a linked list too
  int place_ = 0;
};

}  // namespace

Plan::Plan(const Program& program, const Sweep& sweep) {
  instructions.reserve(program.steps.size());
  outermost.reserve(program.steps.size());
  in_place.reserve(program.slots.size());
  for (const Step& step : program.steps)
    instructions.push_back(instruction_for(step, instructions));
  for (size_t index = 0; index < program.slots.size(); ++index) {
    const Slot& slot = program.slots[index];
    const Track& track = sweep.tracks[index];
    if (slot.is_stored()) instructions[slot.step].stored = true;
    const bool wide = is_double(slot.type) || slot.type == Type::int64;
    in_place.push_back(slot.role != Slot::Role::index && track.strides[0] == size_of(slot.type) &&
                       track.is_aligned(wide ? Type::int64 : Type::int32));
  }
  if (program.relaxed) fuse(program, instructions);
  Nester nester(*this);
  for (int index = 0; index < std::ssize(program.steps); ++index) {
    if (!instructions[index].fused) nester.add(index);
  }
  const Allocator allocator(*this);
  // One function from a real array straight to another uses no register, which would limit a block.
  if (instructions.size() == 2 && instructions[0].step.op == Op::load &&
      instructions[1].loop != nullptr && in_place.size() == 2 && in_place[0] && in_place[1] &&
      program.slots[1].step == 1 && !instructions[0].stored && !is_complex(program.slots[0].type)) {
    length = 64 * block_length;
  }
}

}  // namespace towline::cpu
