#include "formats/json_text.h"

#include <charconv>
#include <span>

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <simdjson.h>
#include <utf8proc.h>

#include "types/text.h"
#include "types/text_scanner.h"

namespace tailrace {
namespace {

// The UTF-16 unit of the \uXXXX that starts `text`, or -1.
int32_t EscapedUnit(std::string_view text) {
  uint16_t unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return -1;
  return std::from_chars(&text[2], text.data() + 6, unit, 16).ptr == text.data() + 6 ? unit : -1;
}

class Normalizer {
 public:
  Normalizer(std::string_view text, const JsonDialect& dialect, bool respell, std::string& out)
      : in_(text), dialect_(dialect), respell_(respell), out_(out) {}

  bool Value(int depth) {
    if (Copy('{')) return Members('}', depth + 1);
    if (Copy('[')) return Members(']', depth + 1);
    return AtQuote() ? String() : Scalar();
  }

 private:
  bool Members(char closer, int depth) {
    if (depth > kMaxJsonDepth) return false;
    if (Copy(closer)) return true;
    do {
      if ((closer == '}' && !(Name() && Copy(':'))) || !Value(depth)) return false;
    } while (Copy(','));
    return Copy(closer);
  }

  bool Name() {
    SkipSpace();
    if (AtQuote()) return String();
    const std::string_view name = Word();
    AppendJsonString(name, out_);
    return dialect_.bare_names && !name.empty();
  }

  bool Scalar() {
    std::string token(Word());
    const size_t first = token.starts_with('-') ? 1 : 0;
    if (dialect_.leading_zeros) {
      size_t end = first;
      while (token[end] == '0' && absl::ascii_isdigit(token[end + 1])) ++end;
      token.erase(first, end - first);
    }
    const JsonNumber kind = ClassifyJsonNumber(token);
    if (kind == JsonNumber::kNonNumeric && !dialect_.non_numeric) return false;
    if (respell_ && kind >= JsonNumber::kFraction) {
      const double value = *ParseDouble(token);
      const std::string_view quote = std::isfinite(value) ? "" : "\"";
      AppendDouble(value, out_ += quote);
      out_ += quote;
    } else {
      out_ += respell_ && token == "-0" ? "0" : token;
    }
    return kind != JsonNumber::kInvalid || token == "true" || token == "false" || token == "null";
  }

  bool String() {
    const char quote = in_.Take(1)[0];
    out_ += '"';
    while (!in_.Accept(quote)) {
      if (in_.done()) return false;
      const auto c = static_cast<unsigned char>(in_.rest()[0]);
      if (c < ' ' && !dialect_.control_chars) return false;
      if (c >= 0x80) {
        const std::string_view bytes = in_.rest().substr(0, std::countl_one(c));
        const bool valid = simdjson::validate_utf8(bytes);
        out_ += valid ? bytes : "\uFFFD";
        in_.Take(valid ? bytes.size() : 1);
      } else if (c >= ' ' && c != '"' && c != '\\') {
        out_ += in_.TakeWhile([&](signed char next) {
          return next >= ' ' && next != '"' && next != '\\' && next != quote;
        });
      } else if (in_.rest().starts_with("\\u")) {
        if (!UnicodeEscape()) return false;
      } else if (!in_.Accept('\\')) {
        AppendJsonEscaped(in_.Take(1)[0], out_);
      } else if (!Escape()) {
        return false;
      }
    }
    out_ += '"';
    return true;
  }

  bool UnicodeEscape() {
    int32_t code = EscapedUnit(in_.rest());
    if (code < 0) return false;
    in_.Take(6);
    if (const int32_t low = EscapedUnit(in_.rest()); code >> 10 == 0x36 && low >> 10 == 0x37) {
      code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
      in_.Take(6);
    }
    // Half of a surrogate pair has no UTF-8, and Java writes a question mark.
    if (code >> 11 == 0x1b) code = '?';
    uint8_t bytes[4];
    for (const uint8_t byte : std::span(bytes, utf8proc_encode_char(code, bytes))) {
      AppendJsonEscaped(static_cast<char>(byte), out_);
    }
    return true;
  }

  bool Escape() {
    if (in_.done()) return false;
    const char c = in_.rest()[0];
    if (kJsonEscapeLetters.contains(c)) {
      out_.append("\\").append(in_.Take(1));
    } else if (c == '/' || (c == '\'' && dialect_.single_quotes)) {
      out_ += in_.Take(1);
    } else {
      return dialect_.any_escape;
    }
    return true;
  }

