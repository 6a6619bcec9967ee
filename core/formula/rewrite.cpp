#include "core/formula/rewrite.hpp"

#include <algorithm>

#include "core/formula/facts.hpp"
#include "core/formula/weak.hpp"

namespace towline::formula {
namespace {

using Role = Slot::Role;

// A sum of fewer terms takes one thread less time than it takes to start another kernel.
constexpr double least_shared = 2048;
constexpr double least_in_share = 32;
// On one core. A GPU's thread takes some 30 times as long, and its kernel cannot be interrupted.
constexpr double most_nanoseconds_in_share = 2e5;

// Adds steps to a program.
class Editor {
 public:
  // Starts with all of the model but its outputs, or with no steps either.
  Editor(const Bound& model, bool keeps_steps) : bound(model), old_(model.program) {
    std::erase_if(bound.program.slots, [](const Slot& slot) { return slot.is_stored(); });
    for (int step = 0; step < std::ssize(old_.steps); ++step) renamed.push_back(step);
    if (!keeps_steps) bound.program.steps.clear();
  }

  int add(const Step& step) {
    bound.program.steps.push_back(step);
    return static_cast<int>(bound.program.steps.size() - 1);
  }
  // One of the model's steps again, on what its operands have become.
  void repeat(int index) {
    Step step = old_.steps[index];
    for (size_t k = 0; k < step.inputs().size(); ++k) step.operands[k] = renamed[step.operands[k]];
    renamed[index] = add(step);
  }
  Sort sort(int step) const { return bound.program.steps[step].sort; }
  int apply(Op op, int a, int b = 0) { return add({op, sort(a), sort(a), {a, b}}); }
  int convert(int a, Sort to) { return sort(a) == to ? a : add({Op::convert, to, sort(a), {a}}); }
  int integer(int64_t value, bool literal) {
    const int place = static_cast<int>(bound.program.numbers.size());
    bound.program.numbers.push_back(Weak::integer(value).as(Sort::int64));
    return add({Op::number, Sort::int64, Sort::int64, {place}, literal ? 0 : place + 1});
  }
  int base() { return integer(bound.index_base, true); }
  int index(int axis) {
    bound.program.slots.push_back({Role::index, Type::int64, axis});
    return load(static_cast<int>(bound.program.slots.size() - 1));
  }
  int load(int slot) {
    const Sort sort = sort_of(bound.program.slots[slot].type);
    return add({Op::load, sort, sort, {slot}});
  }
  int axis(int first, int end, const Range& range) {
    bound.program.ranges.push_back(range);
    const int place = static_cast<int>(bound.program.ranges.size() - 1);
    return add({Op::axis, Sort::int64, Sort::int64, {first, end}, place});
  }
  // An axis over the subscripts of a length.
  int axis(int64_t length, int bit) {
    const int first = base();
    return axis(first, integer(length + bound.index_base, false), {bit});
  }
  // An axis of length 1 takes any subscript.
  int fetch(const Array& table, std::span<const int> subscripts) {
    int last = 0;
    for (int axis = 0; axis < table.rank; ++axis) {
      const int value = table.shape[axis] == 1 ? base() : subscripts[axis];
      last = add({Op::subscript, Sort::int64, Sort::int64, {value, axis > 0 ? last : value}, axis});
    }
    const Sort sort = sort_of(table.type);
    return add({Op::fetch, sort, sort, {last}, bound.add(Role::table, table)});
  }
  void store(const Array& output, int step) {
    bound.add(Role::write, output, convert(step, sort_of(output.type)));
  }
  Bound finish() {
    bound.program.prune();
    return std::move(bound);
  }

  Bound bound;
  std::vector<int> renamed;

