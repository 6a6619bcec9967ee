#include "core/formula/source.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

namespace towline::formula {
namespace {

using Class = Token::Class;

// The C library's versions obey the host program's locale.
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool continues_character(char c) { return (c & 0xC0) == 0x80; }

// The length of the letter at the front: an underscore, or one of ASCII, Latin-1 or Greek.
size_t letter_length(std::string_view rest) {
  if (rest.empty()) return 0;
  if (rest[0] == '_' || (lower(rest[0]) >= 'a' && lower(rest[0]) <= 'z')) return 1;
  if (rest.size() < 2 || (rest[0] & 0xE0) != 0xC0 || !continues_character(rest[1])) return 0;
  const int code = (rest[0] & 0x1F) << 6 | (rest[1] & 0x3F);
  return code >= 0xC0 && code < 0x530 && code != 0xD7 && code != 0xF7 ? 2 : 0;
}

size_t name_length(std::string_view rest) {
  size_t length = letter_length(rest);
  for (size_t more = length; more > 0 && length < rest.size(); length += more) {
    more = is_digit(rest[length]) ? 1 : letter_length(rest.substr(length));
  }
  return length;
}

struct Spelling {
  std::string_view typed;
  std::string_view usual;
};

// Longer ones first.
constexpr auto symbols = std::to_array<Spelling>(
    {{".and.", "and"}, {".not.", "not"}, {".or.", "or"}, {".eq.", "=="}, {".ne.", "!="},
     {".le.", "<="},   {".ge.", ">="},   {".lt.", "<"},  {".gt.", ">"},  {"**=", {}},
     {"**", {}},       {"//", {}},       {"<=", {}},     {">=", {}},     {"==", {}},
     {"!=", {}},       {"/=", {}},       {"+=", {}},     {"-=", {}},     {"*=", {}},
     {"&&", "and"},    {"||", "or"}});

constexpr auto hints = std::to_array<Spelling>(
    {{"^", "^ is not an operator; for a power, write **"},
     {"[", "subscripts are not supported; slice the array before the call, or use index()"},
     {"!", "! is not an operator; write not, or start a comment with #"},
     {"?", "? is not an operator; write where(condition, a, b)"},
     {"@", "@ is not supported: a formula works element by element"},
     {".", "attributes are not supported; write exp(x) for np.exp(x), and real(z) for z.real"}});

// With a swap of neighbours as one edit, and letter case as none.
size_t edit_distance(std::string_view a, std::string_view b) {
  const size_t width = b.size() + 1;
  std::vector<size_t> table((a.size() + 1) * width);
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      const auto same = [&](size_t p, size_t q) { return lower(a[i - p]) == lower(b[j - q]); };
      const auto back = [&](size_t p, size_t q) { return table[(i - p) * width + j - q]; };
      size_t& edits = table[i * width + j] = i + j;
      if (i == 0 || j == 0) continue;
      edits = std::min({back(1, 0) + 1, back(0, 1) + 1, back(1, 1) + (same(1, 1) ? 0 : 1)});
      if (i > 1 && j > 1 && same(1, 2) && same(2, 1)) edits = std::min(edits, back(2, 2) + 1);
    }
  }
  return table.back();
}

}  // namespace

bool is_name(std::string_view text) { return !text.empty() && name_length(text) == text.size(); }

bool same_but_for_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string suggestion(std::string_view typed, std::span<const std::string_view> candidates) {
  constexpr size_t longest = 64;
  std::string_view best;
  size_t fewest = typed.size() > 4 ? 3 : typed.size() > 1 ? 2 : 1;
  for (const std::string_view candidate : candidates) {
    if (std::max(typed.size(), candidate.size()) > longest) continue;
    const size_t edits = edit_distance(typed, candidate);
    if (edits < fewest) {
      fewest = edits;
      best = candidate;
    }
  }
  return best.empty() ? "" : text("; did you mean ", best, "?");
}

void Source::refuse(tow_status status, size_t place, const std::string& problem) const {
  constexpr size_t shown = 60;
  const auto characters = [](std::string_view part) {
    return part.size() - std::ranges::count_if(part, continues_character);
  };
  const std::string_view before = text_.substr(0, place);
  const size_t start = before.rfind('\n') + 1;
  size_t first = std::max(start, place - std::min(place, shown));
  size_t last = std::min({text_.find('\n', place), text_.size(), place + shown});
  while (first < place && continues_character(at(first))) ++first;
  while (last > place && continues_character(at(last))) --last;
  std::string line(text_.substr(first, last - first));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  const bool has_lines = text_.find('\n') != std::string_view::npos;
  fail(status, has_lines ? text("line ", std::ranges::count(before, '\n') + 1, ", ") : "",
       "column ", characters(before.substr(start)) + 1, ": ", problem, "\n  ", line, "\n  ",
       std::string(characters(before.substr(first)), ' '), "^");
}

