// Numbers as text: Java's format strings, thousands and other bases.

#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>
#include <arrow/array/array_primitive.h>
#include <fmt/format.h>

#include "functions/arithmetic.h"
#include "functions/registry.h"
#include "functions/utf8.h"
#include "types/text.h"
#include "types/text_scanner.h"

namespace tailrace {
namespace {

// Puts commas into the whole part of a number's text.
void GroupThousands(std::string& text) {
  const size_t first = text.starts_with('-') ? 1 : 0;
  for (size_t end = std::min(text.find('.'), text.size()); end > first + 3;)
    text.insert(end -= 3, 1, ',');
}

std::string FixedText(Int128 value, int scale, int places, Rounding rounding) {
  if (places < scale)
    value = *Rescale(value, std::exchange(scale, places), {kMaxDecimalPrecision, places}, rounding);
  std::string text;
  AppendDecimal(value, 0, text);
  if (value != 0 || scale > 0) text.append(places - scale, '0');
  const size_t first = value < 0 ? 1 : 0;
  if (text.size() - first <= places) text.insert(first, places + 1 - (text.size() - first), '0');
  if (places > 0) text.insert(text.size() - places, 1, '.');
  return text;
}

double RealAt(Value value) {
  return value.array->type_id() == arrow::Type::FLOAT
             ? value.array->data()->GetValues<float>(1)[value.row]
             : value.array->data()->GetValues<double>(1)[value.row];
}

std::optional<Text> FormatNumber(Row& row, Value value, int32_t places) {
  if (places < 0) return std::nullopt;
  places = std::min(places, 340);
  const arrow::DataType& type = *value.array->type();
  if (IsIntegral(type)) {
    row.text = FixedText(value.integer(), 0, places, Rounding::kHalfEven);
  } else if (type.id() == arrow::Type::DECIMAL128) {
    const Int128 unscaled = DecimalAt(*value.array, value.row);
    row.text = FixedText(unscaled < 0 ? -unscaled : unscaled, ShapeOf(type).scale, places,
                         Rounding::kHalfEven);
    if (unscaled < 0) row.text.insert(0, 1, '-');
  } else if (const double real = RealAt(value); !std::isfinite(real)) {
    return std::isnan(real) ? "NaN" : (real < 0 ? "-∞" : "∞");
  } else if (const auto [digits, scale] = ToShortestDecimal(real); scale <= places && real != 0) {
    row.text = FixedText(digits, scale, places, Rounding::kHalfEven);
  } else {
    row.text = fmt::format("{:.{}f}", real, places);
  }
  GroupThousands(row.text);
  return row.text;
}

Kernel BindFormatNumber(Binder& binder) {
  binder.ExpectArguments(2, 2);
  if (binder.id(1) == arrow::Type::STRING) Refuse("`format_number` with a pattern");
  binder.CoerceToNumber(0);
  binder.Coerce(1, arrow::int32());
  return Rows(binder, arrow::utf8(), FormatNumber);
}

// One %[argument$][flags][width][.precision]conversion of java.util.Formatter.
struct Specifier {
  explicit Specifier(TextScanner& in) {
    if (TextScanner ahead = in; ahead.Number(1, 9, argument) && ahead.Accept('$')) {
      in = ahead;
    } else {
      argument = -1;
    }
    flags = in.TakeWhile([](char c) { return Text("-+ 0,(").contains(c); });
    in.Number(0, 6, width);
    if (in.Accept('.')) in.Number(0, 3, precision);
    conversion = in.done() ? '\0' : in.Take(1)[0];
  }

  [[noreturn]] void FailUse() const {
    Fail(ErrorKind::kIllegalArgument, "INVALID_PARAMETER_VALUE.PATTERN",
         "In a format string, %{} lacks an argument, or does not suit the argument's type.",
         conversion);
  }

  // Java rounds the shortest digits of a double, not its exact value.
  std::string Real(Value value) const {
    const arrow::DataType& type = *value.array->type();
    const int places = precision < 0 ? 6 : precision;
    if (!IsNumeric(type) || IsIntegral(type)) FailUse();
    Int128 digits = 0;
    int scale = 0;
    bool negative = false;
    if (type.id() == arrow::Type::DECIMAL128) {
      digits = DecimalAt(*value.array, value.row);
      scale = ShapeOf(type).scale;
      negative = digits < 0;
    } else if (const double real = RealAt(value); std::isfinite(real)) {
      const ShortestDecimal shortest = ToShortestDecimal(real);
      digits = shortest.unscaled;
      scale = shortest.scale;
      negative = std::signbit(real);
    } else {
      return std::isnan(real) ? "NaN" : (real < 0 ? "-Infinity" : "Infinity");
    }
    if (digits < 0) digits = -digits;
    const std::string sign = negative ? "-" : "";
    if (conversion == 'f') return sign + FixedText(digits, scale, places, Rounding::kHalfUp);
    int shift = 0;
    while (!FitsPrecision(digits, shift + 1)) ++shift;
    if (FixedText(digits, shift, places, Rounding::kHalfUp).starts_with("10")) ++shift;
    return fmt::format("{}{}e{:+03}", sign, FixedText(digits, shift, places, Rounding::kHalfUp),
                       digits == 0 ? 0 : shift - scale);
  }