 private:
  const Program& old_;
};

// How an axis is shared out. Each share takes every `width`th term of a run of `width` * `terms`.
struct Cut {
  int64_t shares = 1;
  int64_t terms = 0;
  int width = 1;
};

// Whether the sum runs along the rows of a table that holds most of its terms.
bool follows_memory(const Bound& bound, const Facts& facts, int sum) {
  const Program& program = bound.program;
  const int axis = program.steps[sum].operands[1];
  const double terms = facts[axis].terms * static_cast<double>(facts.shape_of(sum).count());
  return std::ranges::any_of(program.steps, [&](const Step& step) {
    if (step.op != Op::fetch) return false;
    const Array& table = bound.array(program.slots[step.detail]);
    const int fastest = facts.subscripts(step)[table.axes_by_speed()[0]];
    return (facts.axes(fastest) & facts.bit_of(axis)) != 0 &&
           2 * static_cast<double>(table.count()) >= terms;
  });
}

Cut cut_for(const Bound& bound, const Facts& facts, int sum, Sharing sharing) {
  const std::optional<Interval> bounds = facts.bounds(bound.program.steps[sum].operands[1]);
  if (!bounds || facts[sum].terms < least_shared || sharing.elements == 0 ||
      bound.shape.rank == TOW_MAX_RANK) {
    return {};
  }
  const int64_t length = bounds->most - bounds->least;
  const auto elements = static_cast<double>(facts.shape_of(sum).count());
  const double wanted = std::max(static_cast<double>(sharing.elements) / elements,
                                 facts.cost(sum) / most_nanoseconds_in_share);
  const auto shares = static_cast<int64_t>(
      std::min({wanted, static_cast<double>(sharing.most_numbers) / elements,
                facts[sum].terms / least_in_share, static_cast<double>(length)}));
  if (shares < 2) return {};
  if (shares == length) return {shares, 1};
  // Neighbouring threads should read neighbouring terms, unless they have elements of their own.
  const bool across = elements < 256 || follows_memory(bound, facts, sum);
  const int width = !across || shares < 32 ? 1 : shares < 256 ? 32 : 256;
  const int64_t terms = divide_up(length, shares / width * width);
  return {divide_up(length, terms * width) * width, terms, width};
}

// The axis of one share, which the first of the elements' axes counts.
int share_of(Editor& editor, const Facts& facts, int axis, const Cut& cut) {
  const Step old = editor.bound.program.steps[axis];
  const int place = editor.index(-editor.bound.shape.rank);
  const int share = editor.apply(Op::subtract, place, editor.base());
  if (cut.terms == 1 && cut.width == 1) return editor.apply(Op::add, old.operands[0], share);
  const int lane = editor.apply(Op::bitwise_and, share, editor.integer(cut.width - 1, true));
  const int run = editor.apply(Op::subtract, share, lane);
  const int before = editor.apply(Op::multiply, run, editor.integer(cut.terms, false));
  const int first = editor.apply(Op::add, editor.apply(Op::add, old.operands[0], before), lane);
  const int beyond = editor.apply(Op::add, first, editor.integer(cut.terms * cut.width, false));
  const int bit = editor.bound.program.ranges[old.detail].bit;
  return editor.axis(first, editor.apply(Op::minimum, beyond, old.operands[1]),
                     {bit, cut.width, cut.terms, facts[axis].values});
}

// Of the partial sums, with the elements' axes in the order of the output's.
Array shape_of_shares(const Bound& bound, const Array& own, const Cut& cut) {
  Array shape = own;
  shape.strides = bound.array(bound.program.slots.back()).packed_at(nullptr).strides;
  if (cut.shares == 1) return shape;
  std::shift_right(shape.shape.begin(), shape.shape.end(), 1);
  std::shift_right(shape.strides.begin(), shape.strides.end(), 1);
  ++shape.rank;
  shape.shape[0] = cut.shares;
  shape.strides[0] = cut.width > 1 ? 1 : INT64_MAX;
  return shape;
}

// A share of a sum that stands in arms: zero where its elements can tell that none is taken.
int within_arms(Editor& editor, const Program& program, const Facts& facts, int sum, int share) {
  if (facts[sum].always) return share;
  const int count = static_cast<int>(program.steps.size());
  std::vector<bool> uses_sum(count);
  for (int index = sum; index < count; ++index) {
    const auto is_user = [&](int operand) { return uses_sum[operand]; };
    uses_sum[index] = index == sum || std::ranges::any_of(program.steps[index].inputs(), is_user);
  }
  const auto can_tell = [&](int condition) {
    const Fact& fact = facts[condition];
    return facts.axes(condition) == 0 && (fact.along & ~facts[sum].along) == 0 &&
           !uses_sum[condition] && (fact.always || !fact.may_fail);
  };
  // For each step, the truth value that says whether it may be needed.
  const int yes = editor.convert(editor.integer(1, true), Sort::truth);
  std::vector<int> needed(count, -1);
  for (const Slot& slot : program.slots) {
    if (slot.is_stored()) needed[slot.step] = yes;
  }
  for (int index = count - 1; index > sum; --index) {
    const Step& step = program.steps[index];
    for (size_t k = 0; needed[index] >= 0 && k < step.inputs().size(); ++k) {
      if (!uses_sum[step.operands[k]]) continue;
      int here = needed[index];
      if (const int condition = step.operands[0]; step.op == Op::where && can_tell(condition)) {
        const int taken = k == 1 ? condition : editor.apply(Op::invert, condition);
        here = editor.apply(Op::bitwise_and, here, taken);
      }
      int& so_far = needed[step.operands[k]];
      so_far = so_far < 0 || so_far == here ? here : editor.apply(Op::bitwise_or, so_far, here);
    }
  }
  const Sort sort = editor.sort(share);
  const int zero = editor.convert(editor.integer(0, true), sort);
  return editor.add({Op::where, sort, sort, {needed[sum], share, zero}});
}

Bound first_part(const Bound& bound, const Facts& facts, std::span<const int> sums, const Cut& cut,
                 std::span<const Array> partials) {
  Editor editor(bound, true);
  editor.bound.shape = partials[0];
  const std::vector<Step>& steps = bound.program.steps;
  const int axis = steps[sums[0]].operands[1];
  if (cut.shares > 1) {
    editor.renamed[axis] = share_of(editor, facts, axis, cut);
    for (int step = axis + 1; step < sums.back(); ++step) {
      if ((facts.axes(step) & facts.bit_of(axis)) != 0) editor.repeat(step);
    }
  }
  const int own_axis = editor.renamed[axis];
  const bool adds = editor.bound.program.steps[own_axis].op == Op::axis;
  for (size_t k = 0; k < sums.size(); ++k) {
    const int term = editor.renamed[steps[sums[k]].operands[0]];
    const int share = adds ? editor.apply(Op::sum, term, own_axis) : term;
    editor.store(partials[k], within_arms(editor, bound.program, facts, sums[k], share));
  }
  return editor.finish();
}

Bound second_part(const Bound& bound, std::span<const int> sums, const Cut& cut,
                  std::span<const Array> partials) {
  Editor editor(bound, false);
  const Program& program = bound.program;
  const int bit = program.ranges[program.steps[program.steps[sums[0]].operands[1]].detail].bit;
  std::vector<int> subscripts;
  if (cut.shares > 1) subscripts.push_back(editor.axis(cut.shares, bit));
  for (int axis = -bound.shape.rank; cut.shares > 1 && axis < 0; ++axis) {
    subscripts.push_back(editor.index(axis));
  }
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    const auto found = std::ranges::find(sums, step);
    if (found == sums.end()) {
      editor.repeat(step);
      continue;
    }
    const Array& partial = partials[found - sums.begin()];
    editor.renamed[step] =
        cut.shares > 1 ? editor.apply(Op::sum, editor.fetch(partial, subscripts), subscripts[0])
                       : editor.load(editor.bound.add(Role::read, partial));
  }
  for (const Slot& slot : program.slots) {
    if (slot.is_stored()) editor.store(bound.array(slot), editor.renamed[slot.step]);
  }
  return editor.finish();
}

// A matrix's entry in the row and the column that two steps give.
int entry_at(Editor& editor, const Bound& entries, std::array<int, 2> places) {
  const Program& program = entries.program;
  for (int index = 0; index < std::ssize(program.steps); ++index) {
    const Step& step = program.steps[index];
    const Slot* const slot = step.op == Op::load ? &program.slots[step.operands[0]] : nullptr;
    if (slot != nullptr && slot->role == Role::index) {
      editor.renamed[index] = places[2 + slot->source];
    } else if (slot != nullptr && entries.array(*slot).rank > 0) {
      const Array& array = entries.array(*slot);
      editor.renamed[index] = editor.fetch(array, std::span(places).last(array.rank));
    } else {
      editor.repeat(index);
    }
  }
  return editor.renamed[program.slots.back().step];
}

Bound finish_as(Editor& editor, const Bound& entries, Type type, int entry) {
  Array matrix = entries.array(entries.program.slots.back());
  matrix.type = type;
  editor.store(matrix, entry);
  return editor.finish();
}

}  // namespace