void Source::skip_space() {
  while (place_ < text_.size()) {
    const char c = at(place_);
    if (c == '#') {
      place_ = std::min(text_.find('\n', place_), text_.size());
    } else if (c == ' ' || c == '\t' || c == '\r' || (c == '\n' && open_parentheses_ > 0)) {
      ++place_;
    } else {
      return;
    }
  }
}

Token Source::take(Class what, size_t length, std::string_view spelling) {
  const Token token{what, spelling.empty() ? text_.substr(place_, length) : spelling, place_, {}};
  place_ += length;
  return token;
}

Token Source::next() {
  skip_space();
  if (place_ == text_.size()) return take(Class::end, 0);
  const char c = at(place_);
  if (c == ';' || c == '\n') return take(Class::separator, 1);
  if (is_digit(c) || (c == '.' && is_digit(at(place_ + 1)))) return number();
  const std::string_view word = text_.substr(place_, name_length(text_.substr(place_)));
  if (word.empty()) return symbol();
  return take(word == "and" || word == "or" || word == "not" ? Class::symbol : Class::name,
              word.size());
}

Token Source::number() {
  size_t end = place_;
  const auto skip_digits = [&] {
    while (is_digit(at(end))) ++end;
  };
  const auto starts_symbol = [&](const Spelling& symbol) {
    return same_but_for_case(text_.substr(end, symbol.typed.size()), symbol.typed);
  };
  skip_digits();
  const size_t whole_end = end;
  // The point in 1.and.x belongs to the operator.
  if (at(end) == '.' && std::ranges::none_of(symbols, starts_symbol)) {
    ++end;
    skip_digits();
  }
  std::string digits(text_.substr(place_, end - place_));
  const size_t sign = at(end + 1) == '+' || at(end + 1) == '-' ? 1 : 0;
  if ((lower(at(end)) == 'e' || lower(at(end)) == 'd') && is_digit(at(end + 1 + sign))) {
    const size_t exponent = end + 1;
    end = exponent + sign;
    skip_digits();
    digits += text("e", text_.substr(exponent, end - exponent));
  }
  const char* const last = digits.data() + digits.size();
  int64_t whole = 0;
  double real = 0;
  if (std::from_chars(digits.data(), last, real).ec != std::errc{}) {
    const bool small = digits.find("e-") != std::string::npos;
    real = small ? 0 : std::numeric_limits<double>::infinity();
  }
  const bool is_whole =
      end == whole_end && std::from_chars(digits.data(), last, whole).ec == std::errc{};
  Weak value = is_whole ? Weak::integer(whole) : Weak::real(real);
  if (lower(at(end)) == 'j') {
    value = Weak::complex(0, real);
    ++end;
  } else if (at(end) == '_' && letter_length(text_.substr(end + 1)) > 0) {
    end += name_length(text_.substr(end));  // Fortran's kind, as in 1.5_dp
  }
  if (at(end) == '_') {
    refuse(TOW_ERROR_COMPILE, end, "write this number without its underscore");
  }
  if (letter_length(text_.substr(end)) > 0) {
    refuse(TOW_ERROR_COMPILE, end,
           "a letter follows a number; write 2*x for a product, and 2j for an imaginary number");
  }
  Token token = take(Class::number, end - place_);
  token.number = value;
  return token;
}

Token Source::symbol() {
  const std::string_view rest = text_.substr(place_);
  const auto starts_with = [&](std::string_view typed) {
    return lower(rest[0]) == typed[0] && same_but_for_case(rest.substr(0, typed.size()), typed);
  };
  for (const auto& [typed, usual] : symbols) {
    if (starts_with(typed)) return take(Class::symbol, typed.size(), usual);
  }
  for (const auto& [typed, usual] : {Spelling{".true.", "True"}, Spelling{".false.", "False"}}) {
    if (starts_with(typed)) return take(Class::name, typed.size(), usual);
  }
  if (std::string_view("+-*/%()<>=,&|~").find(rest[0]) != std::string_view::npos) {
    open_parentheses_ += rest[0] == '(' ? 1 : rest[0] == ')' ? -1 : 0;
    return take(Class::symbol, 1);
  }
  for (const auto& [typed, hint] : hints) {
    if (starts_with(typed)) refuse(TOW_ERROR_COMPILE, place_, std::string(hint));
  }
  refuse(TOW_ERROR_COMPILE, place_, "this character has no meaning in a formula");
}

}  // namespace towline::formula
