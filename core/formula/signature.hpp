// A kernel's parameters, and the arguments that they take.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/formula/parser.hpp"

namespace towline::formula {

struct Parameter {
  enum class Class { truth, signed_integer, unsigned_integer, real, complex, nothing, other };

  int64_t bytes() const { return pointer ? int64_t{sizeof(void*)} : element_bytes; }

  std::string spelling;
  Class what = Class::other;  // of the value, or of what the pointer points at
  int64_t element_bytes = 0;
  bool pointer = false;
  bool constant = false;
};

// Reads declarations such as "const double* x, int n". Fails on one that no argument could match.
std::vector<Parameter> read_parameters(std::string_view list);

// A C++ function's symbol, read.
struct Declaration {
  std::string name;  // with its namespaces and template arguments
  std::string parameters;
};
std::optional<Declaration> demangle(const std::string& symbol);

// Fails unless the array has the very type that the pointer needs.
void check_array(const Parameter& parameter, const Argument& argument);
// The argument's value in the parameter's type. Fails where that would change more than its
// precision.
Number convert_scalar(const Parameter& parameter, const Argument& argument);

}  // namespace towline::formula
