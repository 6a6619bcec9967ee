#include "core/formula/characters.hpp"

#include <algorithm>
#include <bit>

#include "core/base/error.hpp"

namespace towline::formula {
namespace {

// Its length is zero at the end, and where the bytes are not UTF-8.
struct Character {
  explicit Character(std::string_view rest) {
    if (rest.empty()) return;
    code = static_cast<unsigned char>(rest[0]);
    const size_t ones = std::countl_one(static_cast<unsigned char>(code));
    if (ones == 0) length = 1;
    if (ones < 2 || ones > std::min<size_t>(rest.size(), 4)) return;
    if (!std::ranges::all_of(rest.substr(1, ones - 1), continues_character)) return;
    length = ones;
    code &= 0xFFU >> ones;
    for (const char c : rest.substr(1, ones - 1)) code = code << 6 | (c & 0x3F);
  }

  bool is_in(char32_t first, char32_t last) const { return code >= first && code <= last; }
  bool is_among(std::u32string_view codes) const { return codes.find(code) != codes.npos; }

  char32_t code = 0;
  size_t length = 0;
};

// Letters with a second form, and what Unicode's compatibility mapping makes of each.
constexpr std::u32string_view second_forms = U"\u00B5ϵϕϑϰϱϖϐϒℓℏ\u2126\u212A\u212B";
constexpr std::u32string_view first_forms = U"\u03BCεφθκρπβΥlħ\u03A9K\u00C5";

char32_t in_first_form(const Character& c) {
  return c.is_among(second_forms) ? first_forms[second_forms.find(c.code)] : c.code;
}

char32_t in_lower_case(const Character& c) {
  const bool capital =
      c.is_in('A', 'Z') || c.is_in(0xC0, 0xDE) || c.is_in(0x391, 0x3A9) || c.is_in(0x410, 0x42F);
  return capital ? c.code + 0x20 : in_first_form(c);
}

template <char32_t fold(const Character&)>
bool same_once_folded(std::string_view a, std::string_view b) {
  while (a != b) {
    const Character x(a);
    const Character y(b);
    if (x.length == 0 || y.length == 0 || fold(x) != fold(y)) return false;
    a.remove_prefix(x.length);
    b.remove_prefix(y.length);
  }
  return true;
}

// An underscore, or a letter of the Latin, Greek or Cyrillic alphabets.
bool is_letter(const Character& c) {
  if (c.code < 0x80) return is_plain_letter(static_cast<char>(c.code));
  return (c.is_in(0xC0, 0x52F) && !c.is_among(U"×÷")) || c.is_among(second_forms);
}

std::string number_of(const Character& c) {
  std::array<char, 16> digits{};
  std::snprintf(digits.data(), digits.size(), c.length > 0 ? "U+%04X" : "0x%02X", unsigned{c.code});
  return digits.data();
}

// These are refused, since 1.5×10−3 from a paper would otherwise be 12.
constexpr auto cures = std::to_array<std::pair<std::u32string_view, const char*>>(
    {{U"−–—‐‑‒－", "write -"},
     {U"×·⋅∗∙✕＊", "write *"},
     {U"÷∕⁄／", "write /"},
     {U"≤⩽", "write <="},
     {U"≥⩾", "write >="},
     {U"≠", "write !="},
     {U"⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "write a power as x**2"},
     {U"√", "write sqrt(x)"},
     {U"∞", "write inf"}});

}  // namespace

size_t name_length(std::string_view rest) {
  for (size_t length = 0;;) {
    const Character c(rest.substr(length));
    if (c.length == 0 || !(is_letter(c) || (length > 0 && c.is_in('0', '9')))) return length;
    length += c.length;
  }
}

size_t space_length(std::string_view rest) {
  const Character c(rest);
  if (c.code < 0x80) return c.is_among(U" \t\v\f") ? 1 : 0;
  // Spaces of each width, marks of direction, and the byte-order mark.
  const bool blank = c.is_in(0x2000, 0x200F) || c.is_among(U"\u00A0\u202F\u205F\u2060\u3000\uFEFF");
  return blank ? c.length : 0;
}

size_t line_end_length(std::string_view rest) {
  const Character c(rest);
  return rest.starts_with("\r\n") ? 2 : c.is_among(U"\n\r\u0085\u2028\u2029") ? c.length : 0;
}

bool is_name(std::string_view text) { return !text.empty() && name_length(text) == text.size(); }

bool same_but_for_case(std::string_view a, std::string_view b) {
  return same_once_folded<in_lower_case>(a, b);
}

bool same_but_for_form(std::string_view a, std::string_view b) {
  if (!a.empty() && !b.empty() && is_ascii(a[0]) && is_ascii(b[0]) && a[0] != b[0]) return false;
  return same_once_folded<in_first_form>(a, b);
}

std::string explain_character(std::string_view rest) {
  const Character c(rest);
  if (c.length == 0) return text("the byte ", number_of(c), " is not UTF-8; save the text as that");
  const auto cure = std::ranges::find_if(cures, [&](auto& each) { return c.is_among(each.first); });
  return text("this character, ", number_of(c), ", has no meaning in a formula; ",
              cure != cures.end() ? cure->second
              : c.code < 0x80     ? "delete it"
                                  : "delete it, or type it again in ASCII");
}

std::string note_on_pasting(std::string_view name) {
  const auto place = std::ranges::find_if_not(name, is_ascii);
  if (place == name.end()) return "";
  return text("; it holds ", number_of(Character({place, name.end()})),
              ", so type it again if it was pasted");
}

}  // namespace towline::formula
