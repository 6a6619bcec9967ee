#include "core/formula/signature.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "core/formula/source.hpp"

namespace towline::formula {
namespace {

using Class = Parameter::Class;

struct Known {
  std::string_view name;
  Class what;
  int64_t bytes;
};

// clang-format off
constexpr auto known_types = std::to_array<Known>({
    {"void", Class::nothing, 0}, {"bool", Class::truth, 1},
    {"float", Class::real, 4}, {"double", Class::real, 8},
    {"float2", Class::complex, 8}, {"double2", Class::complex, 16},
    {"cuComplex", Class::complex, 8}, {"cuFloatComplex", Class::complex, 8},
    {"cuDoubleComplex", Class::complex, 16},
    {"complex<float>", Class::complex, 8}, {"complex<double>", Class::complex, 16},
    {"char", Class::signed_integer, 1}, {"short", Class::signed_integer, 2},
    {"long", Class::signed_integer, sizeof(long)}, {"int", Class::signed_integer, 4},
    {"int8_t", Class::signed_integer, 1}, {"uint8_t", Class::unsigned_integer, 1},
    {"int16_t", Class::signed_integer, 2}, {"uint16_t", Class::unsigned_integer, 2},
    {"int32_t", Class::signed_integer, 4}, {"uint32_t", Class::unsigned_integer, 4},
    {"int64_t", Class::signed_integer, 8}, {"uint64_t", Class::unsigned_integer, 8},
    {"ptrdiff_t", Class::signed_integer, 8}, {"size_t", Class::unsigned_integer, 8},
    {"unsigned", Class::unsigned_integer, 4}, {"signed", Class::signed_integer, 4}});
// clang-format on

std::string_view trimmed(std::string_view words) {
  constexpr std::string_view space = " \t\r\n";
  words.remove_prefix(std::min(words.find_first_not_of(space), words.size()));
  return words.substr(0, words.find_last_not_of(space) + 1);
}

// Splits at the separators that are outside brackets, and drops empty parts.
std::vector<std::string_view> split(std::string_view list, std::string_view separators) {
  std::vector<std::string_view> parts;
  int depth = 0;
  for (size_t start = 0, end = 0; end <= list.size(); ++end) {
    const char c = end < list.size() ? list[end] : '\0';
    depth += c == '<' || c == '(' ? 1 : c == '>' || c == ')' ? -1 : 0;
    if (end < list.size() && (depth > 0 || separators.find(c) == std::string_view::npos)) continue;
    const std::string_view part = trimmed(list.substr(start, end - start));
    if (!part.empty()) parts.push_back(part);
    start = end + 1;
  }
  return parts;
}

Parameter read_parameter(std::string_view declaration) {
  Parameter parameter{.spelling = std::string(declaration)};
  const size_t star = declaration.find_first_of("*[");
  parameter.pointer = star != std::string_view::npos;
  std::vector<std::string_view> words = split(declaration.substr(0, star), " \t\r\n");
  parameter.constant = std::erase(words, "const") > 0;
  std::erase(words, "volatile");
  for (std::string_view& word : words) {
    if (const size_t scope = word.substr(0, word.find('<')).rfind("::"); scope != word.npos) {
      word.remove_prefix(scope + 2);
    }
  }
  const auto times = [&](std::string_view word) { return std::ranges::count(words, word); };
  const auto known =
      std::ranges::find_if(known_types, [&](const Known& type) { return times(type.name) > 0; });
  const bool simple =
      std::ranges::count(declaration, '*') + std::ranges::count(declaration, '[') < 2 &&
      declaration.find_first_of("&(") == std::string_view::npos && times("__int128") == 0 &&
      !(times("long") > 0 && times("double") > 0);
  if (known == known_types.end() || !simple) return parameter;
  parameter.what = times("unsigned") > 0 ? Class::unsigned_integer : known->what;
  parameter.element_bytes = times("long") > 1 ? 8 : known->bytes;
  return parameter;
}

Class class_of(Type type) {
  return !is_floating(type) ? Class::signed_integer
         : is_complex(type) ? Class::complex
                            : Class::real;
}

[[noreturn]] void refuse(const Parameter& parameter, const Argument& argument, const char* cure) {
  fail(TOW_ERROR_TYPE, argument.name, " is ",
       argument.weak ? "a number" : argument.describe_shape(), " of type ", name_of(argument.type),
       ", but the parameter is ", parameter.spelling, cure);
}

}  // namespace

std::vector<Parameter> read_parameters(std::string_view list) {
  std::vector<Parameter> parameters;
  if (trimmed(list) == "void") return parameters;
  for (const std::string_view declaration : split(list, ",")) {
    const Parameter& last = parameters.emplace_back(read_parameter(declaration));
    if (last.what == Class::other || last.bytes() == 0) {
      fail(TOW_ERROR_TYPE, "the parameter ", declaration.substr(0, 200),
           " can be given no argument; use integers, bool, float, double, float2, double2 or ",
           "complex<>, pointers to them, or void*");
    }
  }
  return parameters;
}

std::optional<Declaration> demangle(const std::string& symbol) {
  constexpr size_t longest = 1024;  // the demangler's stack grows with the symbol
  if (!symbol.starts_with("_Z") || symbol.size() > longest) return std::nullopt;
  int status = 0;
  const std::unique_ptr<char, decltype(&std::free)> readable(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, &status), &std::free);
  const std::string_view whole = readable ? readable.get() : "";
  if (!whole.ends_with(')')) return std::nullopt;
  size_t opening = whole.size() - 1;
  for (int depth = 1; depth > 0 && opening > 0;) {
    --opening;
    depth += whole[opening] == ')' ? 1 : whole[opening] == '(' ? -1 : 0;
  }
  std::string_view name = whole.substr(0, opening);
  if (name.starts_with("void ")) name.remove_prefix(5);
  return Declaration{std::string(name),
                     std::string(whole.substr(opening + 1, whole.size() - opening - 2))};
}

