// A formula's text: its tokens, and errors that point into it.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/formula/weak.hpp"

namespace towline::formula {

struct Token {
  enum class Class { number, name, symbol, separator, end };

  bool is(std::string_view symbol) const { return what == Class::symbol && text == symbol; }

  Class what = Class::end;
  std::string_view text;  // a symbol's is its usual spelling: ".and." and "&&" are "and"
  size_t place = 0;
  Weak number;
};

class Source {
 public:
  explicit Source(std::string_view text) : text_(text) {}

  // Gives the end for ever, once it is reached.
  Token next();

  // Fails with the line and column, counted from 1, and the line itself with a mark below it.
  [[noreturn]] void refuse(tow_status status, size_t place, const std::string& problem) const;

 private:
  char at(size_t place) const { return place < text_.size() ? text_[place] : '\0'; }
  void skip_space();
  Token take(Token::Class what, size_t length, std::string_view spelling = {});
  Token number();
  Token symbol();

  std::string_view text_;
  size_t place_ = 0;
  int open_parentheses_ = 0;
};

bool is_name(std::string_view text);
bool same_but_for_case(std::string_view a, std::string_view b);

// "; did you mean ...?", or nothing if no candidate is near.
std::string suggestion(std::string_view typed, std::span<const std::string_view> candidates);

}  // namespace towline::formula
