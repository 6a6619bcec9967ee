#include "core/formula/builder.hpp"

#include <algorithm>
#include <bit>

namespace towline::formula {
namespace {

Sort sort_with(Kind kind, bool wide) {
  if (kind == truths) return Sort::truth;
  if (kind == integers) return wide ? Sort::int64 : Sort::int32;
  if (kind == reals) return wide ? Sort::float64 : Sort::float32;
  return wide ? Sort::complex128 : Sort::complex64;
}

// Whether a value of this type needs 64 bits for each part once it is of `kind`.
bool needs_width(Sort sort, Kind kind) {
  if (kind_of(sort) == integers) return sort == Sort::int64 || kind != integers;
  return sort == Sort::float64 || sort == Sort::complex128;
}

Sort common_sort(const Value& a, const Value& b) {
  const Kind kind = std::max(a.kind(), b.kind());
  const auto gives_width = [](const Value& value) {
    return !value.is_weak() && value.kind() != truths;
  };
  if (!gives_width(a) && !gives_width(b)) return sort_with(kind, true);
  return sort_with(kind, (gives_width(a) && needs_width(a.sort, kind)) ||
                             (gives_width(b) && needs_width(b.sort, kind)));
}

Sort sort_given(Gives gives, Sort from) {
  if (gives == Gives::truth) return Sort::truth;
  if (gives == Gives::complex) return sort_with(complexes, needs_width(from, complexes));
  if (gives == Gives::same || kind_of(from) != complexes) return from;
  return sort_with(reals, from == Sort::complex128);
}

}  // namespace

// Growing these would take a short formula longer than parsing it.
Builder::Builder(const Source& source) : source_(source) {
  constexpr size_t usual_steps = 32;
  program_.steps.reserve(usual_steps);
  program_.slots.reserve(usual_steps / 4);
}

Value Builder::emit(const Step& step) {
  if (std::ssize(program_.steps) == most_steps) {
    refuse(TOW_ERROR_COMPILE, text("the formula has more than ", most_steps,
                                   " operations and numbers; split it into several"));
  }
  if (!program_.ranges.empty()) {
    int depth = 0;
    for (const int operand : step.inputs()) depth = std::max(depth, depths_[operand]);
    depths_.push_back(depth + (step.op == Op::sum ? 1 : 0));
    axes_.push_back(program_.axes_of(step, axes_));
  }
  program_.steps.push_back(step);
  return {static_cast<int>(program_.steps.size() - 1), step.sort};
}

int Builder::add_slot(const Slot& slot) {
  if (program_.slots.size() == most_slots) {
    refuse(TOW_ERROR_COMPILE, text("the formula reads and writes more than ", most_slots,
                                   " arrays; split it into several"));
  }
  program_.slots.push_back(slot);
  return static_cast<int>(program_.slots.size() - 1);
}

Value Builder::load(const Slot& slot) {
  for (size_t index = 0; index < program_.steps.size(); ++index) {
    const Step& step = program_.steps[index];
    if (step.op != Op::load) continue;
    const Slot& earlier = program_.slots[step.operands[0]];
    if (earlier.role == slot.role && earlier.source == slot.source) {
      return {static_cast<int>(index), step.sort};
    }
  }
  return emit({Op::load, sort_of(slot.type), sort_of(slot.type), {add_slot(slot)}});
}

void Builder::store(int argument, Type type, const Value& value) {
  add_slot({Slot::Role::write, type, argument, convert(value, sort_of(type)).step});
}

Value Builder::settled(const Value& value) {
  return value.is_weak() ? convert(value, sort_with(value.kind(), true)) : value;
}

Value Builder::convert(const Value& value, Sort sort) {
  if (!value.is_weak()) {
    return value.sort == sort ? value : emit({Op::convert, sort, value.sort, {value.step}});
  }
  if (sort == Sort::int32 && value.weak.whole != static_cast<int32_t>(value.weak.whole)) {
    refuse(TOW_ERROR_ARGUMENT, text("the integer ", value.weak.whole, " does not fit in int32"));
  }
  program_.numbers.push_back(value.weak.as(sort));
  const int place = static_cast<int>(program_.numbers.size() - 1);
  return emit({Op::number, sort, sort, {place}, value.weak.origin});
}

Value Builder::convert_for(std::string_view destination, const Value& value, Sort sort) {
  if (value.kind() > kind_of(sort)) {
    const char* const cure = sort == Sort::truth         ? "compare it with something"
                             : value.kind() == complexes ? "take its real() or abs()"
                                                         : "cut off its fraction with int()";
    refuse(TOW_ERROR_TYPE, text(destination, " is ", name_of(sort), ", and cannot hold a ",
                                name_of(settled(value).sort), " value; ", cure));
  }
  return convert(value, sort);
}

Sort Builder::working_sort(Op op, const Value& a, const Value& b) const {
  const Operation& operation = describe(op);
  const Sort common = common_sort(a, b);
  const Kind kind = kind_of(common);
  // A comparison takes an integer of any size.
  if (kind == integers && operation.gives == Gives::truth && (operation.takes & integers) != 0) {
    return Sort::int64;
  }
  if ((operation.takes & kind) != 0) return common;
  if (kind == truths && (op == Op::subtract || op == Op::negative)) {
    refuse(TOW_ERROR_TYPE, "truth values cannot be subtracted or negated; use != or ~");
  }
  if (kind == truths && (operation.takes & integers) != 0) return Sort::int32;
  if (kind < reals && (operation.takes & reals) != 0) {
    return sort_with(reals, kind == integers || op == Op::divide);
  }
  const bool bitwise = (operation.takes & floating) == 0;
  refuse(TOW_ERROR_TYPE,
         text(blamed_.text, " does not take ", name_of(common),
              bitwise ? "; put each comparison in parentheses" : "; take real() or abs() first"));
}

Value Builder::apply(Op op, const Value& a, const Value& b) {
  if (a.kind() == truths && b.kind() == truths) {
    if (op == Op::add) op = Op::bitwise_or;
    if (op == Op::multiply) op = Op::bitwise_and;
  }
  if (op == Op::power) return power(a, b);
  const Sort from = working_sort(op, a, b);
  const int first = convert(a, from).step;
  const int second = describe(op).operands == 2 ? convert(b, from).step : 0;
  return emit({op, sort_given(describe(op).gives, from), from, {first, second}});
}

Value Builder::power(const Value& base, const Value& exponent) {
  const Sort sort = working_sort(Op::power, base, exponent);
  const bool whole = kind_of(sort) == integers;
  if (whole && exponent.is_weak() && exponent.weak.whole < 0) {
    refuse(TOW_ERROR_ARGUMENT, "an integer has no negative powers; make the exponent real");
  }
  const Value a = convert(base, sort);
  if (exponent.is_weak() && exponent.weak.is_literal() && exponent.weak.im == 0) {
    const double n = exponent.weak.re;
    if (n == 0.5) return apply(Op::sqrt, a);
    if (n == -1 && (exponent.kind() == integers || kind_of(sort) == reals))
      return apply(Op::reciprocal, a);
    if (n == 2 || n == 3 || (n == 4 && kind_of(sort) != complexes)) {
      const Value square = apply(Op::multiply, a, a);
      return n == 2 ? square : apply(Op::multiply, n == 3 ? a : square, square);
    }
  }
  const bool scalar = exponent.is_weak() || program_.steps[exponent.step].op == Op::number;
  const Value b = convert(exponent, sort);
  return emit({scalar && !whole ? Op::scalar_power : Op::power, sort, sort, {a.step, b.step}});
}

Value Builder::operate(Op op, const Value& a, const Value& b) {
  if (a.is_weak() && b.is_weak()) {
    if (const auto folded = fold(op, a.weak, b.weak)) return *folded;
  }
  return apply(op, a, b);
}

Value Builder::where(const Value& condition, const Value& a, const Value& b) {
  const Sort sort = common_sort(a, b);
  return emit(
      {Op::where,
       sort,
       sort,
       {convert(condition, Sort::truth).step, convert(a, sort).step, convert(b, sort).step}});
}

Value Builder::as_index(const Value& value, const char* what) {
  if (value.kind() != integers) {
    refuse(TOW_ERROR_TYPE, text(what, " must be an integer, but is ", name_of(settled(value).sort),
                                "; convert it with int(), or divide with //"));
  }
  return convert(value, Sort::int64);
}

Value Builder::fetch(const Slot& table, std::span<const Value> subscripts) {
  int last = -1;
  for (size_t axis = 0; axis < subscripts.size(); ++axis) {
    const int index = as_index(subscripts[axis], "a subscript").step;
    const std::array operands{index, axis > 0 ? last : index, 0};
    last = emit({Op::subscript, Sort::int64, Sort::int64, operands, static_cast<int>(axis)}).step;
  }
  const auto known = std::ranges::find_if(program_.slots, [&](const Slot& slot) {
    return slot.role == table.role && slot.source == table.source;
  });
  const int slot = known == program_.slots.end() ? add_slot(table)
                                                 : static_cast<int>(known - program_.slots.begin());
  return emit({Op::fetch, sort_of(table.type), sort_of(table.type), {last}, slot});
}

Value Builder::range(const Value& first, const Value& end, int beyond) {
  const int bit = static_cast<int>(program_.ranges.size());
  if (bit == most_axes) {
    refuse(TOW_ERROR_COMPILE,
           text("the formula has more than ", most_axes, " ranges; one range can serve many sums"));
  }
  const Value from = as_index(first, "a range's bound");
  Value to = as_index(end, "a range's bound");
  if (beyond != 0) to = apply(Op::add, to, Weak::integer(beyond));
  program_.ranges.push_back({bit});
  axis_names_.emplace_back();
  axes_.resize(program_.steps.size());
  depths_.resize(program_.steps.size());
  return emit({Op::axis, Sort::int64, Sort::int64, {from.step, to.step}, bit});
}

bool Builder::is_axis(const Value& value) const {
  return !value.is_weak() && program_.steps[value.step].op == Op::axis;
}

void Builder::name_axis(const Value& value, std::string_view name) {
  if (!is_axis(value)) return;
  std::string_view& known = axis_names_[program_.steps[value.step].detail];
  if (known.empty()) known = name.substr(0, 64);
}

std::string Builder::describe_axis(int bit) const {
  return axis_names_[bit].empty() ? "an axis without a name" : text("the axis ", axis_names_[bit]);
}

Value Builder::sum(const Value& term, std::vector<Value> axes) {
  Value total = term.kind() <= integers ? convert(term, Sort::int64) : settled(term);
  const auto bit_of = [&](const Value& axis) { return program_.steps[axis.step].detail; };
  while (!axes.empty()) {
    // The last is innermost, unless another one's bounds depend on it.
    const auto is_free = [&](const Value& axis) {
      return std::ranges::none_of(axes, [&](const Value& other) {
        return other.step != axis.step && (axes_[other.step] >> bit_of(axis) & 1) != 0;
      });
    };
    const Value axis = *std::ranges::find_if(axes.rbegin(), axes.rend(), is_free);
    const int bit = bit_of(axis);
    if (std::erase_if(axes, [&](const Value& each) { return each.step == axis.step; }) > 1) {
      refuse(TOW_ERROR_COMPILE, text("this sum names ", describe_axis(bit), " twice"));
    }
    for (size_t step = axis.step + 1; step < program_.steps.size(); ++step) {
      const Step& other = program_.steps[step];
      if (other.op == Op::axis && (axes_[step] >> bit & axes_[total.step] >> other.detail & 1)) {
        refuse(TOW_ERROR_COMPILE, text("the bounds of ", describe_axis(other.detail), " depend on ",
                                       describe_axis(bit), ", so sum over that one first"));
      }
    }
    total = emit({Op::sum, total.sort, total.sort, {total.step, axis.step}});
    if (depths_.back() > deepest_sums) {
      refuse(TOW_ERROR_COMPILE,
             text("more than ", deepest_sums,
                  " sums depend on one another; split the formula into several"));
    }
  }
  return total;
}

void Builder::require_no_axes(std::string_view output, const Value& value) const {
  if (value.is_weak() || axes_.empty() || axes_[value.step] == 0) return;
  const int bit = std::bit_width(axes_[value.step]) - 1;
  refuse(TOW_ERROR_COMPILE,
         text(output, " still depends on ", describe_axis(bit), "; remove it with ",
              axis_names_[bit].empty() ? "q = range(n); sum(value, q)"
                                       : text("sum(value, ", axis_names_[bit], ")")));
}

Program Builder::finish() {
  program_.prune();
  program_.relaxed = program_.has(Op::sum) || program_.has(Op::fetch);
  return std::move(program_);
}

}  // namespace towline::formula
