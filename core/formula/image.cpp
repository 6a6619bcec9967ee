#include "core/formula/image.hpp"

#include <algorithm>
#include <cstring>

#include "core/formula/signature.hpp"

namespace towline::formula {
namespace {

// The driver is told no length, so all that the ELF header points at must lie within the image.
std::vector<std::string> symbols_in_cubin(std::string_view image) {
  const auto range = [&](uint64_t start, uint64_t bytes) {
    if (start > image.size() || bytes > image.size() - start) {
      fail(TOW_ERROR_COMPILE, "the cubin is cut short or damaged");
    }
    return image.substr(start, bytes);
  };
  const auto field = [&](uint64_t start, size_t bytes) {
    uint64_t value = 0;
    std::memcpy(&value, range(start, bytes).data(), bytes);
    return value;
  };
  constexpr uint64_t machine_cuda = 190;
  constexpr uint64_t section_bytes = 64;
  if (field(18, 2) != machine_cuda) {
    fail(TOW_ERROR_COMPILE, "the image is a host object, not a cubin; build it with nvcc -cubin");
  }
  range(field(32, 8), field(54, 2) * field(56, 2));
  const uint64_t table = field(40, 8);
  const uint64_t sections = field(60, 2);
  range(table, sections * section_bytes);
  const auto contents = [&](uint64_t index) {
    return range(field(table + index * section_bytes + 24, 8),
                 field(table + index * section_bytes + 32, 8));
  };
  const std::string_view names = contents(field(62, 2));
  std::vector<std::string> symbols;
  for (uint64_t index = 0; index < sections; ++index) {
    // Sections of these types (program bits, symbols and strings) always take room in the file.
    if (field(table + index * section_bytes + 4, 4) <= 3) contents(index);
    std::string_view name =
        names.substr(std::min(field(table + index * section_bytes, 4), names.size()));
    name = name.substr(0, name.find('\0'));
    if (name.starts_with(".text.")) symbols.emplace_back(name.substr(6));
  }
  return symbols;
}

std::vector<std::string> symbols_in_ptx(std::string_view image) {
  if (image.find(".version") == image.npos || image.find('\0') < image.size() - 1) {
    fail(TOW_ERROR_COMPILE, "the image is neither PTX nor a cubin; use nvcc -ptx or nvcc -cubin");
  }
  constexpr std::string_view entry = ".entry";
  std::vector<std::string> symbols;
  for (size_t place = image.find(entry); place != image.npos; place = image.find(entry, place)) {
    const size_t start =
        std::min(image.find_first_not_of(" \t\r\n", place + entry.size()), image.size());
    place = image.find_first_of(" \t\r\n({", start);
    symbols.emplace_back(image.substr(start, place - start));
  }
  return symbols;
}

std::string without_spaces(std::string_view words) {
  std::string result(words);
  std::erase(result, ' ');
  return result;
}

}  // namespace

std::string find_kernel(std::string_view image, std::string_view name) {
  const bool is_elf = image.starts_with("\177ELF");
  std::vector<std::string> matches;
  std::string names;
  for (const std::string& symbol : is_elf ? symbols_in_cubin(image) : symbols_in_ptx(image)) {
    if (symbol == name) return symbol;
    const std::optional<Declaration> declared = demangle(symbol);
    if (declared && without_spaces(declared->name) == without_spaces(name))
      matches.push_back(symbol);
    names += text(names.empty() ? "" : ", ", declared ? declared->name : symbol);
  }
  if (matches.empty()) {
    fail(TOW_ERROR_COMPILE, "the image has no kernel named ", name, "; it has ",
         names.empty() ? "none" : names);
  }
  if (matches.size() > 1) {
    fail(TOW_ERROR_COMPILE, name, " is overloaded; name one by its symbol, such as ", matches[0],
         " or ", matches[1]);
  }
  return matches[0];
}

}  // namespace towline::formula