std::optional<Bound> split_off(Bound& rest, Sharing sharing,
                               FunctionRef<Array(const Array&)> room_like) {
  if (!rest.program.has(Op::sum)) return std::nullopt;
  const Facts facts(rest);
  const int steps = static_cast<int>(rest.program.steps.size());
  for (int sum = 0; sum < steps; ++sum) {
    if (rest.program.steps[sum].op != Op::sum || facts.axes(sum) != 0) continue;
    // Its findings would count, even if it stands in an arm that is never taken.
    if (facts[sum].may_fail && !facts[sum].always) continue;
    const Array own = facts.shape_of(sum);
    const Cut cut = cut_for(rest, facts, sum, sharing);
    const bool repeats = own.count() < rest.shape.count() && own.count() <= sharing.most_numbers &&
                         facts[sum].terms >= least_in_share;
    if (cut.shares == 1 && !repeats) continue;
    std::vector<int> sums;
    std::vector<Array> partials;
    Array model = shape_of_shares(rest, own, cut);
    for (int other = sum; other < steps; ++other) {
      if (!facts.go_together(sum, other) || facts[other].along != facts[sum].along) continue;
      model.type = type_of(rest.program.steps[other].sort);
      sums.push_back(other);
      partials.push_back(room_like(model));
    }
    Bound first = first_part(rest, facts, sums, cut, partials);
    rest = second_part(rest, sums, cut, partials);
    return first;
  }
  return std::nullopt;
}

