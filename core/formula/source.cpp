#include "core/formula/source.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

namespace towline::formula {
namespace {

using Class = Token::Class;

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
     {"{", "braces are not supported; group with ( and )"},
     {"!", "! is not an operator; write not, or start a comment with #"},
     {"?", "? is not an operator; write where(condition, a, b)"},
     {"@", "@ is not supported: a formula works element by element"},
     {"::", "namespaces are not supported; write exp(x) for std::exp(x)"},
     {":", "slices are not supported; for x[i, :], write q = range(n) and x[i, q]"},
     {"\\", "\\ continues a line, so it must come last in it"},
     {"...", "... continues a line, so it must come last in it"},
     {"~=", "~= is not an operator; write !="},
     {"<>", "<> is not an operator; write !="},
     {".*", "every operator works element by element; write * for .*"},
     {"./", "every operator works element by element; write / for ./"},
     {".^", "every operator works element by element; write ** for .^"},
     {".eqv.", "write (a) == (b) for a .eqv. b"},
     {".neqv.", "write (a) != (b) for a .neqv. b"},
     {".xor.", "write (a) != (b) for a .xor. b"},
     {".", "attributes are not supported; write exp(x) for np.exp(x), and real(z) for z.real"}});

// With a swap of neighbours as one edit, and letter case as none. A letter of a that neither is in
// b nor repeats its neighbour counts as `stray` edits.
size_t edit_distance(std::string_view a, std::string_view b, size_t stray) {
  const size_t width = b.size() + 1;
  std::vector<size_t> table((a.size() + 1) * width);
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      const auto same = [&](size_t p, size_t q) { return lower(a[i - p]) == lower(b[j - q]); };
      const auto back = [&](size_t p, size_t q) { return table[(i - p) * width + j - q]; };
      size_t& edits = table[i * width + j] = i * stray + j;
      if (i == 0 || j == 0) continue;
      const size_t extra = i > 1 && a[i - 1] == a[i - 2] ? 1 : stray;
      edits = std::min({back(1, 0) + extra, back(0, 1) + 1, back(1, 1) + (same(1, 1) ? 0 : stray)});
      if (i > 1 && j > 1 && same(1, 2) && same(2, 1)) edits = std::min(edits, back(2, 2) + 1);
    }
  }
  return table.back();
}

}  // namespace

std::string suggestion(std::string_view typed, std::span<const std::string_view> candidates,
                       bool slips_only) {
  constexpr size_t longest = 64;
  std::string_view best;
  size_t fewest = typed.size() > 4 ? 3 : typed.size() > 1 ? 2 : 1;
  for (const std::string_view candidate : candidates) {
    if (std::max(typed.size(), candidate.size()) > longest) continue;
    const size_t edits = edit_distance(typed, candidate, slips_only ? 3 : 1);
    if (edits < fewest) {
      fewest = edits;
      best = candidate;
    }
  }
  return best.empty() ? "" : text("; did you mean ", best, "?");
}

std::string Source::point_at(size_t place, const std::string& problem) const {
  constexpr size_t shown = 60;
  const auto characters = [](std::string_view part) {
    return part.size() - std::ranges::count_if(part, continues_character);
  };
  const std::string_view before = text_.substr(0, place);
  size_t start = 0;
  int number = 1;
  for (size_t end = 0; (end = end_of_line(start)) < place; ++number) {
    start = end + line_end_length(from(end));
  }
  start = std::min(start, place);
  size_t first = std::max(start, place - std::min(place, shown));
  size_t last = std::min(end_of_line(place), place + shown);
  while (first < place && continues_character(at(first))) ++first;
  while (last > place && continues_character(at(last))) --last;
  std::string line(text_.substr(first, last - first));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  return text(end_of_line(0) < text_.size() ? text("line ", number, ", ") : "", "column ",
              characters(before.substr(start)) + 1, ": ", problem, "\n  ", line, "\n  ",
              std::string(characters(before.substr(first)), ' '), "^");
}

bool Source::mentions(std::string_view name) const {
  Source fresh(text_, reading_);
  for (Token token = fresh.next(); token.what != Class::end; token = fresh.next()) {
    if (token.text == name) return true;
  }
  return false;
}

size_t Source::end_of_line(size_t place) const {
  while (place < text_.size() && line_end_length(from(place)) == 0) ++place;
  return place;
}

size_t Source::past_blanks(size_t place, bool lines) const {
  while (true) {
    if (at(place) == '#') {
      place = end_of_line(place);
      if (!lines) return place;
    }
    const size_t length = space_length(from(place)) + (lines ? line_end_length(from(place)) : 0);
    if (length == 0) return place;
    place += length;
  }
}

// Where the next line goes on, if a mark here continues this one; otherwise here.
size_t Source::past_continuation() const {
  const bool fortran = at(place_) == '&' && reading_ == Reading::with_marks;
  const size_t mark = fortran || at(place_) == '\\' ? 1 : from(place_).starts_with("...") ? 3 : 0;
  if (mark == 0 || line_end_length(from(past_blanks(place_ + mark, false))) == 0) return place_;
  const size_t next = past_blanks(place_ + mark, true);
  if (!fortran) return next;
  const std::string_view word = from(next).substr(0, name_length(from(next)));
  const bool operand = (!word.empty() && word != "and" && word != "or") || is_digit(at(next)) ||
                       at(next) == '(' || at(next) == '~';
  return operand && after_operand_ ? place_ : next + (at(next) == '&' ? 1 : 0);
}

