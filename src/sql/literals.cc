#include "sql/literals.h"

#include <algorithm>
#include <array>
#include <limits>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <arrow/util/decimal.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "types/text.h"

namespace tailrace::sql {
namespace {

using Kind = Token::Kind;

// Null if the text is no value of the type.
ArrayPtr FromText(std::string_view text, const TypePtr& type, const Settings& settings) {
  const ArrayPtr value =
      ConstantValue(MakeCast(MakeLiteral(StringConstant(text)), type, settings, true));
  return value->IsNull(0) ? nullptr : value;
}

TypePtr NumberType(std::string& text) {
  std::string_view digits = text;
  TypePtr type;
  const bool is_decimal = absl::ConsumeSuffix(&digits, "BD");
  for (const auto& [suffix, typed] :
       std::initializer_list<std::pair<const char*, TypePtr>>{{"L", arrow::int64()},
                                                              {"S", arrow::int16()},
                                                              {"Y", arrow::int8()},
                                                              {"F", arrow::float32()},
                                                              {"D", arrow::float64()}}) {
    if (!type && absl::ConsumeSuffix(&digits, suffix)) type = typed;
  }
  text.resize(digits.size());
  if (type) return type;
  if (!is_decimal && text.contains('E')) return arrow::float64();
  if (const auto whole = is_decimal || text.contains('.') ? std::nullopt : ParseLong(text)) {
    return std::in_range<int32_t>(*whole) ? arrow::int32() : arrow::int64();
  }
  arrow::Decimal256 value;
  int32_t precision = 0;
  int32_t scale = 0;
  if (!arrow::Decimal256::FromString(text, &value, &precision, &scale).ok()) return nullptr;
  precision = std::max({precision, scale, 1});
  return precision > 38 ? nullptr : arrow::decimal128(precision, scale);
}

ArrayPtr Number(Tokens& tokens, const Settings& settings) {
  std::string text = tokens.Accept("-") ? "-" : "";
  const Token& token = tokens.Next();
  text += absl::AsciiStrToUpper(token.text);
  const TypePtr type = NumberType(text);
  const ArrayPtr value = type ? FromText(text, type, settings) : nullptr;
  if (!value) {
    tokens.FailAt(token, "INVALID_NUMERIC_LITERAL_RANGE", "The number does not fit its type.");
  }
  return value;
}

std::optional<IntervalUnit> UnitNamed(std::string_view word) {
  using enum IntervalUnit;
  constexpr std::array<std::pair<std::string_view, IntervalUnit>, 9> kUnits{
      {{"year", kYear},
       {"month", kMonth},
       {"week", kDay},
       {"day", kDay},
       {"hour", kHour},
       {"minute", kMinute},
       {"second", kSecond},
       {"millisecond", kSecond},
       {"microsecond", kSecond}}};
  std::string name = absl::AsciiStrToLower(word);
  if (name.ends_with('s')) name.pop_back();
  const auto* found = std::ranges::find(kUnits, name, [](const auto& unit) { return unit.first; });
  return found == kUnits.end() ? std::nullopt : std::optional(found->second);
}

// "1 day 2 hours", typed by the units that it names. Null if it is not an interval.
ArrayPtr IntervalFromUnits(std::string_view text) {
  std::vector<IntervalUnit> units;
  for (const std::string_view word : absl::StrSplit(text, ' ')) {
    if (const auto unit = UnitNamed(word)) units.push_back(*unit);
  }
  const auto interval = ParseCalendarInterval(text);
  if (!interval || units.empty()) return nullptr;
  const auto [first, last] = std::ranges::minmax(units);
  const TypePtr type = (first <= IntervalUnit::kMonth) == (last <= IntervalUnit::kMonth)
                           ? IntervalType({first, last})
                           : nullptr;
  const __int128 micros = __int128{interval->days} * kMicrosPerDay + interval->micros;
  if (!type || micros != static_cast<int64_t>(micros)) return nullptr;
  return IntegerConstant(
      last <= IntervalUnit::kMonth ? interval->months : static_cast<int64_t>(micros), type);
}

// After INTERVAL: '1 day', 1 DAY 2 HOURS, or '1 02' DAY TO HOUR.
ArrayPtr Interval(Tokens& tokens, const Settings& settings) {
  const auto unit_at = [&](size_t ahead) {
    return tokens.IsKind(Kind::kWord, ahead) ? UnitNamed(tokens.Peek(ahead).text) : std::nullopt;
  };
  if (tokens.IsKind(Kind::kString) && !unit_at(1)) return IntervalFromUnits(tokens.String());
  std::string text;
  while (true) {
    const size_t signs = tokens.IsAny({"-", "+"}) ? 1 : 0;
    const auto unit = unit_at(signs + 1);
    if (!unit || !(tokens.IsKind(Kind::kNumber, signs) || tokens.IsKind(Kind::kString, signs))) {
      return IntervalFromUnits(text);
    }
    std::string amount = signs == 1 && tokens.Next().text == "-" ? "-" : "";
    amount += tokens.Next().text;
    if (amount.starts_with("--")) amount.erase(0, 2);
    text += fmt::format("{} {} ", amount, tokens.Next().text);
    if (!tokens.Accept("TO")) continue;
    const auto last = unit_at(0);
    if (!last || *last <= *unit ||
        (*unit <= IntervalUnit::kMonth && *last > IntervalUnit::kMonth)) {
      tokens.FailSyntax("a smaller unit of the same kind");
    }
    tokens.Next();
    return FromText(amount, IntervalType({*unit, *last}), settings);
  }
}

ArrayPtr Typed(const std::string& keyword, Tokens& tokens, const Settings& settings) {
  if (keyword == "INTERVAL") return Interval(tokens, settings);
  std::string text = tokens.Next().text;
  if (keyword == "DATE") return FromText(text, arrow::date32(), settings);
  if (keyword == "TIMESTAMP_NTZ") return FromText(text, TimestampNtzType(), settings);
  if (keyword != "X") return FromText(text, TimestampType(), settings);
  std::string bytes;
  if (!absl::HexStringToBytes((text.size() % 2 == 0 ? "" : "0") + text, &bytes)) return nullptr;
  return FromText(bytes, arrow::binary(), settings);
}

}  // namespace

ArrayPtr AcceptLiteral(Tokens& tokens, const Settings& settings) {
  if (tokens.IsKind(Kind::kNumber, tokens.Is("-") ? 1 : 0)) return Number(tokens, settings);
  if (tokens.IsKind(Kind::kString)) return StringConstant(tokens.String());
  if (tokens.Accept("NULL")) return NullArray(arrow::null(), 1);
  if (tokens.Accept("TRUE")) return BoolConstant(true);
  if (tokens.Accept("FALSE")) return BoolConstant(false);
  if (tokens.Is("TIME") && tokens.IsKind(Kind::kString, 1)) Refuse("the type TIME");

  const size_t amount_at = tokens.IsAny({"-", "+"}, 1) ? 2 : 1;
  const bool is_interval =
      tokens.Is("INTERVAL") &&
      (tokens.IsKind(Kind::kString, amount_at) ||
       (tokens.IsKind(Kind::kNumber, amount_at) && UnitNamed(tokens.Peek(amount_at + 1).text)));
  if (!is_interval &&
      !(tokens.IsAny({"DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ", "X"}) &&
        tokens.IsKind(Kind::kString, 1))) {
    return nullptr;
  }
  const Token& token = tokens.Next();
  const std::string keyword = absl::AsciiStrToUpper(token.text);
  const ArrayPtr value = Typed(keyword, tokens, settings);
  if (!value) {
    tokens.FailAt(token, "INVALID_TYPED_LITERAL",
                  fmt::format("This {} literal is not valid.", keyword));
  }
  return value;
}

}  // namespace tailrace::sql
