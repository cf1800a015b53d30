#include "sql/tokens.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "base/error.h"
#include "base/secrets.h"
#include "types/ddl.h"

namespace tailrace::sql {

using Kind = Token::Kind;

Tokens::Tokens(std::string_view text) : text_(text) {
  constexpr size_t kMaxBytes = 16 << 20;
  if (text.size() > kMaxBytes) {
    Fail(ErrorKind::kParse, "SQL_TEXT_TOO_LONG", "The SQL text is over the limit of 16 MiB.");
  }
  tokens_ = Tokenize(text);
}

const Token& Tokens::Peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& Tokens::Next() {
  const Token& token = Peek();
  ++next_;
  return token;
}

bool Tokens::Is(std::string_view text, size_t ahead) const {
  return (IsKind(Kind::kWord, ahead) || IsKind(Kind::kSymbol, ahead)) &&
         absl::EqualsIgnoreCase(Peek(ahead).text, text);
}

bool Tokens::IsAny(std::initializer_list<std::string_view> texts, size_t ahead) const {
  return std::ranges::any_of(texts, [&](std::string_view text) { return Is(text, ahead); });
}

bool Tokens::IsName(size_t ahead) const {
  return IsKind(Kind::kWord, ahead) || IsKind(Kind::kQuotedName, ahead);
}

bool Tokens::Accept(std::string_view phrase) {
  size_t count = 0;
  for (const std::string_view word : absl::StrSplit(phrase, ' ')) {
    if (!Is(word, count++)) return false;
  }
  next_ += count;
  return true;
}

void Tokens::Expect(std::string_view phrase) {
  if (!Accept(phrase)) FailSyntax(fmt::format("'{}'", phrase));
}

void Tokens::ExpectEnd() {
  while (Accept(";")) {
  }
  if (!IsKind(Kind::kEnd)) FailSyntax("the end of the text");
}

std::string Tokens::Identifier() {
  if (!IsName()) FailSyntax("a name");
  return Next().text;
}

ast::Name Tokens::Name() {
  ast::Name name{Identifier()};
  while (Is(".") && IsName(1)) {
    Next();
    name.push_back(Identifier());
  }
  return name;
}

std::string Tokens::String() {
  if (!IsKind(Kind::kString)) FailSyntax("a string");
  std::string text;
  while (IsKind(Kind::kString)) text += Next().text;
  return text;
}

std::vector<std::string> Tokens::IdentifierList() {
  Expect("(");
  std::vector<std::string> names = CommaList([&] { return Identifier(); });
  Expect(")");
  return names;
}

void Tokens::SkipTo(size_t offset) {
  while (!IsKind(Kind::kEnd) && Peek().begin < offset) ++next_;
}

TypePtr Tokens::Type() {
  size_t offset = Peek().begin;
  TypePtr type = ParseTypeAt(text_, offset);
  SkipTo(offset);
  return type;
}

Fields Tokens::Columns() {
  size_t offset = Peek().begin;
  Fields fields = ParseColumnsAt(text_, offset);
  SkipTo(offset);
  return fields;
}

std::string Tokens::Rest() {
  std::string_view rest = absl::StripAsciiWhitespace(text_.substr(Peek().begin));
  if (rest.ends_with(';')) rest.remove_suffix(1);
  SkipTo(text_.size());
  return std::string(absl::StripAsciiWhitespace(rest));
}

void Tokens::FailSyntax(std::string_view expected) const {
  const Token& token = Peek();
  std::string near = fmt::format("'{:.40}'", token.text);
  if (token.kind == Kind::kEnd) near = "end of input";
  if (token.kind == Kind::kString) near = "a string";
  if (token.kind == Kind::kUnclosed) near = "a quote or comment that is never closed";
  FailAt(token, "PARSE_SYNTAX_ERROR",
         fmt::format("Syntax error at or near {}: expected {}.", near, expected));
}

void Tokens::FailAt(const Token& token, std::string_view condition,
                    std::string_view message) const {
  std::string shown(text_);
  for (const Token& other : MentionsSecret(text_) ? std::span(tokens_) : std::span<const Token>()) {
    if (other.kind != Kind::kString && other.kind != Kind::kUnclosed) continue;
    std::ranges::replace_if(
        std::span(shown).subspan(other.begin + 1, other.end - other.begin - 1),
        [](char byte) { return !std::string_view("'\"\n").contains(byte); }, '*');
  }
  const std::string_view before = text_.substr(0, token.begin);
  const size_t line_start = before.rfind('\n') + 1;
  constexpr size_t kContext = 60;
  const size_t from = std::max(line_start, token.begin - std::min(token.begin, kContext));
  const size_t to = std::min({shown.find('\n', token.begin), shown.size(), token.begin + kContext});
  const auto characters = [](std::string_view text) {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
  };
  Fail(ErrorKind::kParse, condition, "{} (line {}, pos {})\n\n== SQL ==\n{}\n{}^^^", message,
       std::ranges::count(before, '\n') + 1, characters(before.substr(line_start)),
       shown.substr(from, to - from), std::string(characters(before.substr(from)), '-'));
}

void Tokens::Depth::Add() {
  if (++tokens_.depth_ <= ast::kMaxDepth) return;
  tokens_.FailAt(tokens_.Peek(), "FAILED_TO_PARSE_TOO_COMPLEX",
                 fmt::format("The text nests or chains more than {} levels deep.", ast::kMaxDepth));
}

}  // namespace tailrace::sql