  std::string_view Word() {
    return in_.TakeWhile(
        [](char c) { return absl::ascii_isalnum(c) || std::string_view("+-._$").contains(c); });
  }

  bool AtQuote() const {
    return in_.rest().starts_with('"') || (dialect_.single_quotes && in_.rest().starts_with('\''));
  }

  void SkipSpace() {
    while (true) {
      in_.TakeWhile([](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; });
      const std::string_view rest = in_.rest();
      if (!dialect_.comments || !(rest.starts_with("//") || rest.starts_with("/*"))) return;
      const std::string_view closer = rest[1] == '/' ? "\n" : "*/";
      in_.Take(std::min(rest.find(closer, 2), rest.size() - closer.size()) + closer.size());
    }
  }

  bool Copy(char symbol) {
    SkipSpace();
    if (!in_.Accept(symbol)) return false;
    out_ += symbol;
    return true;
  }

  TextScanner in_;
  const JsonDialect& dialect_;
  bool respell_;
  std::string& out_;
};

}  // namespace

JsonDialect::JsonDialect(const Options& options)
    : single_quotes(options.GetBool("allowSingleQuotes", true)),
      comments(options.GetBool("allowComments", false)),
      bare_names(options.GetBool("allowUnquotedFieldNames", false)),
      leading_zeros(options.GetBool("allowNumericLeadingZeros", false)),
      control_chars(options.GetBool("allowUnquotedControlChars", false)),
      any_escape(options.GetBool("allowBackslashEscapingAnyCharacter", false)),
      non_numeric(options.GetBool("allowNonNumericNumbers", true)) {}

JsonNumber ClassifyJsonNumber(std::string_view token) {
  TextScanner scanner(token);
  scanner.Accept('-');
  const std::string_view whole = scanner.Digits();
  if (whole.empty()) {
    constexpr std::string_view kWords[] = {"NaN",       "Infinity", "+Infinity",
                                           "-Infinity", "+INF",     "-INF"};
    return std::ranges::contains(kWords, token) ? JsonNumber::kNonNumeric : JsonNumber::kInvalid;
  }
  if (whole.size() > 1 && whole[0] == '0') return JsonNumber::kInvalid;
  if (scanner.done()) return JsonNumber::kInteger;
  if (scanner.Accept('.') && scanner.Digits().empty()) return JsonNumber::kInvalid;
  if (scanner.Accept('e') || scanner.Accept('E')) {
    scanner.Sign();
    if (scanner.Digits().empty()) return JsonNumber::kInvalid;
  }
  return scanner.done() ? JsonNumber::kFraction : JsonNumber::kInvalid;
}

bool NormalizeJson(std::string_view text, const JsonDialect& dialect, bool respell_numbers,
                   std::string& out) {
  return Normalizer(text, dialect, respell_numbers, out).Value(0);
}

void ForEachJsonMember(std::string_view json, const JsonMemberVisitor& visit) {
  std::string key;
  size_t start = 1;
  int depth = 0;
  for (size_t at = 1; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '"') {
      while (json[++at] != '"') at += json[at] == '\\' ? 1 : 0;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth > 0) {
      depth -= c == '}' || c == ']' ? 1 : 0;
    } else if (c == ':') {
      key.clear();
      AppendUnescaped(json.substr(start + 1, at - start - 2), key);
      start = at + 1;
    } else if (c == ',' || at + 1 == json.size()) {
      if (at > start) visit(key, json.substr(start, at - start));
      start = at + 1;
    }
  }
}

void AppendWithSurrogates(std::string_view json, std::string& out) {
  for (TextScanner in(json); !in.done();) {
    out += in.TakeWhile([](unsigned char c) { return c < 0xf0; });
    if (in.done()) break;
    int32_t code = 0;
    utf8proc_iterate(reinterpret_cast<const uint8_t*>(in.Take(4).data()), 4, &code);
    out +=
        fmt::format("\\u{:X}\\u{:X}", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff));
  }
}

void AppendUnescaped(std::string_view text, std::string& out) {
  for (TextScanner in(text); !in.done();) {
    out += in.TakeWhile([](char c) { return c != '\\'; });
    if (in.rest().starts_with("\\u")) {
      out += static_cast<char>(EscapedUnit(in.Take(6)));
    } else if (!in.done()) {
      out += kJsonSpecial[kJsonEscapeLetters.find(in.Take(2)[1])];
    }
  }
}

}  // namespace tailrace