void check_array(const Parameter& parameter, const Argument& argument) {
  if (argument.weak) refuse(parameter, argument, "; give an array");
  if (parameter.what == Class::nothing) return;
  if (parameter.what != class_of(argument.type) ||
      parameter.element_bytes != size_of(argument.type)) {
    refuse(parameter, argument, "; change one of them, or declare void* to see the bytes");
  }
}

Number convert_scalar(const Parameter& parameter, const Argument& argument) {
  if (argument.rank > 0 || argument.gpu != on_host) {
    refuse(parameter, argument, "; give a number in host memory");
  }
  const Weak value = Weak::read(argument.data, argument.type);
  const bool is_whole = parameter.what != Class::real && parameter.what != Class::complex;
  if (value.kind > (is_whole ? integers : parameter.what == Class::real ? reals : complexes)) {
    refuse(parameter, argument, "");
  }
  const int64_t bytes = parameter.element_bytes;
  if (is_whole) {
    const bool is_signed = parameter.what == Class::signed_integer;
    const int64_t bits = parameter.what == Class::truth ? 1 : 8 * bytes - (is_signed ? 1 : 0);
    const int64_t beyond = value.whole >> std::min<int64_t>(bits, 63);
    if (beyond != 0 && !(is_signed && beyond == -1)) {
      fail(TOW_ERROR_ARGUMENT, argument.name, " is ", value.whole, ", which does not fit in ",
           parameter.spelling);
    }
    return value.as(Sort::int64);  // CUDA's hosts have the low bytes first
  }
  const bool is_single = bytes == (parameter.what == Class::real ? 4 : 8);
  for (const double part : {value.re, value.im}) {
    if (is_single && std::isfinite(part) && std::isinf(static_cast<float>(part))) {
      fail(TOW_ERROR_ARGUMENT, argument.name, " is ", part, ", which does not fit in ",
           parameter.spelling);
    }
  }
  return value.as(is_single ? Sort::complex64 : Sort::complex128);
}

}  // namespace towline::formula