void Source::skip_space() {
  joined_ = false;
  while (at(place_) == ' ') ++place_;
  if (place_ == text_.size()) return;
  if (const char c = at(place_); is_ascii(c) && c > '&' && c != '.' && c != '\\') return;
  while (true) {
    while (const size_t length = space_length(from(place_))) place_ += length;
    const bool is_space =
        at(place_) == '\r' && at(place_ + 1) != '\n' && reading_ == Reading::plain;
    place_ = past_blanks(place_, false);
    const size_t line_end = open_parentheses_ > 0 || is_space ? line_end_length(from(place_)) : 0;
    const size_t next = line_end > 0 ? place_ + line_end : past_continuation();
    if (next == place_) return;
    joined_ = joined_ || line_end > 0;
    place_ = next;
  }
}

Token Source::take(Class what, size_t length, std::string_view spelling) {
  const Token token{
      what, spelling.empty() ? text_.substr(place_, length) : spelling, place_, {}, joined_};
  place_ += length;
  after_operand_ = what == Class::number || what == Class::name || token.is(")") || token.is("]");
  return token;
}

Token Source::next() {
  skip_space();
  if (place_ == text_.size()) return take(Class::end, 0);
  const char c = at(place_);
  if (c == ';') return take(Class::separator, 1);
  if (c == ',' || c == '(' || c == ')' || c == '[' || c == ']') {
    open_parentheses_ += c == ',' ? 0 : c == '(' || c == '[' ? 1 : -1;
    return take(Class::symbol, 1);
  }
  const size_t line_end = c < ' ' || !is_ascii(c) ? line_end_length(from(place_)) : 0;
  if (line_end > 0) return take(Class::separator, line_end);
  if (is_digit(c) || (c == '.' && is_digit(at(place_ + 1)))) return number();
  const std::string_view word = text_.substr(place_, name_length(from(place_)));
  if (word.empty()) return symbol();
  return take(word == "and" || word == "or" || word == "not" ? Class::symbol : Class::name,
              word.size());
}

// Fortran's kind, as in 1.5_dp and 1.0_8, starts at `end`. Python's 1_8 and 0.123_4 look like one.
size_t Source::past_kind(size_t point, size_t end) const {
  const std::string_view kind = from(end).substr(0, name_length(from(end)));
  if (kind.size() > 1 && !is_digit(kind[1])) return end + kind.size();
  if (kind != "_4" && kind != "_8" && kind != "_10" && kind != "_16") {
    refuse(TOW_ERROR_COMPILE, end, "write this number without its underscore");
  }
  const std::string_view tail = text_.substr(point, end - point);
  const bool grouped = tail.size() > 1 && tail.size() % 3 == 1 &&
                       std::ranges::all_of(tail.substr(1), is_digit) && tail[0] == '.';
  if (tail.empty() || grouped) {
    refuse(TOW_ERROR_COMPILE, end,
           text("if ", kind, " is Fortran's kind, write ", text_.substr(place_, end - place_),
                "; if it holds more digits, join them to the rest"));
  }
  return end + kind.size();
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
  // The point in 1.and.x belongs to the operator, and that in 1... to the mark.
  const bool continued = from(end).starts_with("...") && at(end + 3) != '.';
  if (at(end) == '.' && !continued && std::ranges::none_of(symbols, starts_symbol)) {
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
  } else if (at(end) == '_') {
    end = past_kind(whole_end, end);
  }
  if (const size_t letters = name_length(from(end))) {
    // The sign of an exponent may have been pasted.
    if (letters == 1 && !is_ascii(at(end + 1)) && space_length(from(end + 1)) == 0) {
      refuse(TOW_ERROR_COMPILE, end + 1, explain_character(from(end + 1)));
    }
    refuse(TOW_ERROR_COMPILE, end,
           "a letter follows a number; write 2*x for a product, 2j for an imaginary number, and "
           "any other in decimal with no suffix" +
               note_on_pasting(from(end).substr(0, letters)));
  }
  Token token = take(Class::number, end - place_);
  token.number = value;
  return token;
}

Token Source::symbol() {
  const std::string_view rest = text_.substr(place_);
  const bool is_operator = std::string_view("+-*/%<>=&|~").find(rest[0]) != std::string_view::npos;
  if (const char next = at(place_ + 1);
      is_operator && (next == ' ' || is_plain_letter(next) || is_digit(next))) {
    return take(Class::symbol, 1);
  }
  const auto starts_with = [&](std::string_view typed) {
    return lower(rest[0]) == typed[0] && same_but_for_case(rest.substr(0, typed.size()), typed);
  };
  for (const auto& [typed, usual] : symbols) {
    if (starts_with(typed)) return take(Class::symbol, typed.size(), usual);
  }
  for (const auto& [typed, usual] : {Spelling{".true.", "True"}, Spelling{".false.", "False"}}) {
    if (starts_with(typed)) return take(Class::name, typed.size(), usual);
  }
  for (const auto& [typed, hint] : hints) {
    if (starts_with(typed)) refuse(TOW_ERROR_COMPILE, place_, std::string(hint));
  }
  if (!is_operator) refuse(TOW_ERROR_COMPILE, place_, explain_character(rest));
  return take(Class::symbol, 1);
}

}  // namespace towline::formula
