#include "core/formula/program.hpp"

#include <algorithm>
#include <utility>

namespace towline::formula {

double Program::cost() const {
  if (looped_cost > 0) return looped_cost;
  int tenths = 0;
  for (const Step& step : steps) tenths += step.cost();
  return 0.1 * tenths + 0.2 * static_cast<double>(slots.size());
}

bool Program::has(Op op) const { return std::ranges::count(steps, op, &Step::op) > 0; }

bool Program::has(Slot::Role role) const {
  return std::ranges::count(slots, role, &Slot::role) > 0;
}

uint64_t Program::axes_of(const Step& step, std::span<const uint64_t> earlier) const {
  uint64_t axes = 0;
  for (const int operand : step.inputs()) axes |= earlier[operand];
  if (step.op == Op::axis) axes |= uint64_t{1} << ranges[step.detail].bit;
  if (step.op == Op::sum) axes &= ~(uint64_t{1} << ranges[steps[step.operands[1]].detail].bit);
  return axes;
}

void Program::prune() {
  // The new place of each step and then of each slot. A step that is kept is first marked with 0.
  std::vector<int> places(steps.size() + slots.size(), -1);
  const std::span new_step = std::span(places).first(steps.size());
  const std::span new_slot = std::span(places).last(slots.size());
  for (const Slot& slot : slots) {
    if (slot.is_stored()) new_step[slot.step] = 0;
  }
  for (size_t index = steps.size(); index-- > 0;) {
    if (new_step[index] < 0) continue;
    for (const int operand : steps[index].inputs()) new_step[operand] = 0;
  }
  const std::vector<Slot> old_slots = std::exchange(slots, {});
  const std::vector<Number> old_numbers = std::exchange(numbers, {});
  slots.reserve(old_slots.size());
  numbers.reserve(old_numbers.size());
  int kept = 0;
  for (size_t index = 0; index < steps.size(); ++index) {
    if (new_step[index] < 0) continue;
    Step step = steps[index];
    if (step.op == Op::load || step.op == Op::fetch) {
      int& slot = step.op == Op::load ? step.operands[0] : step.detail;
      if (new_slot[slot] < 0) {
        new_slot[slot] = static_cast<int>(slots.size());
        slots.push_back(old_slots[slot]);
      }
      slot = new_slot[slot];
    } else if (step.op == Op::number) {
      numbers.push_back(old_numbers[step.operands[0]]);
      step.operands[0] = static_cast<int>(numbers.size() - 1);
    }
    for (size_t k = 0; k < step.inputs().size(); ++k) step.operands[k] = new_step[step.operands[k]];
    new_step[index] = kept;
    steps[kept++] = step;
  }
  steps.resize(kept);
  for (Slot slot : old_slots) {
    if (!slot.is_stored()) continue;
    slot.step = new_step[slot.step];
    slots.push_back(slot);
  }
}

}  // namespace towline::formula
