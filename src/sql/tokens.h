#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "plan/ast.h"

namespace tailrace::sql {

struct Token {
  enum class Kind : uint8_t { kWord, kQuotedName, kString, kNumber, kSymbol, kUnclosed, kEnd };
  Kind kind;
  std::string text;  // A word as written; a string or quoted name without its quotes and escapes.
  size_t begin;
  size_t end;
};

// Never fails: what is not SQL becomes a symbol, or an unclosed string or comment.
std::vector<Token> Tokenize(std::string_view text);

// A place in a text's tokens. Keywords are given in capitals and match any letter case.
class Tokens {
 public:
  explicit Tokens(std::string_view text);

  const Token& Peek(size_t ahead = 0) const;
  const Token& Next();
  // A word or a symbol.
  bool Is(std::string_view text, size_t ahead = 0) const;
  bool IsAny(std::initializer_list<std::string_view> texts, size_t ahead = 0) const;
  bool IsKind(Token::Kind kind, size_t ahead = 0) const { return Peek(ahead).kind == kind; }
  bool IsName(size_t ahead = 0) const;
  // Takes all of a phrase such as "ORDER BY", or nothing.
  bool Accept(std::string_view phrase);
  void Expect(std::string_view phrase);
  void ExpectEnd();

  std::string Identifier();
  ast::Name Name();
  std::string String();
  // "(a, b)"
  std::vector<std::string> IdentifierList();
  TypePtr Type();
  Fields Columns();
  // All the text that is left, less a final semicolon.
  std::string Rest();

  template <typename Parse>
  auto CommaList(Parse parse) {
    std::vector<decltype(parse())> items;
    do {
      items.push_back(parse());
    } while (Accept(","));
    return items;
  }

  [[noreturn]] void FailSyntax(std::string_view expected) const;
  [[noreturn]] void FailAt(const Token& token, std::string_view condition,
                           std::string_view message) const;

  // Counts the depth of the tree being built, for as long as it lives.
  class Depth {
   public:
    explicit Depth(Tokens& tokens) : tokens_(tokens), before_(tokens.depth_) { Add(); }
    ~Depth() { tokens_.depth_ = before_; }
    // For each turn of a loop that wraps what it has so far.
    void Add();

   private:
    Tokens& tokens_;
    int before_;
  };

 private:
  void SkipTo(size_t offset);

  std::string_view text_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace tailrace::sql
