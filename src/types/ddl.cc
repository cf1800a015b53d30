#include "types/ddl.h"

#include <algorithm>
#include <charconv>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "types/decimal.h"
#include "types/type_names.h"

namespace tailrace {
namespace {

// `position` only ever moves past what is consumed, so it never rests after trailing space.
class TypeParser {
 public:
  TypeParser(std::string_view text, size_t& position) : text_(text), position_(position) {}

  TypePtr Type(int depth) {
    CheckTypeDepth(depth);
    const std::string word = absl::AsciiStrToLower(PeekWord());
    if (word.empty()) FailSyntax("a type");
    Consume(word.size());
    if (word == "array" || word == "map" || word == "struct") return Nested(word, depth + 1);
    if (word == "decimal" || word == "dec" || word == "numeric") return Decimal();
    if (word == "interval") return Interval();
    if (word == "char" || word == "character" || word == "varchar") {
      Expect("(");
      Number();
      Expect(")");
      return arrow::utf8();
    }
    if (word == "string" && AcceptWord("collate") && !AcceptWord("utf8_binary")) {
      Refuse("collations");
    }
    if (word == "timestamp" && AcceptWord("without")) {
      if (!AcceptWord("time") || !AcceptWord("zone")) FailSyntax("TIME ZONE");
      return TimestampNtzType();
    }
    if (TypePtr type = TypeNamed(word)) return type;
    if (word == "time" || word == "geometry" || word == "geography") {
      Refuse(fmt::format("the type {}", absl::AsciiStrToUpper(word)));
    }
    Fail(ErrorKind::kParse, "UNSUPPORTED_DATATYPE", "Unsupported data type \"{}\".",
         absl::AsciiStrToUpper(word));
  }

  Fields Columns(int depth) {
    Fields fields;
    do {
      fields.push_back(Column(depth));
    } while (Accept(","));
    return fields;
  }

  // Whether the text starts with a column's name and not with a type.
  bool AtColumn() const {
    const std::string word = absl::AsciiStrToLower(PeekWord());
    const std::string_view after = absl::StripLeadingAsciiWhitespace(Rest().substr(word.size()));
    if (after.empty() || after[0] == '<' || after[0] == '(') return false;
    const auto follows = [&](std::string_view next) {
      return absl::StartsWithIgnoreCase(after, next);
    };
    if (word == "interval") return std::ranges::none_of(kIntervalUnitNames, follows);
    return !follows("collate ") && !follows("without ");
  }

  void ExpectEnd() const {
    if (!Rest().empty()) FailSyntax("the end of the schema");
  }

 private:
  TypePtr Nested(std::string_view kind, int depth) {
    Expect("<");
    TypePtr type;
    if (kind == "struct") {
      type = arrow::struct_(Rest().starts_with('>') ? Fields() : Columns(depth));
    } else if (kind == "array") {
      type = ArrayType(Type(depth));
    } else {
      TypePtr key = Type(depth);
      Expect(",");
      type = MapType(std::move(key), Type(depth));
    }
    Expect(">");
    return type;
  }

  FieldPtr Column(int depth) {
    std::string name(PeekWord());
    if (!name.empty()) {
      Consume(name.size());
    } else if (Rest().starts_with('`')) {
      name = Quoted();
    } else {
      FailSyntax("a column name");
    }
    Accept(":");
    FieldPtr field = arrow::field(name, Type(depth));
    while (true) {
      if (AcceptWord("not")) {
        if (!AcceptWord("null")) FailSyntax("NULL");
        field = field->WithNullable(false);
      } else if (AcceptWord("comment")) {
        if (!Rest().starts_with('\'') && !Rest().starts_with('"')) FailSyntax("a quoted comment");
        field = field->WithMetadata(arrow::key_value_metadata({std::string(kFieldMetadataKey)},
                                                              {ToText({{"comment", Quoted()}})}));
      } else {
        return field;
      }
    }
  }

  TypePtr Decimal() {
    int precision = 10;
    int scale = 0;
    if (Accept("(")) {
      precision = Number();
      if (Accept(",")) scale = Number();
      Expect(")");
    }
    return DecimalType({precision, scale});
  }

