// Numbers that have a kind but no precision yet, as Python's do in NumPy 2.
#pragma once

#include <optional>

#include "core/formula/program.hpp"

namespace towline::formula {

struct Weak {
  static Weak integer(int64_t value) { return {integers, value, static_cast<double>(value)}; }
  static Weak truth(bool value) { return {truths, value ? 1 : 0, value ? 1.0 : 0.0}; }
  static Weak real(double value) { return {reals, 0, value}; }
  static Weak complex(double re, double im) { return {complexes, 0, re, im}; }
  // From memory of any alignment.
  static Weak read(const std::byte* data, Type type);

  Number as(Sort sort) const;

  Kind kind = integers;
  int64_t whole = 0;  // exact, for an integer or a truth value
  double re = 0;
  double im = 0;
  bool literal = true;  // whether the text alone decides it
};

// Arithmetic as Python's, except that an integer beyond 64 bits becomes real, and that what Python
// refuses gives an infinity or a NaN. Empty for other operations.
std::optional<Weak> fold(Op op, const Weak& a, const Weak& b);

}  // namespace towline::formula