  std::string Number(Value value) const {
    const char kind = absl::ascii_tolower(conversion);
    std::string text;
    if (kind == 'f' || kind == 'e') {
      text = Real(value);
    } else if (!IsIntegral(*value.array->type())) {
      FailUse();
    } else if (kind == 'd') {
      AppendInteger(value.integer(), text);
    } else {
      const uint64_t bits =
          value.integer() & (UINT64_MAX >> (64 - value.array->type()->bit_width()));
      text = kind == 'x' ? fmt::format("{:x}", bits) : fmt::format("{:o}", bits);
    }
    const bool finite = !text.ends_with('N') && !text.ends_with('y');
    if (flags.contains(',') && finite) GroupThousands(text);
    if (text[0] == '-') {
      if (flags.contains('(')) text.replace(0, 1, "(").push_back(')');
    } else if (text != "NaN" && flags.find_first_of("+ ") != Text::npos) {
      text.insert(0, 1, flags.contains('+') ? '+' : ' ');
    }
    if (flags.contains('0') && finite && text.size() < width) {
      text.insert(absl::ascii_isxdigit(text[0]) ? 0 : 1, width - text.size(), '0');
    }
    return text;
  }

  std::string Convert(const Row& row, Value value) const {
    const char kind = absl::ascii_tolower(conversion);
    if (!Text("sbdxofe").contains(kind)) Refuse(fmt::format("%{} in a format string", conversion));
    std::string text;
    if (kind == 'b' && (value.null() || value.array->type_id() != arrow::Type::BOOL)) {
      text = value.null() ? "false" : "true";
    } else if (kind != 's' && kind != 'b' && !value.null()) {
      return Number(value);
    } else if (!value.null() && (value.array->type_id() == arrow::Type::DATE32 ||
                                 value.array->type_id() == arrow::Type::TIMESTAMP)) {
      AppendInteger(value.integer(), text);  // As Spark does.
    } else {
      AppendText(*value.array, value.row, row.zone, TextStyle::kCast, text);
    }
    return precision < 0 ? text : std::string(FirstCharacters(text, precision));
  }

  int argument = 0;
  Text flags;
  size_t width = 0;
  int precision = -1;
  char conversion;
};

Kernel FormatString(Binder& binder) {
  binder.ExpectArguments(1, Binder::kMany);
  binder.Coerce(0, arrow::utf8());
  return EachRow(binder, arrow::utf8(), 1, [](Row& row) {
    int last = 0;
    for (TextScanner in(row.arg(0).text()); !in.done();) {
      row.text += in.TakeWhile([](char c) { return c != '%'; });
      if (!in.Accept('%')) break;
      const Specifier specifier(in);
      if (specifier.conversion == '%' || specifier.conversion == 'n') {
        row.text += specifier.conversion == '%' ? '%' : '\n';
        continue;
      }
      const int argument = specifier.argument < 0 ? ++last : specifier.argument;
      if (argument == 0 || argument >= row.call.args.size()) specifier.FailUse();
      std::string text = specifier.Convert(row, row.arg(argument));
      if (absl::ascii_isupper(specifier.conversion)) absl::AsciiStrToUpper(&text);
      const size_t missing =
          specifier.width - std::min<size_t>(specifier.width, CountUtf16Units(text));
      row.text += text.insert(specifier.flags.contains('-') ? text.size() : 0, missing, ' ');
    }
    row.out.AppendString(row.text);
  });
}

Text InBase(Row& row, uint64_t value, int base) {
  char digits[64];
  row.text.append(digits, std::to_chars(digits, std::end(digits), value, base).ptr);
  absl::AsciiStrToUpper(&row.text);
  return row.text;
}

Text Bin(Row& row, int64_t value) { return InBase(row, value, 2); }

// The number is unsigned, unless `to` is negative. It ends at the first character that is no digit.
std::optional<Text> Conv(Row& row, Text text, int32_t from, int32_t to) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  if (text.empty() || from < 2 || from > 36 || to < -36 || to > 36 || std::abs(to) < 2) return {};
  const bool negative = text.starts_with('-');
  uint64_t value = 0;
  if (std::from_chars(text.begin() + negative, text.end(), value, from).ec ==
      std::errc::result_out_of_range) {
    if (row.mode == ErrorMode::kAnsi) return RejectOverflow(row);
    value = UINT64_MAX;
  }
  const bool top_bit = value > INT64_MAX;
  if (to > 0) return InBase(row, negative ? (top_bit ? UINT64_MAX : -value) : value, to);
  if (negative || top_bit) row.text = "-";
  return InBase(row, top_bit ? -value : value, -to);
}

}  // namespace

Functions NumberTextFunctions() {
  return {
      {"bin", Simple<Bin>()},
      {"conv", Simple<Conv>()},
      {"format_number", BindFormatNumber},
      {"format_string printf", FormatString},
  };
}

}  // namespace tailrace