  TypePtr Interval() {
    const auto first = AcceptUnit();
    if (!first) return arrow::month_day_nano_interval();
    if (!AcceptWord("to")) return IntervalType({*first, *first});
    const auto last = AcceptUnit();
    if (!last || *last <= *first || (*first < IntervalUnit::kDay) != (*last < IntervalUnit::kDay)) {
      FailSyntax("a smaller unit of the same kind");
    }
    return IntervalType({*first, *last});
  }

  std::optional<IntervalUnit> AcceptUnit() {
    for (size_t i = 0; i < kIntervalUnitNames.size(); ++i) {
      if (AcceptWord(kIntervalUnitNames[i])) return static_cast<IntervalUnit>(i);
    }
    return std::nullopt;
  }

  int Number() {
    const std::string_view word = PeekWord();
    int value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
    if (error != std::errc() || end != word.end()) FailSyntax("a number");
    Consume(word.size());
    return value;
  }

  std::string Quoted() {
    const std::string_view rest = Rest();
    const char quote = rest[0];
    std::string value;
    for (size_t i = 1; i < rest.size(); ++i) {
      const bool has_next = i + 1 < rest.size();
      if (has_next && (rest[i] == quote ? rest[i + 1] == quote : rest[i] == '\\' && quote != '`')) {
        ++i;
      } else if (rest[i] == quote) {
        Consume(i + 1);
        return value;
      }
      value += rest[i];
    }
    FailSyntax("a closing quote");
  }

  // The text from the next token on, past space and comments.
  std::string_view Rest() const {
    std::string_view rest = text_.substr(position_);
    while (true) {
      rest = absl::StripLeadingAsciiWhitespace(rest);
      if (!rest.starts_with("--") && !rest.starts_with("/*")) return rest;
      const std::string_view closer = rest[0] == '-' ? "\n" : "*/";
      const size_t end = rest.find(closer, 2);
      rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + closer.size());
    }
  }

  std::string_view PeekWord() const {
    const std::string_view rest = Rest();
    return {rest.begin(), std::ranges::find_if_not(rest, [](unsigned char c) {
              return absl::ascii_isalnum(c) || c == '_' || c >= 0x80;
            })};
  }

  bool Consume(size_t size) {
    position_ = text_.size() - Rest().size() + size;
    return true;
  }
  bool Accept(std::string_view symbol) { return Rest().starts_with(symbol) && Consume(1); }
  bool AcceptWord(std::string_view word) {
    return absl::EqualsIgnoreCase(PeekWord(), word) && Consume(word.size());
  }
  void Expect(std::string_view symbol) {
    if (!Accept(symbol)) FailSyntax(fmt::format("'{}'", symbol));
  }

  [[noreturn]] void FailSyntax(std::string_view expected) const {
    Fail(ErrorKind::kParse, "PARSE_SYNTAX_ERROR", "Syntax error at or near {}: expected {}.",
         Rest().empty() ? "end of input" : fmt::format("'{}'", Rest().substr(0, 30)), expected);
  }

  std::string_view text_;
  size_t& position_;
};

}  // namespace

TypePtr ParseSchemaOrType(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.starts_with('{') || text.starts_with('"')) return ParseJsonType(text);
  size_t position = 0;
  TypeParser parser(text, position);
  try {
    TypePtr type = parser.AtColumn() ? arrow::struct_(parser.Columns(0)) : parser.Type(0);
    parser.ExpectEnd();
    return type;
  } catch (const Error& error) {
    // Spark reports an unknown type in a list of columns as a syntax error.
    if (error.condition() != "UNSUPPORTED_DATATYPE") throw;
    throw Error(ErrorKind::kParse, "PARSE_SYNTAX_ERROR", error.message());
  }
}

TypePtr ParseTypeAt(std::string_view text, size_t& position) {
  return TypeParser(text, position).Type(0);
}

Fields ParseColumnsAt(std::string_view text, size_t& position) {
  return TypeParser(text, position).Columns(0);
}

}  // namespace tailrace
