// NumPy 2's type rules, applied while a program is put together.
#pragma once

#include "core/formula/source.hpp"

namespace towline::formula {

// A step's value, or a weak number that has not yet met a type.
struct Value {
  Value(const Weak& number) : weak(number) {}  // NOLINT(google-explicit-constructor)
  Value(int made_by, Sort its_sort) : step(made_by), sort(its_sort) {}

  bool is_weak() const { return step < 0; }
  Kind kind() const { return is_weak() ? weak.kind : kind_of(sort); }

  int step = -1;
  Sort sort = Sort::truth;
  Weak weak;
};

class Builder {
 public:
  static constexpr int most_steps = 2000;
  static constexpr size_t most_slots = 128;
  static constexpr int most_axes = 48;
  static constexpr int deepest_sums = 32;

  explicit Builder(const Source& source);

  // The token that errors now blame.
  void blame(const Token& token) { blamed_ = token; }
  [[noreturn]] void refuse(tow_status status, const std::string& problem) const {
    source_.refuse(status, blamed_.place, problem);
  }

  Value load(const Slot& slot);
  void store(int argument, Type type, const Value& value);

  // A weak number takes its kind's default type.
  Value settled(const Value& value);
  Value convert(const Value& value, Sort sort);
  // As NumPy's "same_kind" casting: precision may be lost, but not a fraction or an imaginary part.
  Value convert_for(std::string_view destination, const Value& value, Sort sort);

  // These promote their operands. An operator, unlike a function, keeps weak numbers weak.
  Value apply(Op op, const Value& a) { return apply(op, a, a); }
  Value apply(Op op, const Value& a, const Value& b);
  Value operate(Op op, const Value& a, const Value& b);
  Value where(const Value& condition, const Value& a, const Value& b);

  Value fetch(const Slot& table, std::span<const Value> subscripts);
  // A private axis, whose values stay below end + beyond.
  Value range(const Value& first, const Value& end, int beyond);
  Value sum(const Value& term, std::vector<Value> axes);
  bool is_axis(const Value& value) const;
  // For messages. It does nothing to any other value, or to an axis that has a name.
  void name_axis(const Value& value, std::string_view name);
  void require_no_axes(std::string_view output, const Value& value) const;

  // Drops all that no output depends on, and ends the builder's use.
  Program finish();

 private:
  Value emit(const Step& step);
  int add_slot(const Slot& slot);
  Sort working_sort(Op op, const Value& a, const Value& b) const;
  Value power(const Value& base, const Value& exponent);
  Value as_index(const Value& value, const char* what);
  std::string describe_axis(int bit) const;

  const Source& source_;
  Token blamed_;
  Program program_;
  // These two are empty until there is a range.
  std::vector<uint64_t> axes_;  // of each step
  std::vector<int> depths_;     // the longest chain of sums behind each step
  std::vector<std::string_view> axis_names_;
};

}  // namespace towline::formula