Bound converted(const Bound& entries, Type type) {
  Editor editor(entries, true);
  return finish_as(editor, entries, type, entries.program.slots.back().step);
}

Bound gathered(const Bound& entries, Type type) {
  Editor editor(entries, false);
  const auto list = [&](Type held, int axis) {
    Array array{.type = held, .rank = 2, .shape = {1, 1}};
    array.shape[axis] = entries.shape.shape[axis];
    array.strides[axis] = size_of(held);
    if (!is_floating(held)) {
      editor.bound.contents[static_cast<int>(editor.bound.arrays.size())] = {0, array.count() - 1};
    }
    return editor.load(editor.bound.add(Role::read, array));
  };
  const std::array lists{list(Type::int64, 0), list(Type::int64, 1), list(Type::float64, 0),
                         list(Type::float64, 1)};
  const int base = editor.base();
  const std::array places{editor.apply(Op::add, lists[0], base),
                          editor.apply(Op::add, lists[1], base)};
  const Sort wide = sort_of(double_of(type));
  const int entry = editor.convert(entry_at(editor, entries, places), wide);
  const int scale = editor.convert(editor.apply(Op::multiply, lists[2], lists[3]), wide);
  return finish_as(editor, entries, type, editor.apply(Op::multiply, entry, scale));
}

Bound mirrored(const Bound& entries, bool from_upper, bool hermitian) {
  Editor editor(entries, false);
  std::array given{editor.index(-2), editor.index(-1)};
  std::array places{editor.apply(Op::minimum, given[0], given[1]),
                    editor.apply(Op::maximum, given[0], given[1])};
  if (!from_upper) {
    std::swap(places[0], places[1]);
    std::swap(given[0], given[1]);
  }
  int entry = entry_at(editor, entries, places);
  if (const Sort sort = editor.sort(entry); hermitian && kind_of(sort) == complexes) {
    const auto where = [&](Op test, int then, int otherwise) {
      const int holds = editor.add({test, Sort::truth, Sort::int64, {given[0], given[1]}});
      return editor.add({Op::where, sort, sort, {holds, then, otherwise}});
    };
    const int real = editor.add({Op::real, sort_of(real_of(type_of(sort))), sort, {entry}});
    const int diagonal = editor.convert(real, sort);
    entry = where(Op::less, entry, where(Op::equal, diagonal, editor.apply(Op::conj, entry)));
  }
  return finish_as(editor, entries, entries.program.slots.back().type, entry);
}

Bound product_of(const Bound& entries, bool transposed, bool conjugated, std::span<const Array> x,
                 std::span<const Array> y) {
  constexpr int spare_bit = 63;
  Editor editor(entries, false);
  editor.bound.shape = y[0];
  const int along = editor.axis(x[0].shape[0], spare_bit);
  std::array places{editor.index(-1), along};
  if (transposed) std::swap(places[0], places[1]);
  int entry = editor.convert(entry_at(editor, entries, places), sort_of(x[0].type));
  if (conjugated && is_complex(x[0].type)) entry = editor.apply(Op::conj, entry);
  std::vector<int> sums;
  for (const Array& column : x) {
    const int term = editor.apply(Op::multiply, entry, editor.fetch(column, {&along, 1}));
    sums.push_back(editor.apply(Op::sum, term, along));
  }
  for (size_t k = 0; k < y.size(); ++k) editor.store(y[k], sums[k]);
  return editor.finish();
}

}  // namespace towline::formula
