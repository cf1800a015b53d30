#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <utf8proc.h>

#include "sql/tokens.h"

namespace tailrace::sql {
namespace {

using Kind = Token::Kind;

bool IsWordByte(char byte) { return absl::ascii_isalnum(byte) || byte == '_' || byte < 0; }

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  Token Next() {
    if (!SkipBlanks()) return Finish(Kind::kUnclosed, at_, text_.size());
    const size_t begin = at_;
    if (at_ == text_.size()) return Finish(Kind::kEnd, begin, begin);
    const char first = At(0);
    const bool raw = (first == 'r' || first == 'R') && (At(1) == '\'' || At(1) == '"');
    if (raw || first == '\'' || first == '"' || first == '`') return Quoted(raw);
    if (const size_t end = NumberEnd(); end != begin) return Finish(Kind::kNumber, begin, end);
    if (IsWordByte(first)) {
      while (IsWordByte(At(0))) ++at_;
      return Finish(Kind::kWord, begin, at_);
    }
    for (const std::string_view symbol :
         {"<=>", ">>>", "<=", ">=", "<>", "!=", "==", "||", "::", "->", "=>", "<<", ">>"}) {
      if (Sees(symbol)) return Finish(Kind::kSymbol, begin, begin + symbol.size());
    }
    return Finish(Kind::kSymbol, begin, begin + 1);
  }

 private:
  char At(size_t ahead) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool Sees(std::string_view text) const { return text_.substr(at_).starts_with(text); }

  Token Finish(Kind kind, size_t begin, size_t end) {
    at_ = end;
    return {kind, std::string(text_.substr(begin, end - begin)), begin, end};
  }

  // Returns false, at the comment's start, if one is never closed. Hints count as comments.
  bool SkipBlanks() {
    while (true) {
      if (absl::ascii_isspace(At(0))) {
        ++at_;
      } else if (Sees("--")) {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (Sees("/*")) {
        const size_t begin = at_;
        int open = 0;
        do {
          const int change = Sees("/*") ? 1 : Sees("*/") ? -1 : 0;
          open += change;
          at_ += change == 0 ? 1 : 2;
        } while (open > 0 && at_ < text_.size());
        if (open == 0) continue;
        at_ = begin;
        return false;
      } else {
        return true;
      }
    }
  }

  // Where the number that starts here ends. A name can start with digits, as 1st does.
  size_t NumberEnd() const {
    size_t length = 0;
    const auto digits = [&] {
      const size_t before = length;
      while (absl::ascii_isdigit(At(length))) ++length;
      return length > before;
    };
    bool any = digits();
    if (At(length) == '.') {
      ++length;
      any = digits() || any;
    }
    if (!any) return at_;
    if (const size_t mantissa = length; absl::ascii_toupper(At(length)) == 'E') {
      length += At(length + 1) == '+' || At(length + 1) == '-' ? 2 : 1;
      if (!digits()) length = mantissa;
    }
    const char suffix = absl::ascii_toupper(At(length));
    if (suffix == 'B' && absl::ascii_toupper(At(length + 1)) == 'D') {
      length += 2;
    } else if (suffix != 0 && std::string_view("LSYFD").contains(suffix)) {
      ++length;
    }
    return IsWordByte(At(length)) ? at_ : at_ + length;
  }

  Token Quoted(bool raw) {
    Token token{.begin = at_};
    at_ += raw ? 1 : 0;
    const char quote = text_[at_++];
    token.kind = quote == '`' ? Kind::kQuotedName : Kind::kString;
    while (at_ < text_.size()) {
      const char byte = text_[at_++];
      if (byte == quote && (raw || At(0) != quote)) {
        token.end = at_;
        return token;
      }
      if (byte == '\\' && !raw && quote != '`' && at_ < text_.size()) {
        Unescape(token.text);
      } else {
        token.text.push_back(byte);
        at_ += byte == quote ? 1 : 0;
      }
    }
    return Finish(Kind::kUnclosed, token.begin, text_.size());
  }

  bool TakeHex(size_t skip, size_t digits, int32_t& code) {
    const std::string_view hex = text_.substr(at_ + skip, digits);
    if (hex.size() != digits || !std::ranges::all_of(hex, absl::ascii_isxdigit) ||
        !absl::SimpleHexAtoi(hex, &code)) {
      return false;
    }
    at_ += skip + digits;
    return true;
  }

  void Unescape(std::string& out) {
    const char letter = At(0);
    const auto octal = [&](size_t i) { return At(i) >= '0' && At(i) <= '7'; };
    if (int32_t code = 0;
        (letter == 'u' || letter == 'U') && TakeHex(1, letter == 'u' ? 4 : 8, code)) {
      if (int32_t low = 0; code >= 0xd800 && code < 0xdc00 && Sees("\\u") && TakeHex(2, 4, low)) {
        code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
      }
      std::array<uint8_t, 4> bytes{};
      const auto size =
          utf8proc_encode_char(utf8proc_codepoint_valid(code) ? code : '?', bytes.data());
      out.append(bytes.begin(), bytes.begin() + size);
    } else if ((letter == '0' || letter == '1') && octal(1) && octal(2)) {
      out.push_back(static_cast<char>((letter - '0') * 64 + (At(1) - '0') * 8 + (At(2) - '0')));
      at_ += 3;
    } else {
      constexpr std::string_view kLetters = "0bnrtZ";
      constexpr std::array kBytes = {'\0', '\b', '\n', '\r', '\t', '\x1a'};
      // LIKE needs to see its own escapes.
      if (letter == '%' || letter == '_') out.push_back('\\');
      out.push_back(kLetters.contains(letter) ? kBytes[kLetters.find(letter)] : letter);
      ++at_;
    }
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

std::vector<Token> Tokenize(std::string_view text) {
  Scanner scanner(text);
  std::vector<Token> tokens;
  while (tokens.emplace_back(scanner.Next()).kind != Kind::kEnd) {
  }
  return tokens;
}

}  // namespace tailrace::sql
